package sm

import (
	"github.com/covey-mpi/covey/internal/base/simd"
	"github.com/covey-mpi/covey/internal/mca/btl"
)

// This file has the transport's part in direct calls. It shares the queues' code with Send and Poll,
// and leaves to them what is rare: a full queue, and the move to a private ring.

func (e *endpoint) SendDirect(h btl.Header, payload []byte) bool {
	if e.private && len(payload) <= inlineSize {
		return e.sendInline(h, payload)
	}
	return e.sendAnyDirect(h, payload)
}

func (e *endpoint) sendAnyDirect(h btl.Header, payload []byte) bool {
	if !e.private && e.wantsRing() {
		return false
	}
	space, at, length := e.allocate(len(payload))
	if space == nil {
		return false
	}
	simd.Copy(space, payload, strategy(e.chosen.Load()) == byString)
	e.publish(at, h, length)
	return true
}

// HasRoomDirect counts on no blocks, and on the longest gap at the pool's end.
func (e *endpoint) HasRoomDirect(packets, bytes int) bool {
	return e.private && e.fits(position{e.next.ticket + uint32(packets), e.next.bytes + uint32(2*bytes+packets*lineSize)})
}

// PollDirect calls nothing until it finds a packet, which makes an idle poll short.
func (m *module) PollDirect() (worked, left bool) {
	for readers := m.readers; len(readers) > 0; readers = readers[1:] {
		if readers[0].ready() {
			return m.deliverFrom(readers)
		}
		readers[0].flowing = false
	}
	return false, false
}

// deliverFrom goes on with a poll that has found the first of these readers ready.
func (m *module) deliverFrom(readers []reader) (worked, left bool) {
	r := &readers[0]
	r.prepareReply()
	worked = m.deliverDirect(r, false)
	left = !worked
	// As in Poll, only a stream is worth a look at the next cell.
	for n := 1; worked && r.flowing && n < cellCount && r.ready(); n++ {
		r.flowing = m.deliverDirect(r, true)
	}
	r.flowing = true
	for i := 1; i < len(readers); i++ {
		if readers[i].ready() {
			alsoWorked, alsoLeft := m.deliverFrom(readers[i:])
			return worked || alsoWorked, left || alsoLeft
		}
		readers[i].flowing = false
	}
	return worked, left
}

func (m *module) deliverDirect(r *reader, expected bool) bool {
	c := r.cell(r.next)
	n := c.info & lengthMask
	if n > inlineSize {
		return n != ringNotice && m.deliverLongDirect(r, c, expected)
	}
	if !m.receiver.DeliverDirect(m.endpoints[c.info>>lengthBits].peer, c.header, c.inline[:n], expected) {
		return false
	}
	r.next.ticket++
	if r.consume(c) {
		m.release(r)
	}
	return true
}

func (m *module) deliverLongDirect(r *reader, c *cell, expected bool) bool {
	from := m.endpoints[c.info>>lengthBits]
	payload, next := r.locate(c, from)
	m.announce(r.strategy)
	if !m.receiver.DeliverDirect(from.peer, c.header, payload, expected) {
		return false
	}
	r.next = next
	m.free(r, c, from, payload, len(payload))
	if r.consume(c) {
		m.release(r)
	}
	return true
}
