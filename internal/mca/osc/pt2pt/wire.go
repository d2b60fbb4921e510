package pt2pt

import (
	"encoding/binary"
	"iter"

	"github.com/covey-mpi/covey/internal/base/fpenv"
	"github.com/covey-mpi/covey/internal/mca/osc"
)

// A target answers operations in the order of their arrival, except for those that ask for a lock.
const (
	tagOperation = osc.TagComponent + iota
	tagAnswer
	tagGrant
)

// kind is what an operation asks for.
type kind uint8

const (
	kindUpdate kind = iota // an access that has no answer
	kindFetch              // an access whose answer is the old data, or empty if it is refused
	kindCheck              // an access that only finds out whether it would be refused
	kindFlush              // its answer has one byte if an unanswered access has been refused, else none
	kindUnlock             // it is also a flush
	kindKey                // its answer is a key
	kindFence              // the marker of fence.go; it has no answer
	kindLockShared
	kindLockExclusive
	kindPart   // its answer is the target's osc.Part
	kindPermit // its answer is one byte, 1 if the origin may use the network's atomics
	kindRecall // from a target to an origin: it may no longer
	kindReturn // the reply to that: the origin's last atomic has ended
)

// An operation is a header, vectors and the origin's data. The first two are little-endian, and keep
// the data aligned.
const (
	headerSize = 32
	vectorSize = 32
	maxVectors = 512
	maxData    = 32 << 10
	// An operation never splits an element, so it can exceed maxVectors by one for each byte of one.
	maxOperation = headerSize + (maxVectors+osc.MaxElement)*vectorSize + maxData
)

var wire = binary.LittleEndian

type header struct {
	kind      kind
	op        osc.Op
	element   uint32 // its code, for a predefined operation
	vectors   int
	size      int        // bytes of the target's data
	total     int        // bytes of the whole operation
	rounding  fpenv.Mode // the origin's, as when it computes in shared memory itself
	connected bool       // the origin reaches the target through a btl
}

func (h header) put(b []byte) {
	clear(b[:headerSize])
	b[0], b[1] = byte(h.kind), byte(h.op)
	if h.connected {
		b[2] = 1
	}
	wire.PutUint32(b[4:], h.element)
	wire.PutUint32(b[8:], uint32(h.vectors))
	wire.PutUint32(b[12:], uint32(h.size))
	wire.PutUint64(b[16:], uint64(h.rounding))
	wire.PutUint32(b[24:], uint32(h.total))
}

func headerIn(b []byte) header {
	return header{
		kind: kind(b[0]), op: osc.Op(b[1]), connected: b[2] != 0, element: wire.Uint32(b[4:]), vectors: int(wire.Uint32(b[8:])),
		size: int(wire.Uint32(b[12:])), rounding: fpenv.Mode(wire.Uint64(b[16:])), total: int(wire.Uint32(b[24:])),
	}
}

func (h header) accumulates() bool { return h.kind <= kindFetch && h.op.Atomic() }

// length returns the bytes of the header and the vectors.
func (h header) length() int { return headerSize + h.vectors*vectorSize }

const partSize = 16

func appendPart(b []byte, p osc.Part) []byte {
	return wire.AppendUint64(wire.AppendUint64(b, uint64(p.Size)), uint64(p.Unit))
}

func partIn(b []byte) osc.Part {
	return osc.Part{Size: int64(wire.Uint64(b)), Unit: int64(wire.Uint64(b[8:]))}
}

// vector is count blocks of size bytes of a window, stride bytes apart.
type vector struct{ offset, size, count, stride int64 }

func (s vector) put(b []byte) {
	for i, field := range [...]int64{s.offset, s.size, s.count, s.stride} {
		wire.PutUint64(b[8*i:], uint64(field))
	}
}

func vectorIn(b []byte) vector {
	return vector{int64(wire.Uint64(b)), int64(wire.Uint64(b[8:])), int64(wire.Uint64(b[16:])), int64(wire.Uint64(b[24:]))}
}

// extend adds a block to a list of vectors.
func extend(vectors []vector, offset, size int64) []vector {
	if len(vectors) > 0 {
		switch last := &vectors[len(vectors)-1]; {
		case last.count == 1 && last.offset+last.size == offset:
			last.size += size
			return vectors
		case last.count == 1 && last.size == size:
			last.count, last.stride = 2, offset-last.offset
			return vectors
		case last.size == size && last.offset+last.count*last.stride == offset:
			last.count++
			return vectors
		}
	}
	return append(vectors, vector{offset, size, 1, 0})
}

// blocks yields the offset and the size of each block of some encoded vectors.
func blocks(vectors []byte) iter.Seq2[int64, int64] {
	return func(yield func(offset, size int64) bool) {
		for b := vectors; len(b) > 0; b = b[vectorSize:] {
			s := vectorIn(b)
			for i := range s.count {
				if !yield(s.offset+i*s.stride, s.size) {
					return
				}
			}
		}
	}
}
