package ob1

import (
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/btl"
)

// message has arrived before its receive. A short eager one is whole here, so that a flood of them takes
// little memory and a direct call can keep and receive them. Any other has an operation too.
type message struct {
	entry // first; see entry
	sourceLinks
	peer *peer
	rest *operation // it describes the message, and will become its receive; nil for a short one

	size    int32 // of a short one
	indexed bool  // it is in matcher.bySource
	late    bool  // it is in matcher.late, and in no table
	inline  [32]byte
	buffer  *buffer // nil unless a short one is too long for inline
}

// buffer holds the data of a message. Buffers are never freed, so there are only so many.
type buffer struct {
	next *buffer // in the free list
	data [1 << 10]byte
}

const maxBuffers = 256

// messages is the memory for messages. It keeps all alive, so that links to them need no write barrier.
type messages struct {
	free       *message // linked by entry.next
	freeBuffer *buffer
	batches    [][]message
	buffers    []*buffer
}

// data returns the payload of a short message.
func (x *message) data() []byte {
	if x.buffer != nil {
		return x.buffer.data[:x.size]
	}
	return x.inline[:x.size]
}

func (x *message) status() request.Status {
	if x.rest != nil {
		return x.statusOf(x.rest.size)
	}
	return x.statusOf(int64(x.size))
}

// hasRoom reports whether take can hold size bytes.
func (s *messages) hasRoom(size int) bool {
	return s.free != nil && (size <= len(s.free.inline) || s.freeBuffer != nil && size <= len(s.freeBuffer.data))
}

// makeRoom is hasRoom, but it allocates what it may. Afterwards there is always room for no bytes.
func (s *messages) makeRoom(size int) bool {
	if s.free == nil {
		batch := make([]message, (16<<10)/unsafe.Sizeof(message{})) // it just fills one of the allocator's sizes
		s.batches = append(s.batches, batch)
		for i := range batch {
			s.recycle(&batch[i])
		}
	}
	if !s.hasRoom(size) && s.freeBuffer == nil && len(s.buffers) < maxBuffers {
		s.freeBuffer = new(buffer)
		s.buffers = append(s.buffers, s.freeBuffer)
	}
	return s.hasRoom(size)
}

// take returns a message with a copy of the payload, for which there is room.
func (s *messages) take(p *peer, e envelope, payload []byte) *message {
	x := s.free
	link(&s.free, x.next.message())
	if len(payload) > len(x.inline) {
		link(&x.buffer, s.freeBuffer)
		link(&s.freeBuffer, x.buffer.next)
	}
	x.envelope, x.size = e, int32(len(payload))
	link(&x.peer, p)
	copy(x.data(), payload)
	return x
}

func (s *messages) recycle(x *message) {
	if x.buffer != nil {
		link(&x.buffer.next, s.freeBuffer)
		link(&s.freeBuffer, x.buffer)
		link(&x.buffer, nil)
	}
	link(&x.rest, nil)
	link(&x.next, (*entry)(unsafe.Pointer(s.free)))
	link(&s.free, x)
}

// newMessage keeps what a message's first packet says.
func (m *module) newMessage(p *peer, h btl.Header, payload []byte) *message {
	if m.messages.makeRoom(len(payload)) && kindOf(h) == kindEager {
		return m.messages.take(p, envelopeIn(h), payload)
	}
	x, o := m.messages.take(p, envelopeIn(h), nil), m.newOperation()
	x.rest, o.state = o, arrived
	o.describe(p, h, payload)
	if o.kind == kindRTS && len(payload) == rtsSize {
		return x // it has no key to keep
	}
	if o.kind == kindRTS {
		o.payload = m.pool.Get(len(payload))
	} else {
		o.payload = m.pool.Get(int(o.size))
	}
	copy(o.payload, payload)
	return x
}

// Receive starts to receive a message that has been taken out of matching.
func (x *message) Receive(buf datatype.Buffer) *request.Request {
	m, o := x.peer.module, x.rest
	if o != nil {
		m.messages.recycle(x)
		return o.receive(buf)
	}
	o = m.newOperation()
	o.buf = buf
	m.fill(o, x.peer, x.envelope, x.data())
	m.messages.recycle(x)
	o.Complete()
	return &o.Request
}
