package pt2pt

import (
	"cmp"
	"slices"
)

// In a small window a fence takes one step, not the three of a flush and a barrier. Each rank sends every
// other a marker behind its operations, and has passed the fence once it has served all the markers.
// So a rank may pass while another still serves the old epoch. That one defers what follows a marker.

// maxMarkers is the most ranks for which that is worth a message to each.
const maxMarkers = 8

// fences is the state of that.
type fences struct {
	passed   int    // how many this rank has
	marked   []bool // by rank, whether its marker for the next has been served
	deferred []deferredOperation
}

type deferredOperation struct {
	origin    int
	operation []byte // from the pool
}

func (m *module) Fence() error {
	if len(m.targets) > maxMarkers || m.Dynamic { // only a flush tells of refusals
		return cmp.Or(m.Flush(0, len(m.targets), false), m.Barrier())
	}
	m.Engine.Lock()
	defer m.Engine.Unlock()
	if err := m.flush(0, len(m.targets), true); err != nil { // a marker would overtake a transfer
		return err
	}
	next := m.fences.passed + 1
	for rank, t := range m.targets {
		if rank != m.Comm.Rank || t != nil {
			m.ask(m.target(rank), kindFence)
		} else {
			m.server.mark(rank)
		}
	}
	return m.await(func() bool { return m.fences.passed == next && m.inFlight == 0 })
}

// defers reports whether it has kept an operation until this rank has passed the fence.
func (s *server) defers(origin int, operation []byte) bool {
	f := &s.fences
	if f.marked == nil || !f.marked[origin] {
		return false
	}
	f.deferred = append(f.deferred, deferredOperation{origin, append(s.pool.Get(len(operation))[:0], operation...)})
	return true
}

func (s *server) mark(origin int) {
	f := &s.fences
	if f.marked == nil {
		f.marked = make([]bool, len(s.targets))
	}
	f.marked[origin] = true
	if slices.Contains(f.marked, false) {
		return
	}
	clear(f.marked)
	f.passed++
	due := f.deferred
	f.deferred = nil
	for _, d := range due {
		s.serve(d.origin, d.operation)
		s.pool.Put(d.operation)
	}
	if f.deferred == nil {
		f.deferred = due[:0]
	}
	s.settle(nil)
}
