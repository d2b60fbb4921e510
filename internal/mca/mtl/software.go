package mtl

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/covey-mpi/covey/internal/base/bytepool"
)

// software matches on behalf of a library that cannot peek, truncate or keep many messages.
// Short messages arrive as packets in a few standing receives. A long one sends an RTS, gets a CTS
// once its receive is posted, and then moves under a tag of its own. Packets must complete in order.
type software struct {
	Module
	rank       int
	packetSize int
	inboxes    []byte
	emptied    []ID // inboxes to be posted again
	scratch    []byte
	pool       bytepool.Pool

	operations []operation // by ID
	posted     []ID
	unexpected []message
	events     []Event
	retries    []func() error // each until it stops giving ErrAgain
}

// The library's IDs below inboxCount are the inboxes, and the caller's follow.
const inboxCount = 64

type kind uint8

const (
	kindEager kind = iota // the data follows the header
	kindRTS               // request to send
	kindCTS               // clear to send
)

// header starts every packet.
type header struct {
	kind kind
	rank int    // that sent the packet
	tag  uint64 // of the message

	// An eager packet leaves out the rest.
	size          int64 // of the message in an RTS; what the receiver wants of it in a CTS
	send, receive ID    // an RTS has no receive yet
}

const eagerHeaderSize = 16

func (h header) pack(b []byte) []byte {
	b = order.AppendUint32(b, uint32(h.kind))
	b = order.AppendUint32(b, uint32(h.rank))
	b = order.AppendUint64(b, h.tag)
	if h.kind == kindEager {
		return b
	}
	b = order.AppendUint64(b, uint64(h.size))
	b = order.AppendUint32(b, uint32(h.send))
	return order.AppendUint32(b, uint32(h.receive))
}

func unpack(b []byte) message {
	h := header{kind: kind(order.Uint32(b)), rank: int(order.Uint32(b[4:])), tag: order.Uint64(b[8:])}
	if h.kind == kindEager {
		h.size = int64(len(b) - eagerHeaderSize)
		return message{h, b[eagerHeaderSize:]}
	}
	h.size, h.send, h.receive = int64(order.Uint64(b[16:])), ID(order.Uint32(b[24:])), ID(order.Uint32(b[28:]))
	return message{header: h}
}

// Packets have the library's tag 0, so that it need not even get wildcards right. The data of a
// long message has this plus the receiver's ID.
const transferTag = 1 << 32

var order = binary.LittleEndian

type operation struct {
	pattern Pattern
	data    []byte
	claimed message
	end     Event // to give when a transfer is done
}

type message struct {
	header
	data []byte // of an eager message
}

// MatchInSoftware wraps a module, and uses neither its Peek, Take and Cancel nor its truncation.
func MatchInSoftware(m Module, rank int) Module {
	size := int(m.Properties().MaxInject)
	s := &software{Module: m, rank: rank, packetSize: size, inboxes: make([]byte, inboxCount*size)}
	for id := range ID(inboxCount) {
		s.emptied = append(s.emptied, id)
	}
	return s
}

func (s *software) Properties() Properties {
	p := s.Module.Properties()
	p.MaxInject, p.TagBits, p.Descriptor = p.MaxInject-eagerHeaderSize, 64, -1
	p.SendMarked, p.MarkBits, p.UseGPU = nil, 0, nil
	p.RDMA = nil
	return p
}

func (s *software) operation(id ID) *operation {
	for int(id) >= len(s.operations) {
		s.operations = append(s.operations, operation{})
	}
	return &s.operations[id]
}

func (s *software) sendPacket(rank int, h header, data []byte) error {
	h.rank = s.rank
	s.scratch = append(h.pack(s.scratch[:0]), data...)
	if !s.Module.Inject(rank, 0, s.scratch) {
		return ErrAgain
	}
	return nil
}

func (s *software) Inject(rank int, tag uint64, data []byte) bool {
	return s.sendPacket(rank, header{kind: kindEager, tag: tag}, data) == nil
}

func (s *software) Send(rank int, tag uint64, data []byte, id ID) error {
	if eagerHeaderSize+len(data) > s.packetSize {
		*s.operation(id) = operation{data: data, end: Event{ID: id}}
		return s.sendPacket(rank, header{kind: kindRTS, tag: tag, size: int64(len(data)), send: id}, nil)
	}
	err := s.sendPacket(rank, header{kind: kindEager, tag: tag}, data)
	if err == nil {
		s.events = append(s.events, Event{ID: id})
	}
	return err
}

// remove takes an item out of a queue, in constant time if it is the first.
func remove[T any](queue *[]T, i int) T {
	item := (*queue)[i]
	if i == 0 && len(*queue) > inboxCount {
		*queue = (*queue)[1:]
	} else {
		*queue = slices.Delete(*queue, i, i+1)
	}
	return item
}

