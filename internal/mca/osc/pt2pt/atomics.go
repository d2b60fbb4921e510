package pt2pt

import (
	"slices"
	"unsafe"

	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/osc"
)

// The network can add to a 64-bit integer, read it, or compare and swap it, with no help from the target.
// Its atomics exclude each other, but not a processor, so a rank's memory is updated either by the one or by
// the other. An origin asks the target for a permit before its first atomic. When an accumulate comes
// as an operation, the target recalls all permits, and holds that operation until each origin's last atomic
// has ended. It gives no more after that, so a window that mixes the two kinds pays for one recall.

type permit uint8

const (
	permitUnasked permit = iota
	permitAsked
	permitHeld
	permitEnded
)

// atomics is the state of an origin's atomics on one target.
type atomics struct {
	permit   permit
	granted  []byte  // the answer to kindPermit
	offsets  []int64 // of those in flight
	recalled bool    // and the permit has not been returned yet
}

// fitsNetwork reports whether an accumulate is one that networks have an atomic for.
func fitsNetwork(a *osc.Access) bool {
	kind := a.Element.Kind()
	return a.Size == 8 && a.Element.Size() == 8 && (kind == datatype.Signed || kind == datatype.Unsigned) &&
		(a.Op == osc.Sum || a.Op == osc.NoOp || a.Op == osc.CompareAndSwap) && a.Type.Dense()
}

// viaAtomics reports whether the network has taken an accumulate.
func (m *module) viaAtomics(t *target, a *osc.Access, x *transfer) (taken bool, err error) {
	state := &t.atomics
	// An operation is as good where the target is in MPI, or nobody waits for a result.
	wanted := state.permit != permitUnasked || a.Passive && a.Result.Size() > 0
	if !wanted || state.permit == permitEnded || !t.rdma().Limits.Atomics || m.Dynamic || !fitsNetwork(a) {
		return false, nil
	}
	if err := m.prepare(t); err != nil {
		return false, err
	}
	if err := m.obtainPermit(t); err != nil {
		return false, err
	}
	low, _ := a.Type.TrueExtent()
	offset := a.Offset + low
	// A network may reorder its atomics, which MPI allows only between different elements.
	for slices.Contains(state.offsets, offset) {
		if err := m.awaitAnswers(t); err != nil {
			return false, err
		}
	}
	return state.permit == permitHeld && m.startAtomic(t, a, offset, x), nil
}

func (m *module) obtainPermit(t *target) (err error) {
	state := &t.atomics
	switch {
	case state.permit == permitAsked: // by another thread
		err = m.awaitAnswers(t)
	case state.permit == permitUnasked && len(t.key.rdma()) > 0:
		state.permit, state.granted = permitAsked, []byte{0}
		err = m.inquire(t, kindPermit, state.granted)
	}
	if state.permit == permitAsked && err == nil {
		state.permit = permitEnded
		if state.granted[0] != 0 {
			state.permit = permitHeld
		}
	}
	return err
}

// atomic is one that is in flight.
type atomic struct {
	answer
	offset int64
	words  [2]uint64 // the operand, and what to compare with
	old    uint64
}

func (m *module) startAtomic(t *target, a *osc.Access, offset int64, x *transfer) bool {
	rdma := t.rdma().RDMA
	if rdma == nil { // the peer has failed meanwhile
		return false
	}
	u := &atomic{answer: answer{module: m, target: t, result: a.Result, transfer: x}, offset: offset}
	if a.Op != osc.NoOp {
		a.Origin.Pack(datatype.Of(u.words[:]).Bytes()[:a.Origin.Size()], 0)
	}
	var err error
	if a.Op == osc.CompareAndSwap {
		err = rdma.CompareSwap(&u.old, t.key.rdma(), offset, u.words[1], u.words[0], u)
	} else {
		err = rdma.FetchAdd(&u.old, t.key.rdma(), offset, u.words[0], u)
	}
	if err != nil {
		return false
	}
	t.atomics.offsets = append(t.atomics.offsets, offset)
	t.transfers++
	m.track(&u.answer)
	return true
}

func (u *atomic) Done(err error) {
	if err == nil && u.result.Size() > 0 {
		u.result.Unpack(unsafe.Slice((*byte)(unsafe.Pointer(&u.old)), 8), 0)
	}
	state := &u.target.atomics
	state.offsets = slices.DeleteFunc(state.offsets, func(offset int64) bool { return offset == u.offset })
	u.module.returnPermit(u.target)
	u.answer.Done(err)
}

func (m *module) onRecall(t *target) {
	t.atomics.permit, t.atomics.recalled = permitEnded, true
	m.returnPermit(t)
}

// returnPermit does so if it has been recalled, and is no longer in use.
func (m *module) returnPermit(t *target) {
	if state := &t.atomics; state.recalled && len(state.offsets) == 0 {
		state.recalled = false
		m.ask(t, kindReturn)
	}
}

// permits is what a target knows of those that it has given.
type permits struct {
	holders  []*target // until they are recalled
	recalled bool
	out      int // how many have not been returned
}

// permitFor returns the answer to kindPermit, in memory from the pool. The other ranks of a host
// accumulate in shared memory without asking, so a rank that shares its memory gives none.
func (s *server) permitFor(origin *target) []byte {
	p := &s.permits
	if p.recalled || s.Host != nil || !origin.rdma().Limits.Atomics {
		return append(s.pool.Get(1)[:0], 0)
	}
	p.holders = append(p.holders, origin)
	p.out++
	return append(s.pool.Get(1)[:0], 1)
}

// recallPermits reports whether none is out.
func (s *server) recallPermits() bool {
	p := &s.permits
	for _, origin := range p.holders {
		p.recalled = true
		s.ask(origin, kindRecall)
	}
	p.holders = nil
	return p.out == 0
}

func (s *server) onReturn() {
	s.permits.out--
	if s.permits.out == 0 {
		s.resume()
	}
}
