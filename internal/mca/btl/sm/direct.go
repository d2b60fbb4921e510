package sm

import "github.com/covey-mpi/covey/internal/mca/btl"

// This file has the transport's part in direct calls. It shares the queues' code with Send and Poll,
// and leaves to them what is rare: a full queue, and the move to a private ring.

func (e *endpoint) SendDirect(h btl.Header, payload []byte) bool {
	n := len(payload)
	if e.private && n <= inlineSize {
		return e.sendInline(h, payload)
	}
	if !e.private && (e.untilBusy == 1 || e.ring != 0) {
		return false
	}
	space, at, length := e.allocate(n)
	if space == nil {
		return false
	}
	copy(space, payload)
	e.publish(at, h, length)
	e.untilBusy = max(e.untilBusy-1, 0)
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
	n, from := int(c.info&lengthMask), m.endpoints[c.info>>lengthBits]
	var payload []byte
	next := r.next.skip()
	switch {
	case n <= inlineSize:
		payload = c.inline[:n]
	case n == ringNotice:
		return false
	case n > inBlock:
		payload = from.memoryOf(blockIn(c))[:n-inBlock]
	default:
		next = r.advance(r.next, n)
		payload = r.payload(c, next, n)
	}
	if m.direct == nil || !m.direct.DeliverDirect(from.peer, c.header, payload, expected) {
		return false
	}
	if n > inBlock {
		from.blocks.push(blockIn(c))
	} else if n > inlineSize && m.amd {
		claim(payload)
	}
	r.next = next
	m.consume(r, c)
	return true
}
