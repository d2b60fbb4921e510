package sm

import (
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// A writer that dies between taking a cell of the shared queue and publishing it would block all that
// follows. So in a job that tolerates losses, a writer first claims the cell: one compare-and-swap sets its
// turn to its ticket, one short of published, and its info to the writer and the length. Whoever sees a
// claim may move the tail past it, and the reader publishes the claim of a lost writer as an empty packet.

// stamp is a cell's turn and info, as one word.
type stamp struct{ turn, info uint32 }

func (c *cell) word() *uint64 { return (*uint64)(unsafe.Pointer(c)) }

func (s stamp) word() uint64 { return *(*uint64)(unsafe.Pointer(&s)) }

func (c *cell) stamp() stamp {
	word := atomic.LoadUint64(c.word())
	return *(*stamp)(unsafe.Pointer(&word))
}

// claim tries for the cell at the tail, which has room up to next for n bytes of the pool.
func (e *endpoint) claim(at, next position, n int) bool {
	c := e.cell(at)
	seen := c.stamp()
	switch {
	case e.tail.Load() != at.word(): // so seen may be of a later lap, or published
		return false
	case seen.turn == at.ticket:
		e.passClaim(at, seen)
		return false
	case !atomic.CompareAndSwapUint64(c.word(), seen.word(), stamp{at.ticket, e.writer<<lengthBits | uint32(n)}.word()):
		return false
	}
	e.tail.CompareAndSwap(at.word(), next.word())
	return true
}

// passClaim moves the tail past a claimed cell, unless another has. A writer changes the claim's
// length only after that.
func (q *queue) passClaim(at position, claim stamp) {
	q.tail.CompareAndSwap(at.word(), q.advance(at, int(claim.info&lengthMask)).word())
}

func (m *module) Drop(peer pmi.Proc) {
	e := m.byPeer[peer]
	if e == nil || e.dropped {
		return
	}
	shared := &m.readers[0]
	for range cellCount {
		if shared.ready() {
			m.deliver(shared)
		}
	}
	if i := slices.IndexFunc(m.readers, func(r reader) bool { return r.writer == e }); i >= 0 {
		m.freeRing(m.readers[i].ring)
	}
	e.dropped = true
	for i := range min(positionIn(&shared.tail).ticket-shared.next.ticket+1, cellCount) { // the tail's own cell may be claimed
		at := position{ticket: shared.next.ticket + i}
		if claim := shared.cell(at).stamp(); claim.turn == at.ticket && claim.info>>lengthBits == e.number {
			shared.publishEmpty(at, claim)
		}
	}
}

// publishEmpty publishes a lost writer's cell, which keeps the pool bytes that it has taken.
func (q *queue) publishEmpty(at position, claim stamp) {
	if tail := positionIn(&q.tail); tail.ticket == at.ticket {
		q.passClaim(tail, claim)
	}
	c := q.cell(at)
	if claim.info&lengthMask > inBlock { // a block or a notice, which may be half written
		c.info &^= lengthMask
	}
	c.header = btl.Header{}
	atomic.StoreUint32(&c.turn, at.ticket+1)
}

// Drop leaves the rest to the end of the peer's socket, since no other peer writes to its segment.
func (o *otherJobs) Drop(peer pmi.Proc) {
	if d := o.byPeer[peer]; d != nil {
		d.Drop(peer)
	}
}
