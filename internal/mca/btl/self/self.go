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
	Open:        func(env btl.Env) (btl.Module, error) { return &module{env: env}, nil },
}

// module is also the Sender of its only endpoint. It queues packets, because Send must not call the receiver.
type module struct {
	btl.Immediate
	env    btl.Env
	queue  []packet
	spare  []packet // the array that the queue will use after the next poll
	queued int      // bytes
	pool   bytepool.Pool
	source progress.Token // held while the queue has packets, and for one poll more
}

type packet struct {
	header  btl.Header
	payload []byte
}

func (m *module) Address() string { return "" }

func (m *module) Reach(peer pmi.Proc, _ string) (btl.Endpoint, error) {
	if peer != m.env.Self {
		return btl.Endpoint{}, errors.New("it is another process")
	}
	limits := btl.Limits{Eager: m.env.Params.Int(eagerLimit), MinFragment: maxFragment, MaxFragment: maxFragment, PreferSingleCopy: true}
	return btl.Endpoint{Sender: m, Limits: limits, SingleCopy: m, Direct: m}, nil
}

func (*module) Drop(pmi.Proc) {}

func (m *module) Close() { m.source.Release() }

func (m *module) Send(h btl.Header, payload []byte) bool {
	space, ok := m.enqueue(h, len(payload))
	copy(space, payload)
	return ok
}

// SendDirect is optional. It may deliver at once, since DeliverDirect calls nothing that could wait.
func (m *module) SendDirect(h btl.Header, payload []byte) bool {
	return len(m.queue) == 0 && m.env.Receiver.DeliverDirect(m.env.Self, h, payload, false)
}

func (*module) HasRoomDirect(int, int) bool { return false }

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

func (m *module) Copy(dst []byte, exposed uint64, offset int64) error {
	copy(dst, shm.Bytes(uintptr(exposed)+uintptr(offset), len(dst)))
	return nil
}

func (m *module) Store(src []byte, exposed uint64, offset int64) error {
	copy(shm.Bytes(uintptr(exposed)+uintptr(offset), len(src)), src)
	return nil
}

func (*module) SuitsExchange(int64) bool { return true }

func (m *module) Poll() bool {
	batch := m.queue
	m.queue, m.queued = m.spare, 0
	for i, p := range batch {
		m.env.Receiver.Deliver(m.env.Self, p.header, p.payload)
		m.pool.Put(p.payload)
		batch[i] = packet{}
	}
	m.spare = batch[:0]
	// The source stays for one idle poll, so that a sender that was refused tries again before a sleep.
	if len(batch) == 0 {
		m.source.Release()
	}
	return len(batch) > 0
}

// Arm keeps the engine awake, since the module is enabled only while there is work.
func (m *module) Arm() bool { return false }
func (m *module) Disarm()   {}
