package ulfm

import (
	"encoding/binary"

	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

type kind uint8

const (
	contribution kind = iota
	decision
	revocation
	inquiry // it does nothing, unless it is refused
	refusal // the answer to any of the above from a rank that has no such communicator
)

// message is a list of numbers, each a varint, cut into notices. A notice starts with its topic, and a
// byte that is 1 if more follow.
type message struct {
	kind     kind
	from, to member
	spans    bool
	number   uint64 // of the agreement
	value    Value

	sender pmi.Proc // it is not sent
}

// member is a rank and the context under which it knows the communicator.
type member struct {
	rank    uint32
	context pml.Context
}

const noticePrefix = 2

func (s *State) send(to int, k kind, number uint64, value *Value) {
	c := s.comm
	m := message{kind: k, from: member{uint32(c.Rank), c.Context}, to: member{uint32(to), c.ContextOf(to)}, spans: c.Spans, number: number}
	if value != nil {
		m.value = *value
	}
	s.rank.send(c, to, &m)
}

func (r *Rank) refuse(m *message) {
	if m.kind != refusal {
		r.send(&pml.Comm{Peers: group.Range(m.sender, 1), Spans: m.spans}, 0, &message{kind: refusal, from: m.to, to: m.from, spans: m.spans})
	}
}

func (r *Rank) send(c *pml.Comm, to int, m *message) {
	r.encoded = m.append(r.encoded[:0])
	for rest := r.encoded; len(rest) > 0; {
		n := min(len(rest), pml.MaxNotice-noticePrefix)
		r.piece = append(append(r.piece[:0], pml.TopicFaults, byte(bit(n < len(rest)))), rest[:n]...)
		r.Notify(c, to, r.piece)
		rest = rest[n:]
	}
}

// Hear takes a notice whose topic is pml.TopicFaults.
func (r *Rank) Hear(from pmi.Proc, notice []byte) {
	data, more := notice[noticePrefix:], notice[1] != 0
	if more || len(r.partial) > 0 {
		if r.partial == nil {
			r.partial = map[pmi.Proc][]byte{}
		}
		r.partial[from] = append(r.partial[from], data...)
		if more {
			return
		}
		data = r.partial[from]
		delete(r.partial, from)
	}
	m := message{sender: from}
	m.read(&reader{data})
	r.take(&m)
}

func bit(b bool) uint32 {
	if b {
		return 1
	}
	return 0
}

func appendAll(b []byte, numbers ...uint32) []byte {
	for _, n := range numbers {
		b = binary.AppendUvarint(b, uint64(n))
	}
	return b
}

// append inverts the flags, which mostly makes them short. A usual agreement then fits one cell of btl sm.
func (m *message) append(b []byte) []byte {
	v := &m.value
	b = binary.AppendUvarint(b, m.number)
	b = appendAll(b, uint32(m.kind), m.from.rank, uint32(m.from.context), m.to.rank, uint32(m.to.context), bit(m.spans),
		^v.Flags[0], ^v.Flags[1], bit(v.Absent))
	for _, set := range [...]rankSet{v.Acked, v.Lost} {
		b = appendAll(appendAll(b, uint32(len(set))), set...)
	}
	for _, x := range v.Members {
		b = appendAll(b, x.Rank, uint32(x.Key), uint32(x.Contexts[0]), uint32(x.Contexts[1]))
	}
	return b
}

// reader reads what append has written.
type reader struct{ rest []byte }

func (r *reader) long() uint64 {
	n, size := binary.Uvarint(r.rest)
	r.rest = r.rest[size:]
	return n
}

func (r *reader) next() uint32         { return uint32(r.long()) }
func (r *reader) context() pml.Context { return pml.Context(r.long()) }

func (r *reader) set() (s rankSet) {
	for range r.next() {
		s = append(s, r.next())
	}
	return s
}

func (m *message) read(r *reader) {
	v := &m.value
	m.number, m.kind = r.long(), kind(r.next())
	m.from, m.to, m.spans = member{r.next(), r.context()}, member{r.next(), r.context()}, r.next() != 0
	v.Flags, v.Absent = [2]uint32{^r.next(), ^r.next()}, r.next() != 0
	v.Acked, v.Lost = r.set(), r.set()
	for len(r.rest) > 0 {
		v.Members = append(v.Members, Member{r.next(), int32(r.next()), [2]pml.Context{r.context(), r.context()}})
	}
}
