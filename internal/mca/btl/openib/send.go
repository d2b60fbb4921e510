//go:build verbs && cgo

package openib

import (
	"encoding/binary"

	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/btl/openib/verbs"
)

// A packet is four little-endian words and the payload: the credit that it gives back, and the
// header. The first word may also travel alone, which costs no credit.
//
// Credit keeps one sender from filling the shared receive queue. Many together still can, once it has
// stopped growing. Their devices then try again until the receiver has polled.
const (
	creditSize = 8
	frameSize  = creditSize + 24
	window     = 64 // the packets that a sender may have unconsumed at one peer

	slabBuffers = 16
)

// slot is a request in flight.
type slot struct {
	connection *connection
	buffer     verbs.Piece // from the port's slabs, if it has one
	transfer   *transfer   // if it is part of one
}

// bufferSize keeps every buffer on a cache line's boundary.
func (m *module) bufferSize() int { return (frameSize + m.fragment + 63) &^ 63 }

// grow adds send buffers. There are as many as have ever been in flight, so that peers that are
// slow to receive hold up no others.
func (p *port) grow() error {
	size := p.module.bufferSize()
	slab, err := p.Allocate(slabBuffers * size)
	if err != nil {
		return err
	}
	p.slabs = append(p.slabs, slab)
	for i := range slabBuffers {
		p.buffers = append(p.buffers, slab.Piece(i*size, size))
	}
	return nil
}

// hasRoom reports whether c can post a request, with a buffer. A failure to grow is only a wait
// for the buffers in flight.
func (c *connection) hasRoom() bool {
	m := c.module
	return c.ready && c.posted < depth && len(m.slots)-len(m.spare) < inFlight && (len(c.port.buffers) > 0 || c.port.grow() == nil)
}

func (p *port) takeBuffer() verbs.Piece {
	buffer := p.buffers[len(p.buffers)-1]
	p.buffers = p.buffers[:len(p.buffers)-1]
	return buffer
}

// post needs room.
func (c *connection) post(request *verbs.Request, s slot) {
	m := c.module
	if len(m.spare) == 0 {
		m.spare = append(m.spare, len(m.slots))
		m.slots = append(m.slots, slot{})
	}
	id := m.spare[len(m.spare)-1]
	m.spare = m.spare[:len(m.spare)-1]
	s.connection = c
	m.slots[id] = s
	c.posted++
	if err := c.pair.Post(id, request); err != nil {
		c.fail(err)
		m.vacate(id)
		if s.transfer != nil {
			c.waiting = append(c.waiting, s.transfer) // it ends with the connection
		}
	}
}

func (m *module) vacate(id int) {
	s := &m.slots[id]
	s.connection.posted--
	if p := s.connection.port; s.buffer.Bytes != nil {
		p.buffers = append(p.buffers, s.buffer)
	}
	*s = slot{}
	m.spare = append(m.spare, id)
}

func (c *connection) Send(h btl.Header, payload []byte) bool {
	buffer, ok := c.frame(h)
	if ok {
		c.transmit(buffer, frameSize+copy(buffer.Bytes[frameSize:], payload))
	}
	return ok
}

func (c *connection) SendPacked(h btl.Header, n int, p btl.Packer) bool {
	buffer, ok := c.frame(h)
	if ok {
		p.Pack(buffer.Bytes[frameSize:][:n])
		c.transmit(buffer, frameSize+n)
	}
	return ok
}

// frame spends a credit on a buffer that holds h, if there is room.
func (c *connection) frame(h btl.Header) (verbs.Piece, bool) {
	if c.credit == 0 || !c.hasRoom() {
		c.module.refused = true
		return verbs.Piece{}, false
	}
	c.credit--
	c.module.Taken++
	buffer := c.port.takeBuffer()
	binary.LittleEndian.PutUint64(buffer.Bytes[8:], h.A)
	binary.LittleEndian.PutUint64(buffer.Bytes[16:], h.B)
	binary.LittleEndian.PutUint64(buffer.Bytes[24:], h.C)
	return buffer, true
}

func (c *connection) transmit(buffer verbs.Piece, n int) {
	binary.LittleEndian.PutUint64(buffer.Bytes, uint64(c.owed))
	c.owed = 0
	c.post(&verbs.Request{Opcode: verbs.Send, Local: buffer.First(n)}, slot{buffer: buffer})
}

// flush posts the credit and the transfers that wait, or leaves them to later polls.
func (c *connection) flush() {
	m := c.module
	if c.owed >= window/2 && c.hasRoom() {
		c.transmit(c.port.takeBuffer(), creditSize)
	}
	for len(c.waiting) > 0 && c.hasRoom() {
		t := c.waiting[0]
		c.waiting[0], c.waiting = nil, c.waiting[1:]
		c.advance(t)
	}
	if c.backlogged() && !c.isStalled {
		c.isStalled = true
		m.stalled = append(m.stalled, c)
		if !m.need.Held() {
			m.need = m.env.Engine.Need(false)
		}
	}
}

func (c *connection) backlogged() bool {
	return c.ready && (c.owed >= window/2 || len(c.waiting) > 0)
}
