package sm

import (
	"math/bits"
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/simd"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// reader is the owner's side of a queue.
type reader struct {
	queue
	next      position // of the next packet to deliver
	published position // the head, as last stored
	flowing   bool     // the last poll found a packet
}

func newReader(q queue) reader { return reader{queue: q, next: origin, published: origin} }

func (r *reader) ready() bool { return atomic.LoadUint32(&r.cell(r.next).turn) == r.next.ticket()+1 }

func (m *module) Poll() bool {
	worked := false
	for i := range m.readers {
		r := &m.readers[i]
		if !r.ready() {
			r.flowing = false
			continue
		}
		worked = true
		m.deliver(r)
		// A look at the next cell is a cache miss, which would delay the answer to a lone packet.
		if r.flowing || m.oversubscribed {
			m.drain(r)
		}
		r.flowing = true
	}
	return worked
}

// drain delivers at most one lap of a queue, so that a fast writer cannot hold the poller.
func (m *module) drain(r *reader) {
	for i := 1; i < cellCount && r.ready(); i++ {
		// The receive of what follows an awaited message is often about to be posted, which saves a copy.
		if r.cell(r.next).info&lengthMask > inlineSize && !m.oversubscribed && m.env.Engine.Sated() {
			return
		}
		m.deliver(r)
	}
}

func (m *module) deliver(r *reader) {
	c := r.cell(r.next)
	switch n := int(c.info & lengthMask); {
	case n <= inlineSize:
		r.next = r.next.skip()
		m.receiver.Deliver(m.endpoints[c.info>>lengthBits].peer, c.header, c.inline[:n])
	case n == ringNotice:
		r.next = r.next.skip()
		m.readers = append(m.readers, newReader(m.own.queue(int(c.header.A)))) // within its capacity
	case n > inBlock:
		r.next = r.next.skip()
		from, b := m.endpoints[c.info>>lengthBits], blockIn(c)
		m.receiver.Deliver(from.peer, c.header, from.memoryOf(b)[:n-inBlock])
		from.blocks.push(b)
	default:
		r.next = r.advance(r.next, n)
		if from, payload := m.endpoints[c.info>>lengthBits].peer, r.payload(c, r.next, n); m.amd {
			m.deliverAndClaim(from, c.header, payload)
		} else {
			m.receiver.Deliver(from, c.header, payload)
		}
	}
	m.consume(r, c)
}

// consume follows the delivery of the packet in c.
func (m *module) consume(r *reader, c *cell) {
	c.info = 0 // this write keeps the line in this core alone; see claim
	// Each store of the head costs the writer a cache miss, so it is rare. The room that this holds
	// back is small enough that an empty queue still takes a gap and the longest fragment.
	if r.next.ticket()-r.published.ticket() >= cellCount/4 || r.next.bytes()-r.published.bytes() >= uint32(len(r.pool)/8) {
		m.release(r)
	}
}

// deliverAndClaim claims a fragment as it copies it, if it can. That takes a fifth less time than two passes.
func (m *module) deliverAndClaim(from pmi.Proc, h btl.Header, payload []byte) {
	if place := m.receiver.Landing(from, h, len(payload)); place != nil {
		done := simd.Move(place, payload)
		copy(place[done:], payload[done:])
		m.receiver.Deliver(from, h, place)
		claim(payload[done:])
		return
	}
	m.receiver.Deliver(from, h, payload)
	claim(payload)
}

// claim writes to each cache line that has just been read, which leaves it in this core alone.
// The writer's next lap then moves the line instead of invalidating a shared copy, which on AMD
// EPYC is three to twelve times slower. On Intel's Xeon it is claiming that halves a stream's rate.
// Pool space is whole lines, so this touches no other packet.
func claim(payload []byte) {
	for i := 0; i < len(payload); i += lineSize {
		payload[i] = 0
	}
}

// release frees what has been read, and wakes the writers that sleep for want of room.
func (m *module) release(r *reader) {
	r.published = r.next
	r.head.Store(uint64(r.next))
	if m.own.starved.Load() == 0 {
		return
	}
	m.own.starved.Store(0)
	for i := range m.own.waiting {
		if m.own.waiting[i].Load() == 0 {
			continue
		}
		for word := m.own.waiting[i].Swap(0); word != 0; word &= word - 1 {
			m.endpoints[32*i+bits.TrailingZeros32(word)].wake()
		}
	}
}
