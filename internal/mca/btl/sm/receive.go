package sm

import (
	"math/bits"
	"sync/atomic"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/simd"
)

// reader is the owner's side of a queue.
type reader struct {
	queue
	next      position // of the next packet to deliver
	published position // the head, as last stored
	flowing   bool     // the last poll found a packet
	tuner

	ring     int       // its number; 0 for the shared queue
	writer   *endpoint // of a ring
	tenancy  uint64    // the writer's
	reviewed uint32    // the ticket at the last reviewRings
}

func (m *module) newReader(number int) reader {
	r := reader{queue: m.own.queue(number), next: origin, published: origin, tuner: tuner{skip: firstPause}, ring: number, reviewed: origin.ticket}
	if m.tuning == tuneForAMD {
		r.strategy = byClaim
	}
	r.chosen.Store(uint32(r.strategy))
	return r
}

func (r *reader) ready() bool { return atomic.LoadUint32(&r.cell(r.next).turn) == r.next.ticket+1 }

func (m *module) Poll() bool {
	worked := false
	for i := 0; i < len(m.readers); i++ { //nolint:intrange // a notice changes the length
		r := &m.readers[i]
		if !r.ready() {
			r.flowing = false
			continue
		}
		worked = true
		r.prepareReply()
		m.deliver(r)
		// A look at the next cell is a cache miss, which would delay the answer to a lone packet.
		if r.flowing || m.oversubscribed {
			m.drain(r)
		}
		r.flowing = true
		if m.rewinds {
			m.rewind(r)
		}
	}
	return worked
}

// rewind has an empty shared queue go on from the start of its pool. Ranks that take turns on a core also share
// its cache, which then holds only as much of each pool as is in use at once.
func (m *module) rewind(shared *reader) {
	size := uint32(len(shared.pool))
	used := shared.next.bytes & (size - 1)
	start := position{shared.next.ticket, shared.next.bytes - used + size}
	if used >= size/16 && shared.tail.CompareAndSwap(shared.next.word(), start.word()) {
		shared.next = start
		m.release(shared)
	}
}

// prepareReply precedes a delivery. A lone packet is often followed by one to its writer, so it asks for the
// line of that one's cell, which then travels while the program gets there.
func (r *reader) prepareReply() {
	if e := r.writer; !r.flowing && e != nil && e.private {
		simd.Prefetch(unsafe.Pointer(e.cell(e.next)))
	}
}

// drain delivers at most one lap of a queue, so that a fast writer cannot hold the poller.
func (m *module) drain(r *reader) {
	cheapToCopy := uint32(inlineSize)
	if m.oversubscribed { // the next poll may be a turn of the scheduler away
		cheapToCopy = 1 << 10
	}
	for i := 1; i < cellCount && r.ready(); i++ {
		// The receive of what follows an awaited message is often about to be posted, which saves a copy.
		if r.cell(r.next).info&lengthMask > cheapToCopy && m.env.Engine.Sated() {
			return
		}
		m.deliver(r)
	}
}

func (m *module) deliver(r *reader) {
	c := r.cell(r.next)
	switch n, from := int(c.info&lengthMask), m.endpoints[c.info>>lengthBits]; {
	case n <= inlineSize:
		r.next.ticket++
		m.receiver.Deliver(from.peer, c.header, c.inline[:n])
	case n == ringNotice:
		r.next.ticket++
		m.onNotice(from, c.header)
	default:
		payload, next := r.locate(c, from)
		r.next = next
		m.deliverLong(r, c, from, payload)
	}
	if r.consume(c) {
		m.release(r)
	}
}

func (c *cell) namesBlock() bool { return c.info&lengthMask > inBlock }

// locate returns a payload that lies in a block or in the pool, and the position after its packet.
func (r *reader) locate(c *cell, from *endpoint) ([]byte, position) {
	n := int(c.info & lengthMask)
	if c.namesBlock() {
		return from.memoryOf(blockIn(c))[:n-inBlock], r.advance(r.next, 0)
	}
	next := r.advance(r.next, n)
	return r.payload(c, next, n), next
}

// deliverLong claims a payload as it copies it, if it can. That takes a fifth less time than two passes.
func (m *module) deliverLong(r *reader, c *cell, from *endpoint, payload []byte) {
	m.announce(r.strategy)
	data, claimed := payload, 0
	if r.strategy == byClaim && !c.namesBlock() {
		if landing := m.receiver.Landing(from.peer, c.header, len(payload)); landing != nil {
			data, claimed = landing, simd.Move(landing, payload)
			copy(landing[claimed:], payload[claimed:])
		}
	}
	m.receiver.Deliver(from.peer, c.header, data)
	m.free(r, c, from, payload[claimed:], len(payload))
}

// free follows the delivery of such a payload.
func (m *module) free(r *reader, c *cell, from *endpoint, unclaimed []byte, size int) {
	if c.namesBlock() {
		from.blocks.push(blockIn(c))
	} else if r.strategy == byClaim {
		claim(unclaimed)
	}
	m.tune(r, size)
}

// consume follows the delivery of the packet in c, and reports whether a release is due.
func (r *reader) consume(c *cell) bool {
	c.info = 0 // this write keeps the line in this core alone; see byClaim
	// Each store of the head costs the writer a cache miss, so it is rare. The room that this holds
	// back is small enough that an empty queue still takes a gap and the longest fragment.
	return r.next.ticket-r.published.ticket >= cellCount/4 || r.next.bytes-r.published.bytes >= uint32(len(r.pool))/8
}

// release frees what has been read, and wakes the writers that sleep for want of room.
func (m *module) release(r *reader) {
	r.published = r.next
	r.head.Store(r.next.word())
	if r.ring == 0 && len(m.readers) > 1 {
		m.reviewRings()
	}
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
