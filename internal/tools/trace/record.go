// Package trace carries what ranks do to mpirun, for its --trace and --report. A rank's Recorder
// writes to a ring in memory that it shares with its host's Collector, so a rank that is killed
// loses nothing. The Collector sums the records up, and passes on those of the timeline.
//
// The package is part of the base and imports only the base.
package trace

import (
	"encoding/binary"
	"slices"
)

// Kind says what a Record is, and what its fields mean.
type Kind uint8

// Times are nanoseconds on the host's Clock.
const (
	Call       Kind = iota // Name ran from A to B; C is how many calls that stands for
	Unfinished             // Name began at A, and the rank ended at B
	Sent                   // a Message, by the transport Name
	Received               // a Message
	Fetched                // a Message that the rank read from its peer's memory, by Name
	Stall                  // the rank waited for room in its ring from A to B
	Gap                    // C calls between A and B are missing from the timeline

	// These go no further than the collector.
	enter // Name began at A; B is the index of the name that holds its callsite.Place as JSON, or 0
	leave // the thread's call ended at A
	text  // A, B and C are the next bytes of Name
	peer  // the next peer is rank B of job A; the first is the rank itself

	// Cancelled says that the send with a Message's Order was withdrawn. It goes into the Summary.
	Cancelled
)

// Class is what a message is part of.
type Class uint8

// The classes.
const (
	PointToPoint Class = iota
	Collective
	OneSided
	Classes // how many there are
)

// NoThread is the Thread of what happens between the program's calls.
const NoThread = -1

// Record is one thing that a rank did.
//
// Its narrow fields, and those of a Message, are not in the order of their encoding. If they were,
// the compiler would fetch them with one load, which has to wait for the stores just before it.
type Record struct {
	Thread  int32
	Name    uint16 // an index into the rank's names
	Class   Class
	Kind    Kind
	A, B, C int64
}

// RecordSize is the bytes of an encoded Record.
const RecordSize = 32

func (r *Record) put(b *[RecordSize]byte) {
	binary.LittleEndian.PutUint64(b[0:], uint64(r.Kind)|uint64(r.Class)<<8|uint64(r.Name)<<16|uint64(r.Thread)<<32)
	binary.LittleEndian.PutUint64(b[8:], uint64(r.A))
	binary.LittleEndian.PutUint64(b[16:], uint64(r.B))
	binary.LittleEndian.PutUint64(b[24:], uint64(r.C))
}

// Append adds the encoded record to b.
func (r *Record) Append(b []byte) []byte {
	b = slices.Grow(b, RecordSize)[:len(b)+RecordSize]
	r.put((*[RecordSize]byte)(b[len(b)-RecordSize:]))
	return b
}

// Decode sets r to the record at the start of b.
func (r *Record) Decode(b []byte) {
	head := binary.LittleEndian.Uint64(b[:RecordSize])
	r.Kind, r.Class, r.Name, r.Thread = Kind(head), Class(head>>8), uint16(head>>16), int32(head>>32)
	r.A = int64(binary.LittleEndian.Uint64(b[8:]))
	r.B = int64(binary.LittleEndian.Uint64(b[16:]))
	r.C = int64(binary.LittleEndian.Uint64(b[24:]))
}

// Message is what a record holds of one.
type Message struct {
	Peer    uint32 // an index into the rank's peers
	Context uint32 // the receiver's
	Order   uint32 // counts sends and receives as they are posted
	Tag     int32
	Bytes   int64
}

// SetMessage fills in A, B and C.
func (r *Record) SetMessage(m *Message) {
	r.A, r.B, r.C = int64(m.Order)<<32|int64(m.Peer), int64(m.Tag)<<32|int64(m.Context), m.Bytes
}

// Message undoes SetMessage.
func (r *Record) Message() Message {
	return Message{Peer: uint32(r.A), Order: uint32(r.A >> 32), Context: uint32(r.B), Tag: int32(r.B >> 32), Bytes: r.C}
}
