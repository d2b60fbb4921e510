// Package tcp is the transport over TCP sockets.
//
// Two ranks share one connection, made when one first sends to the other. Goroutines dial, accept and
// authenticate it (dial.go, listen.go, handshake.go). From then on the polling caller reads and writes
// the descriptor directly (stream.go, poll.go), and between hosts encrypts what passes (sealed.go).
//
// The engine's lock guards the streams, and the fields of a module from source on. The goroutines call
// the methods that use those, claim and every method of stream, through withLock.
package tcp

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/bytepool"
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

const maxFragment = 4 << 20

var (
	ifInclude = &param.Param{
		Name: "btl_tcp_if_include", Type: param.String, Level: param.UserBasic, Check: checkInterfaces,
		Help: "Interfaces to use, by name or CIDR prefix, separated by commas. " +
			"By default a job on one host uses loopback, and any other every interface but that.",
	}
	ifExclude = &param.Param{
		Name: "btl_tcp_if_exclude", Type: param.String, Level: param.UserBasic, Check: checkInterfaces,
		Help: "Interfaces not to use, by name or CIDR prefix, separated by commas.",
	}
	encrypt = &param.Param{
		Name: "btl_tcp_encrypt", Type: param.Bool, Default: "true", Level: param.UserBasic,
		Help: "Encrypt and authenticate messages, except over loopback. A connection does without only if both ends turn this off.",
	}
	eagerLimit = &param.Param{
		Name: "btl_tcp_eager_limit", Type: param.Size, Default: "64k", Max: 1 << 30, Level: param.TunerBasic,
		Help: "The longest message that is sent before its receive is posted. btl_tcp_max_send_size and a quarter of pml_ob1_eager_credit cap it.",
	}
	maxSendSize = &param.Param{
		Name: "btl_tcp_max_send_size", Type: param.Size, Default: "1m", Min: 1 << 10, Max: maxFragment, Level: param.TunerBasic,
		Help: "The longest fragment of a long message.",
	}
)

// Component describes the transport.
var Component = &btl.Component{
	Component: param.Component{Name: "tcp", Params: []*param.Param{
		ifInclude, ifExclude, encrypt, disableFamily, portsV4.first, portsV4.count, portsV6.first, portsV6.count, eagerLimit, maxSendSize,
	}},
	Range:           btl.Network,
	Exclusivity:     100,
	Open:            open,
	ServesOtherJobs: true,
	Listen:          listenForOthers,
}

type module struct {
	btl.Tally
	env          btl.Env
	addresses    []netip.Prefix // this rank's own
	listeners    []net.Listener
	hostTimeout  time.Duration
	sealLoopback bool            // tests set it
	alive        context.Context // it ends at Close, and with it the handshakes in flight
	stop         context.CancelFunc
	// Each warning is printed once, however many peers it concerns.
	warnSlow, warnExhausted sync.Once

	source   progress.Token
	need     progress.Need // held while any stream has bytes that the kernel has not taken
	byPeer   map[pmi.Proc]*stream
	streams  []*stream // by the number in their epoll events
	vacant   []int     // numbers to reuse: those of failed streams to processes of other jobs
	epoll    int
	watched  int       // how many streams are in the epoll set
	promoted *stream   // the stream that Poll reads without asking epoll; see promote
	last     *stream   // the stream that epoll last found data on
	backlog  []*stream // the streams with bytes to write
	drained  bool      // a backlog has emptied since the last sleep
	broken   []*stream // the streams whose failure is yet to be reported

	pool    bytepool.Pool
	events  [64]unix.EpollEvent
	staging []byte // what a read brings, before it is cut into packets
	frame   []byte // a packet on its way out
	// Sealed records on their way out and in. Both are nil until a connection is sealed.
	records, arrivals []byte
}

func open(env btl.Env) (btl.Module, error) {
	addresses, err := ownAddresses(env.Params, env.OneHost)
	if err != nil {
		return nil, err
	}
	m := &module{
		env: env, addresses: addresses, hostTimeout: hostTimeout,
		byPeer: map[pmi.Proc]*stream{}, staging: make([]byte, 32<<10), frame: make([]byte, 0, copyLimit),
	}
	m.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create", err)
	}
	m.alive, m.stop = context.WithCancel(context.Background())
	if err := errors.Join(env.Engine.Watch(m.epoll), m.listen()); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

// Reach returns an endpoint that has no room until its connection is made.
func (m *module) Reach(peer pmi.Proc, address string) (btl.Endpoint, error) {
	s := m.byPeer[peer]
	switch {
	case peer == m.env.Self:
		return btl.Endpoint{}, errors.New("it is this process, which needs btl self")
	case s == nil && address == "":
		return btl.Endpoint{}, btl.ErrNeedsAddress
	case s == nil:
		s = m.newStream(peer)
		s.startDial(likeliestFirst(address, m.addresses))
	}
	return btl.Endpoint{Sender: s, Limits: s.limits()}, nil
}

func (m *module) newStream(peer pmi.Proc) *stream {
	s := &stream{module: m, peer: peer, number: len(m.streams), fd: -1}
	m.byPeer[peer] = s
	if last := len(m.vacant) - 1; last >= 0 {
		s.number, m.vacant = m.vacant[last], m.vacant[:last]
		m.streams[s.number] = s
	} else {
		m.streams = append(m.streams, s)
	}
	return s
}

// activate has the module polled. Until its first connection it costs nothing.
func (m *module) activate() {
	if !m.source.Held() {
		m.source = m.env.Engine.Enable(m)
	}
	m.env.Engine.Nudge()
}

func (m *module) warn(format string, args ...any) {
	fmt.Fprintf(m.env.Params.Log, "covey: %v: btl tcp: %s\n", m.env.Self, fmt.Sprintf(format, args...))
}

// Drained reports whether the peers' hosts have acknowledged every byte. If data arrives after this
// process has exited, its kernel resets the connection and drops what is unacknowledged.
func (m *module) Drained() bool {
	return !slices.ContainsFunc(m.streams, func(s *stream) bool {
		unacknowledged, err := unix.IoctlGetUint32(s.fd, unix.SIOCOUTQ)
		return err == nil && (unacknowledged > 0 || s.backlogged()) // a stream that has ended has nothing to wait for
	})
}

func (m *module) Close() {
	m.stop()
	for _, listener := range m.listeners {
		listener.Close()
	}
	m.source.Release()
	m.need.Release()
	for _, s := range m.streams {
		s.close()
	}
	m.env.Engine.Unwatch(m.epoll)
	unix.Close(m.epoll)
}
