// Package self is the transport from a process to itself.
package self

import (
	"errors"

	"github.com/covey-mpi/covey/internal/base/bytepool"
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

const (
	maxFragment = 64 << 10
	capacity    = 4 * maxFragment // bytes queued between two polls
	overhead    = 64              // charged for each packet
)

var eagerLimit = &param.Param{
	Name: "btl_self_eager_limit", Type: param.Size, Default: "64k", Max: maxFragment, Level: param.TunerBasic,
	Help: "The longest message that a rank sends to itself before the receive is posted.",
}

// Component describes the transport.
var Component = &btl.Component{
	Component:   param.Component{Name: "self", Params: []*param.Param{eagerLimit}},
	Range:       btl.Process,
	Exclusivity: 65536,
	Open:        func(env btl.Env) (btl.Module, error) { return &module{env: env, self: env.PMI.Self()}, nil },
}

// module is its own only endpoint. It queues packets, because Send must not call the receiver.
type module struct {
	env    btl.Env
	self   pmi.Proc
	queue  []packet
	spare  []packet
	queued int
	pool   bytepool.Pool
	source progress.Token
}

type packet struct {
	header  btl.Header
	payload []byte
}

func (m *module) Reach(peer pmi.Proc) (btl.Endpoint, error) {
	if peer != m.self {
		return nil, errors.New("it is another process")
	}
	return m, nil
}

func (m *module) Close() { m.source.Release() }

func (m *module) Limits() btl.Limits {
	return btl.Limits{Eager: m.env.Params.Int(eagerLimit), MinFragment: maxFragment, MaxFragment: maxFragment, PreferGet: true}
}

func (m *module) Send(h btl.Header, payload []byte) bool {
	space, ok := m.enqueue(h, len(payload))
	copy(space, payload)
	return ok
}

func (m *module) SendPacked(h btl.Header, n int, p btl.Packer) bool {
	space, ok := m.enqueue(h, n)
	if ok {
		p.Pack(space)
	}
	return ok
}

func (m *module) enqueue(h btl.Header, n int) ([]byte, bool) {
	if m.queued >= capacity {
		return nil, false
	}
	space := m.pool.Get(n)
	m.queue = append(m.queue, packet{h, space})
	m.queued += n + overhead
	if !m.source.Held() {
		m.source = m.env.Engine.Enable(m)
	}
	return space, true
}

func (m *module) Expose(b []byte) uint64 { return shm.Address(b) }

func (m *module) Get(dst []byte, exposed uint64, offset int64) error {
	copy(dst, shm.Bytes(uintptr(exposed)+uintptr(offset), len(dst)))
	return nil
}

func (m *module) Poll() bool {
	batch := m.queue
	m.queue, m.queued = m.spare, 0
	for i, p := range batch {
		m.env.Receiver.Deliver(m.self, p.header, p.payload)
		m.pool.Put(p.payload)
		batch[i] = packet{}
	}
	m.spare = batch[:0]
	// It stays for one idle turn, so that a sender that it refused is polled before a sleep.
	if len(batch) == 0 {
		m.source.Release()
	}
	return len(batch) > 0
}

// Arm fails: the module is enabled only while there is work.
func (m *module) Arm() bool { return false }
func (m *module) Disarm()   {}
