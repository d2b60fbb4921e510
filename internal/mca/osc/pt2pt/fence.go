package pt2pt

import (
	"cmp"
	"math"
	"slices"

	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/osc"
)

// In a small window a fence takes one step, not the three of a flush and a barrier. Each rank sends every
// other a marker behind its operations, and has passed the fence once it has served all the markers.
// So a rank may pass while another still serves the old epoch. That one defers what follows a marker.

// maxMarkers is the most ranks for which that is worth a message to each.
const maxMarkers = 8

// fences is the state of that.
type fences struct {
	passed    int              // how many this rank has
	marked    [maxMarkers]bool // by rank, whether its marker for the next has been served
	deferred  []deferredOperation
	over      bool                    // the fence that this rank is in has been passed
	witnesses [maxMarkers]request.Ref // by rank; see awaitMarkers
}

type deferredOperation struct {
	origin    int
	operation []byte // from the pool
}

func (s *server) keep(origin int, operation []byte) deferredOperation {
	return deferredOperation{origin, append(s.pool.Get(len(operation))[:0], operation...)}
}

func (s *server) replay(due []deferredOperation) {
	for _, d := range due {
		s.serve(d.origin, d.operation)
		s.pool.Put(d.operation)
	}
}

func (m *module) Fence() error {
	// Only a flush tells of a dynamic window's refusals, and nothing can defer a store to shared memory.
	if len(m.first) > maxMarkers || m.Dynamic || m.Divided || m.Segment != nil {
		return cmp.Or(m.Flush(osc.All, false), m.Barrier())
	}
	m.Engine.Lock()
	defer m.Engine.Unlock()
	if err := m.flushAll(true); err != nil { // a marker would overtake a transfer
		return err
	}
	m.fences.over = false
	for rank, t := range m.first {
		if rank != m.Comm.Rank || t != nil {
			m.ask(m.target(rank), kindFence)
		} else {
			m.server.mark(rank)
		}
	}
	if !m.fences.over && !m.Engine.Spin(&m.fences.over) && m.failure == nil {
		m.awaitMarkers()
	}
	if m.inFlight == 0 { // which spares the closure
		return m.failure
	}
	return m.await(func() bool { return m.inFlight == 0 })
}

// tagWitness is one that nothing is sent with. Like a collective's, it is negative.
const tagWitness = math.MinInt32

// awaitMarkers posts a receive from each rank whose marker has not been served, until it has. That
// shows a deadlock report whom the fence waits for.
func (m *module) awaitMarkers() {
	f, wake := &m.fences, m.joins.Pending()
	for rank := range m.first {
		if !f.marked[rank] {
			r := m.PML.Irecv(m.Comm, datatype.Buffer{}, rank, tagWitness)
			f.witnesses[rank] = r.Ref()
			r.Then(witness{wake, m})
		}
	}
	m.waiters = append(m.waiters, waiter{func() bool { return f.over }, wake})
	m.settle(nil)
	wake.Await()
	_, _ = wake.Finish() // it has no error of its own
	for rank := range m.first {
		f.withdrawWitness(rank)
	}
}

type witness struct {
	*request.Request // the fence's
	module           *module
}

func (w witness) Completed(r *request.Request) {
	if _, err := r.Finish(); err != nil {
		w.module.settle(err)
	}
}

func (f *fences) withdrawWitness(rank int) {
	if ref := f.witnesses[rank]; ref.Request != nil && ref.Request.Ref() == ref {
		_ = ref.Request.Cancel() // a receive never refuses
	}
	f.witnesses[rank] = request.Ref{}
}

// defers reports whether it has kept an operation until this rank has passed the fence.
func (s *server) defers(origin int, operation []byte) bool {
	f := &s.fences
	if origin >= maxMarkers || !f.marked[origin] {
		return false
	}
	f.deferred = append(f.deferred, s.keep(origin, operation))
	return true
}

func (s *server) mark(origin int) {
	f := &s.fences
	f.withdrawWitness(origin)
	f.marked[origin] = true
	if slices.Contains(f.marked[:len(s.first)], false) {
		return
	}
	clear(f.marked[:])
	f.passed++
	f.over = true
	due := f.deferred
	f.deferred = nil
	s.replay(due)
	if f.deferred == nil {
		f.deferred = due[:0]
	}
	s.settle(nil)
}
