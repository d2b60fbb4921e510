package sm

import (
	"github.com/covey-mpi/covey/internal/base/simd"
	"github.com/covey-mpi/covey/internal/mca/btl"
)

// This file has the transport's part in direct calls. It shares the queues' code with Send and Poll,
// and leaves to them what is rare: a full queue, and the move to a private ring.

func (e *endpoint) SendDirect(h btl.Header, payload []byte) bool {
	n := len(payload)
	if e.private && n <= inlineSize {
		return e.sendInline(h, payload)
	}
	if !e.private && e.wantsRing() {
		return false
	}
	space, at, length := e.allocate(n)
	if space == nil {
		return false
	}
	simd.Copy(space, payload, strategy(e.chosen.Load()) == byString)
	e.publish(at, h, length)
	return true
}

// HasRoomDirect counts on no blocks, and on the longest gap at the pool's end.
func (e *endpoint) HasRoomDirect(packets, bytes int) bool {
	return e.private && e.fits(positionOf(e.next.ticket()+uint32(packets), e.next.bytes()+uint32(2*bytes+packets*lineSize)))
}

func (m *module) PollDirect() (worked, left bool) {
	for i := range m.readers {
		r := &m.readers[i]
		if !r.ready() {
			r.flowing = false
			continue
		}
		if !m.deliverDirect(r, false) {
			left = true
			continue
		}
		worked = true
		// As in Poll, only a stream is worth a look at the next cell.
		for n := 1; r.flowing && n < cellCount && r.ready(); n++ {
			r.flowing = m.deliverDirect(r, true)
		}
		r.flowing = true
	}
	return worked, left
}

func (m *module) deliverDirect(r *reader, expected bool) bool {
	c := r.cell(r.next)
	switch n, from := int(c.info&lengthMask), m.endpoints[c.info>>lengthBits]; {
	case n == ringNotice:
		return false
	case n > inlineSize:
		if !m.deliverLongDirect(r, c, from, expected) {
			return false
		}
	case m.receiver.DeliverDirect(from.peer, c.header, c.inline[:n], expected):
		r.next = r.next.skip()
	default:
		return false
	}
	m.consume(r, c)
	return true
}

func (m *module) deliverLongDirect(r *reader, c *cell, from *endpoint, expected bool) bool {
	payload, next := r.locate(c, from)
	m.announce(r.strategy)
	if !m.receiver.DeliverDirect(from.peer, c.header, payload, expected) {
		return false
	}
	r.next = next
	m.free(r, c, from, payload, len(payload))
	return true
}
