//go:build verbs && cgo

package openib

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/btl/openib/verbs"
	"github.com/covey-mpi/covey/internal/mca/rcache"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

const (
	// inFlight bounds the requests of all connections together, so that completions never overflow.
	inFlight = 4096
	// receiveGrowth is how many times btl_openib_receive_buffers a port may come to have.
	receiveGrowth = 4
)

type module struct {
	btl.Tally
	env      btl.Env
	ports    []*port // best first
	active   []*port // those that are polled
	fragment int
	closed   bool
	warned   bool // of the limit on locked memory

	source        progress.Token // held from the first connection
	need          progress.Need  // held while stalled is not empty
	stopHeartbeat func()         // nil until it has a connection

	peers   map[pmi.Proc]*peer
	proven  map[way]bool  // the ways by which a connection has been made
	gaveUp  bool          // on some peer
	stalled []*connection // those that have credit or transfers to post, and lack room
	broken  []*connection // those that have failed, and are yet to be reported or dropped
	refused bool          // a packet was refused, and nothing has made room since
	roomier bool          // something has, since the last attempt to sleep

	slots   []slot // by the ID of their requests
	spare   []int
	regions map[*region]bool
	cache   rcache.Cache[use, *verbs.Memory]
}

func check(params *param.Registry) error {
	ports, err := openPorts(params)
	for _, p := range ports {
		p.Close()
	}
	return err
}

func open(env btl.Env) (btl.Module, error) { return openWith(env, cpcs) }

func openWith(env btl.Env, components []cpc) (btl.Module, error) {
	ports, err := openPorts(env.Params)
	m := &module{
		env: env, fragment: env.Params.Int(maxSendSize),
		peers: map[pmi.Proc]*peer{}, proven: map[way]bool{}, regions: map[*region]bool{},
	}
	m.cache.Limit = cacheLimit(env.Params)
	for _, p := range ports {
		err = cmp.Or(err, m.addPort(p, components))
	}
	if len(m.ports) == 0 {
		return nil, err
	}
	return m, nil
}

func (m *module) warn(format string, args ...any) {
	fmt.Fprintf(m.env.Params.Log, "btl openib: %v %s\n", m.env.Self, fmt.Sprintf(format, args...))
}

// explain adds the cure to an error that comes from the limit on locked memory. Since the job may
// go on more slowly, it also warns, once, with the consequence.
func (m *module) explain(err error, consequence string) error {
	var limit unix.Rlimit
	if !errors.Is(err, unix.ENOMEM) && !errors.Is(err, unix.EPERM) ||
		unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) != nil || limit.Cur == unix.RLIM_INFINITY {
		return err
	}
	err = fmt.Errorf("the limit on locked memory (ulimit -l) is only %d KiB (%w); "+
		"set memlock to unlimited in /etc/security/limits.conf, or in the service that starts the ranks", limit.Cur>>10, err)
	if !m.warned {
		m.warned = true
		m.warn("cannot register memory, %s: %v", consequence, err)
	}
	return err
}

// encode lays out a value of fixed size.
func encode(value any) []byte {
	b, err := binary.Append(nil, binary.LittleEndian, value)
	if err != nil {
		panic(err)
	}
	return b
}

// decode reports whether b was long enough to fill value.
func decode(b []byte, value any) bool {
	_, err := binary.Decode(b, binary.LittleEndian, value)
	return err == nil
}

// address is what a rank publishes.
type address struct {
	Fragment int // the longest payload that fits its buffers
	Ports    []portAddress
}

func (m *module) Address() string {
	own := address{Fragment: m.fragment}
	for _, p := range m.ports {
		own.Ports = append(own.Ports, p.address)
	}
	text, _ := json.Marshal(own) // its type allows no error
	return string(text)
}

// Drained reports whether the device has finished every request.
func (m *module) Drained() bool { return len(m.spare) == len(m.slots) }

func (*module) Drop(pmi.Proc) {}

func (m *module) Close() {
	m.closed = true
	m.source.Release()
	m.need.Release()
	if m.stopHeartbeat != nil {
		m.stopHeartbeat()
	}
	for _, p := range m.ports {
		for _, c := range p.byPair {
			c.pair.Close()
		}
	}
	for r := range m.regions {
		r.Release()
	}
	m.cache.Clear()
	for _, p := range m.ports {
		p.close()
	}
}