func (s *software) find(p Pattern) int {
	return slices.IndexFunc(s.unexpected, func(m message) bool { return p.Matches(m.tag) })
}

func (s *software) Receive(p Pattern, data []byte, id ID) error {
	o := s.operation(id)
	if i := s.find(p); i >= 0 {
		o.claimed = remove(&s.unexpected, i)
		return s.Take(data, id)
	}
	o.pattern, o.data, s.posted = p, data, append(s.posted, id)
	return nil
}

func (s *software) Cancel(id ID) {
	if i := slices.Index(s.posted, id); i >= 0 {
		s.operations[remove(&s.posted, i)].data = nil
		s.events = append(s.events, Event{ID: id, Outcome: Cancelled})
	}
}

func (s *software) Peek(p Pattern, claim bool, id ID) (Event, bool, error) {
	i := s.find(p)
	if i < 0 {
		return Event{}, false, nil
	}
	m := s.unexpected[i]
	if claim {
		s.operation(id).claimed = remove(&s.unexpected, i)
	}
	return Event{Tag: m.tag, Size: m.size}, true, nil
}

func (s *software) Take(data []byte, id ID) error {
	m := s.operations[id].claimed
	s.deliver(m, data, id)
	s.pool.Put(m.data)
	return nil
}

func (s *software) deliver(m message, data []byte, id ID) {
	end := Event{Tag: m.tag, Size: min(m.size, int64(len(data))), ID: id}
	if end.Size < m.size {
		end.Outcome = Truncated
	}
	s.operations[id] = operation{end: end}
	if m.kind == kindRTS {
		s.sendCTS(m.rank, m.send, data[:end.Size], id)
		return
	}
	copy(data, m.data)
	s.events = append(s.events, end)
}

// sendCTS posts the receive for the data of a long message, and then tells its sender.
func (s *software) sendCTS(rank int, send ID, data []byte, id ID) {
	posted := false
	s.retries = append(s.retries, func() error {
		if !posted {
			if err := s.Connect(rank); err != nil {
				return err
			}
			if err := s.Module.Receive(Pattern{Tag: transferTag | uint64(id)}, data, inboxCount+id); err != nil {
				return err
			}
			posted = true
		}
		return s.sendPacket(rank, header{kind: kindCTS, size: int64(len(data)), send: send, receive: id}, nil)
	})
}

func (s *software) inbox(id ID) []byte { return s.inboxes[int(id)*s.packetSize:][:s.packetSize] }

func (s *software) Poll(events []Event) (int, error) {
	if err := s.catchUp(); err != nil {
		return 0, err
	}
	n, err := s.Module.Poll(events)
	for _, e := range events[:n] {
		switch {
		case e.ID >= inboxCount:
			o := &s.operations[e.ID-inboxCount]
			o.data = nil
			if e.Outcome < Done {
				o.end.Outcome = e.Outcome
			}
			s.events = append(s.events, o.end)
		case e.Outcome != Done:
			return 0, s.Explain(e.Outcome)
		default:
			s.arrive(unpack(s.inbox(e.ID)[:e.Size]))
			s.emptied = append(s.emptied, e.ID)
		}
	}
	n = copy(events, s.events)
	if n < len(s.events) {
		s.events = s.events[n:]
	} else {
		s.events = s.events[:0]
	}
	return n, err
}

// catchUp posts the inboxes a poll after they were emptied, when no caller is held up by it.
func (s *software) catchUp() (failure error) {
	for len(s.emptied) > 0 {
		id := s.emptied[len(s.emptied)-1]
		err := s.Module.Receive(Pattern{}, s.inbox(id), id)
		if errors.Is(err, ErrAgain) {
			break
		}
		if err != nil {
			return err
		}
		s.emptied = s.emptied[:len(s.emptied)-1]
	}
	s.retries = slices.DeleteFunc(s.retries, func(try func() error) bool {
		err := try()
		if errors.Is(err, ErrAgain) {
			return false
		}
		failure = errors.Join(failure, err)
		return true
	})
	return failure
}

func (s *software) arrive(m message) {
	if m.kind == kindCTS {
		rank, id := m.rank, inboxCount+m.send
		data, tag := s.operations[m.send].data[:m.size], transferTag|uint64(m.receive)
		s.retries = append(s.retries, func() error { return s.Module.Send(rank, tag, data, id) })
		return
	}
	if i := slices.IndexFunc(s.posted, func(id ID) bool { return s.operations[id].pattern.Matches(m.tag) }); i >= 0 {
		id := remove(&s.posted, i)
		s.deliver(m, s.operations[id].data, id)
		return
	}
	m.data = append(s.pool.Get(len(m.data))[:0], m.data...)
	s.unexpected = append(s.unexpected, m)
}

func (s *software) Arm() bool { return len(s.events) == 0 && len(s.emptied) == 0 }
