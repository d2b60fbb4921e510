//go:build verbs && cgo

package openib

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/btl/openib/verbs"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

const (
	portKey = "port"
	// inFlight bounds the requests of all connections together, so that completions never overflow.
	inFlight = 4096
)

// portInfo is what a rank publishes, besides an address for each of its connection managers.
type portInfo struct {
	verbs.Address
	Fragment uint32 // the longest payload that fits its buffers
}

type module struct {
	btl.Tally
	env      btl.Env
	port     *verbs.Port
	queues   *verbs.Queues
	managers []openManager // best first
	address  address
	fragment int
	closed   bool
	warned   bool // of the limit on locked memory

	source    progress.Token // held from the first connection
	need      progress.Need  // held while stalled is not empty
	heartbeat *time.Timer

	byPeer  map[pmi.Proc]*connection
	byPair  map[uint32]*connection
	stalled []*connection // those that have credit or transfers to post, and lack room
	broken  []*connection // those whose failure is yet to be reported
	refused bool          // a packet was refused, and nothing has made room since
	roomier bool          // something has, since the last attempt to sleep

	slots   []slot // by the ID of their requests
	spare   []int
	slabs   []*verbs.Memory
	buffers []verbs.Piece // the free parts of slabs
	regions map[*region]bool

	batch   [32]verbs.Completion
	arrived []verbs.Completion // the part of batch that Arm found
}

// openPort loads no library on a host without a device.
func openPort(params *param.Registry) (*verbs.Port, error) {
	if devices, _ := filepath.Glob("/dev/infiniband/uverbs*"); len(devices) == 0 {
		return nil, errors.New("this host has no RDMA device in /dev/infiniband")
	}
	return verbs.Open(verbs.Options{
		Wanted: func(device string, port int) bool {
			return allowed(params, ifInclude, ifExclude, device, fmt.Sprintf("%s:%d", device, port))
		},
		GIDIndex: params.Int(gidIndex), Timeout: params.Int(ackTimeout),
	})
}

func check(params *param.Registry) error {
	port, err := openPort(params)
	if err == nil {
		port.Close()
	}
	return err
}

func open(env btl.Env) (btl.Module, error) { return openWith(env, cpcs) }

func openWith(env btl.Env, components []cpc) (btl.Module, error) {
	port, err := openPort(env.Params)
	if err != nil {
		return nil, err
	}
	m := &module{
		env: env, port: port, address: address{}, fragment: env.Params.Int(maxSendSize),
		byPeer: map[pmi.Proc]*connection{}, byPair: map[uint32]*connection{}, regions: map[*region]bool{},
	}
	if err := m.start(components); err != nil {
		m.Close()
		return nil, m.explain(err, "so "+port.String()+" is not used")
	}
	return m, nil
}

func (m *module) start(components []cpc) (err error) {
	m.queues, err = m.port.NewQueues(m.env.Params.Int(receiveBuffers), m.bufferSize(), inFlight)
	if err != nil {
		return err
	}
	if err := errors.Join(m.grow(), m.env.Engine.Watch(m.queues.Descriptor())); err != nil {
		return err
	}
	if err := m.openManagers(components); err != nil {
		return err
	}
	m.address[portKey] = encode(portInfo{m.port.Address, uint32(m.fragment)})
	return nil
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
		fmt.Fprintf(m.env.Params.Log, "btl openib: %v cannot register memory, %s: %v\n", m.env.Self, consequence, err)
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

// address is what a rank publishes: a part for its port, and one for each connection manager.
type address map[string][]byte

func (m *module) Address() string {
	text, _ := json.Marshal(m.address) // its type allows no error
	return string(text)
}

// Reach needs the address even of a peer that has connected, for the size of its buffers.
func (m *module) Reach(peer pmi.Proc, published string) (btl.Endpoint, error) {
	var parts address
	var theirs portInfo
	switch {
	case peer == m.env.Self:
		return btl.Endpoint{}, errors.New("it is this process, which needs btl self")
	case published == "":
		return btl.Endpoint{}, btl.ErrNeedsAddress
	case json.Unmarshal([]byte(published), &parts) != nil || !decode(parts[portKey], &theirs):
		return btl.Endpoint{}, errors.New("its address cannot be read")
	case theirs.Ethernet != m.port.Ethernet || !theirs.Ethernet && [8]byte(theirs.GID[:]) != [8]byte(m.port.GID[:]):
		return btl.Endpoint{}, fmt.Errorf("its port is on another network than %v", m.port)
	}
	if m.byPeer[peer] == nil {
		if err := m.dial(peer, theirs, parts); err != nil {
			return btl.Endpoint{}, err
		}
	}
	c := m.byPeer[peer]
	c.fragment = min(m.fragment, int(theirs.Fragment))
	return btl.Endpoint{Sender: c, Limits: c.limits(), RDMA: c}, nil
}

// Drained reports whether the device has finished every request.
func (m *module) Drained() bool { return len(m.spare) == len(m.slots) }

func (m *module) Close() {
	m.closed = true
	m.source.Release()
	m.need.Release()
	if m.heartbeat != nil {
		m.heartbeat.Stop()
	}
	for _, c := range m.byPair {
		c.pair.Close()
	}
	for _, manager := range m.managers {
		manager.close()
	}
	for r := range m.regions {
		r.Release()
	}
	for _, slab := range m.slabs {
		slab.Close()
	}
	if m.queues != nil {
		m.env.Engine.Unwatch(m.queues.Descriptor())
		m.queues.Close()
	}
	m.port.Close()
}
