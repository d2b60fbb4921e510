package sm

import (
	"math/bits"
	"slices"

	"github.com/covey-mpi/covey/internal/mca/btl"
)

// A rank has a few private rings, in which a writer contends with nobody. They follow whoever is busy:
//
//	a busy writer takes a free ring           it sends enteringRing through the shared queue
//	the reader finds a ring idle              it sends leaveRing to that ring's writer
//	the writer goes back to the shared queue  it sends leftRing through that, and the ring is free again
//
// Each notice stands between the writer's packets in one queue and those in the other, which keeps their order.

// notice is what a cell says whose length is ringNotice. It is in header.B. Header.A is the ring's
// number, and header.C counts the rings that its writer has had, so that a late leaveRing is ignored.
type notice uint64

const (
	enteringRing notice = iota
	leaveRing
	leftRing
)

// notify reports whether there was room for a notice.
func (e *endpoint) notify(n notice, ring int, tenancy uint64) bool {
	var at, next position
	if !e.take(0, &at, &next) {
		return false
	}
	e.publish(at, btl.Header{A: uint64(ring), B: uint64(n), C: tenancy}, ringNotice)
	return true
}

// wantsRing counts a packet for the shared queue, and reports whether enterRing is due first.
func (e *endpoint) wantsRing() bool {
	if e.ring != 0 {
		return true
	}
	e.untilBusy--
	if e.untilBusy <= 0 && e.target.freeRings.Load() == 0 {
		e.untilBusy = e.module.busyAfter
	}
	return e.untilBusy <= 0
}

func (e *endpoint) enterRing() {
	e.untilBusy = e.module.busyAfter
	if free := e.target.freeRings.Load(); e.ring == 0 && free != 0 && e.target.freeRings.CompareAndSwap(free, free&(free-1)) {
		e.ring = bits.TrailingZeros64(free) + 1
	}
	if e.ring != 0 && e.notify(enteringRing, e.ring, e.tenancy) {
		e.queue, e.private, e.next = e.target.queue(e.ring), true, origin
		e.head.Store(origin.word())
		e.takeBlocksOf(e.ring)
	}
}

// reviewEvery times busyAfter is how many packets the shared queue takes between two looks for idle rings.
const reviewEvery = 64

// reviewRings asks for each ring that has not been busy since the last review, if none is free.
func (m *module) reviewRings() {
	shared := &m.readers[0]
	if (shared.next.ticket-shared.reviewed)/reviewEvery < uint32(m.busyAfter) {
		return
	}
	for i := range m.readers {
		r := &m.readers[i]
		idle := r.next.ticket-r.reviewed < uint32(m.busyAfter)
		r.reviewed = r.next.ticket
		if e := r.writer; idle && m.own.freeRings.Load() == 0 && e.linked() && e.notify(leaveRing, r.ring, r.tenancy) {
			e.blocks.drop(ownBlock)
			e.blocks.givingUp = true
		}
	}
}

func (m *module) onNotice(from *endpoint, h btl.Header) {
	if from.dropped { // Drop has freed its ring
		return
	}
	switch ring := int(h.A); notice(h.B) {
	case enteringRing:
		r := m.newReader(ring)
		r.writer, r.tenancy = from, h.C
		m.readers = append(m.readers, r) // within its capacity
	case leaveRing:
		if h.C == from.tenancy {
			from.leave()
		}
	case leftRing:
		m.freeRing(ring)
	}
}

// leave goes back to the shared queue. If that has no room, it stays until it is asked again.
func (e *endpoint) leave() {
	private := e.queue
	e.queue, e.private = e.target.queue(0), false
	if e.notify(leftRing, e.ring, e.tenancy) {
		e.ring, e.tenancy = 0, e.tenancy+1
		e.blocks.drop(theirBlock)
	} else {
		e.queue, e.private = private, true
	}
}

// freeRing delivers what is left in a ring, and offers it to other writers.
func (m *module) freeRing(ring int) {
	i := slices.IndexFunc(m.readers, func(r reader) bool { return r.ring == ring })
	r := &m.readers[i]
	for r.ready() {
		m.deliver(r)
	}
	m.release(r)
	r.writer.blocks.givingUp = false
	clear(r.cells[:])
	m.readers = slices.Delete(m.readers, i, i+1)
	m.own.freeRings.Or(1 << (ring - 1))
}
