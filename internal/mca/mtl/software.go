package mtl

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/covey-mpi/covey/internal/base/bytepool"
)

// software matches on behalf of a library that cannot peek, truncate or keep many messages.
// Short messages arrive as packets in a few standing receives. A long one is offered, and moves
// once its receive is posted, under a tag of its own. Packets must complete in order.
type software struct {
	Module
	rank       uint64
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

// A packet is made of words. The first is its sender and its kind, which says what follows.
const (
	kindEager  = iota << 32 // the tag, then the data
	kindOffer               // the tag, the size and the sender's ID
	kindAccept              // the sender's ID, the size wanted and the receiver's ID

	word        = 8
	eagerHeader = 2 * word
)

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
	tag     uint64
	size    int64
	data    []byte // of an eager message
	offered bool
	rank    int
	sender  ID
}

// MatchInSoftware wraps a module, and uses neither its Peek, Take and Cancel nor its truncation.
func MatchInSoftware(m Module, rank int) Module {
	size := int(m.Properties().MaxInject)
	s := &software{Module: m, rank: uint64(rank), packetSize: size, inboxes: make([]byte, inboxCount*size)}
	for id := range ID(inboxCount) {
		s.emptied = append(s.emptied, id)
	}
	return s
}

func (s *software) Properties() Properties {
	p := s.Module.Properties()
	p.MaxInject, p.TagBits, p.Descriptor = p.MaxInject-eagerHeader, 64, -1
	return p
}

func (s *software) operation(id ID) *operation {
	for int(id) >= len(s.operations) {
		s.operations = append(s.operations, operation{})
	}
	return &s.operations[id]
}

func (s *software) packet(rank int, kind uint64, data []byte, words ...uint64) error {
	b := order.AppendUint64(s.scratch[:0], kind|s.rank)
	for _, w := range words {
		b = order.AppendUint64(b, w)
	}
	s.scratch = append(b, data...) //nolint:gocritic // b is the same memory
	if !s.Module.Inject(rank, 0, s.scratch) {
		return ErrAgain
	}
	return nil
}

func (s *software) Inject(rank int, tag uint64, data []byte) bool {
	return s.packet(rank, kindEager, data, tag) == nil
}

func (s *software) Send(rank int, tag uint64, data []byte, id ID) error {
	if eagerHeader+len(data) > s.packetSize {
		*s.operation(id) = operation{data: data, end: Event{ID: id}}
		return s.packet(rank, kindOffer, nil, tag, uint64(len(data)), uint64(id))
	}
	err := s.packet(rank, kindEager, data, tag)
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
	if m.offered {
		s.accept(m.rank, m.sender, data[:end.Size], id)
		return
	}
	copy(data, m.data)
	s.events = append(s.events, end)
}

func (s *software) accept(rank int, sender ID, data []byte, id ID) {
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
		return s.packet(rank, kindAccept, nil, uint64(sender), uint64(len(data)), uint64(id))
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
			if o.data = nil; e.Outcome < Done {
				o.end.Outcome = e.Outcome
			}
			s.events = append(s.events, o.end)
		case e.Outcome != Done:
			return 0, s.Explain(e.Outcome)
		default:
			s.arrive(s.inbox(e.ID)[:e.Size])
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
		if err := s.Module.Receive(Pattern{}, s.inbox(id), id); errors.Is(err, ErrAgain) {
			break
		} else if err != nil {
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

func (s *software) arrive(packet []byte) {
	header, first, rest := order.Uint64(packet), order.Uint64(packet[word:]), packet[eagerHeader:]
	rank := int(uint32(header))
	m := message{tag: first, size: int64(len(rest)), data: rest}
	switch header &^ uint64(rank) {
	case kindAccept:
		data, tag := s.operations[first].data[:order.Uint64(rest)], transferTag|order.Uint64(rest[word:])
		s.retries = append(s.retries, func() error { return s.Module.Send(rank, tag, data, inboxCount+ID(first)) })
		return
	case kindOffer:
		m = message{tag: first, size: int64(order.Uint64(rest)), offered: true, rank: rank, sender: ID(order.Uint64(rest[word:]))}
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
