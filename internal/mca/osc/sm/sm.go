// Package sm serves windows whose ranks share their memory, with loads and stores. The target
// takes no part. In a window that spans hosts it serves the accesses within each. It imports the framework and what that does.
package sm

import (
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/osc"
)

var priority = &param.Param{
	Name: "osc_sm_priority", Type: param.Int, Default: "100", Level: param.TunerAll,
	Help: "Priority of the component that serves allocated and shared windows of one host with loads and stores.",
}

// Component serves allocated and shared windows of one host.
var Component = &osc.Component{
	Component: param.Component{Name: "sm", Params: []*param.Param{priority}},
	Query: func(env *osc.Env) (offer param.Offer[func() osc.Module], err error) {
		if env.Segment == nil || env.Divided {
			return offer, errors.New("it serves only allocated and shared windows of one host")
		}
		offer.Priority, offer.Module = env.Params.Int(priority), func() osc.Module { return open(env) }
		return offer, nil
	},
	OpenHost: func(env *osc.Env) osc.Direct { return open(env) },
}

type module struct {
	env      *osc.Env
	parts    [][]byte
	controls []control
	syncs    uint32 // it is accessed atomically
	pace     uint32 // one less than the syncs between two polls

	// The engine's lock guards the rest.
	unsubscribe func()
	lost        error // of a rank that has failed, and may hold a lock for ever
	sleepers    map[*sleeper]bool
	joins       request.Joins
}

func open(env *osc.Env) *module {
	s := env.Segment
	m := &module{env: env, parts: s.Parts, pace: 4095, sleepers: map[*sleeper]bool{}, joins: request.Joins{Engine: env.Engine}}
	m.controls = unsafe.Slice((*control)(unsafe.Pointer(&s.Control[0])), len(s.Parts))
	m.syncs = math.MaxUint32 - 8 // so that every test sees it wrap
	if env.Engine.Oversubscribed() {
		m.pace = 15
	} else if env.Divided { // the ranks of other hosts wait for this one's polls
		m.pace = 63
	}
	env.Engine.Lock()
	defer env.Engine.Unlock()
	m.unsubscribe = env.Peers.Subscribe(&env.Comm.Peers, m.onFailure)
	return m
}

func (m *module) Part(rank int) (osc.Part, error) {
	return m.env.Segment.Members[m.env.Segment.Index(rank)].Part, nil
}

func (m *module) Start(a osc.Access, done *request.Request) error {
	index := m.env.Segment.Index(a.Rank)
	target := a.Type.At(unsafe.Pointer(unsafe.SliceData(m.parts[index])), a.Offset, a.Count).Slice(0, a.Size)
	a.NoteBypass()
	switch a.Op {
	case osc.Put:
		datatype.Copy(target, a.Origin)
	case osc.Get:
		datatype.Copy(a.Result, target)
	default:
		if err := m.accumulate(&a, target, &m.controls[index].spinlock); err != nil {
			return err
		}
	}
	if done != nil {
		m.env.Engine.Lock()
		done.Complete()
		m.env.Engine.Unlock()
	}
	return nil
}

// piece is the most bytes that are updated in one hold of a rank's spinlock.
const piece = 16 << 10

var scratch = sync.Pool{New: func() any { return new([2][piece]byte) }}

func (m *module) accumulate(a *osc.Access, target datatype.Buffer, spinlock *spinlock) error {
	space := scratch.Get().(*[2][piece]byte)
	defer scratch.Put(space)
	step := piece / a.Element.Size() * a.Element.Size()
	for offset := int64(0); offset < a.Size; offset += step {
		size := min(step, a.Size-offset)
		var origin []byte
		if a.Op == osc.CompareAndSwap {
			origin = a.Origin.Bytes()
		} else if !a.Op.Reads() {
			origin = packed(a.Origin.Slice(offset, size), space[0][:])
		}
		if !spinlock.tryLock() {
			if err := m.awaitSpinlock(spinlock); err != nil {
				return err
			}
		}
		elements := packed(target.Slice(offset, size), space[1][:])
		if a.Result.Size() > 0 {
			a.Result.Unpack(elements, offset)
		}
		a.Op.Update(a.Kernel, elements, origin)
		if !target.Contiguous() && !a.Op.Reads() {
			target.Unpack(elements, offset)
		}
		spinlock.unlock()
	}
	return nil
}

// packed returns the data of b, which is copied to space unless it is contiguous.
func packed(b datatype.Buffer, space []byte) []byte {
	if b.Contiguous() {
		return b.Bytes()
	}
	b.Pack(space[:b.Size()], 0)
	return space[:b.Size()]
}

func (m *module) Flush(int, bool) error {
	m.Sync()
	return nil
}

func (m *module) Fence() error {
	m.Sync()
	return m.env.Barrier()
}

// Sync is a memory barrier. A program may wait for a peer in a loop of nothing else, so now and
// then it also serves messages and gives way.
func (m *module) Sync() {
	if atomic.AddUint32(&m.syncs, 1)&m.pace == 0 {
		m.env.Engine.Lock()
		m.env.Engine.Poll()
		m.env.Engine.UnlockAfterMiss()
	}
}

func (m *module) Close() {
	m.env.Engine.Lock()
	defer m.env.Engine.Unlock()
	m.unsubscribe()
}
