package sm

import (
	"errors"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/mca/btl"
)

// A rank's segment holds everything that others write to it:
//
//	control | shared queue | private ring 1 | private ring 2 | ...
//
// Any peer may write to the shared queue; a ring has one writer. Both are a queue: a page with
// its positions, then cells, then a pool for the payloads that do not fit in a cell, then
// blocks (block.go). Fields have fixed widths and the host's byte order.
const (
	// magic names this layout. A peer of the other byte order reads it backwards.
	magic = 0xc07e5303

	pageSize   = 4096
	lineSize   = 64
	cellCount  = 256
	inlineSize = 32
	slotsSize  = 512 << 10

	// A cell's info is the writer's number above the payload's length.
	lengthBits = 18
	lengthMask = 1<<lengthBits - 1
	maxWriters = 1 << (32 - lengthBits)
	// ringNotice, as a length, says that the cell holds a notice (ring.go).
	ringNotice = lengthMask
)

// control starts a segment. Words that different parties write are two cache lines apart, since
// processors fetch lines in pairs.
type control struct {
	poolSize  uint32
	_         [124]byte
	asleep    atomic.Uint32 // the owner sets it; whoever clears it rings the doorbell
	_         [124]byte
	freeRings atomic.Uint64 // bit n stands for ring n+1
	starved   atomic.Uint32 // some bit of waiting is set
	_         [116]byte
	waiting   [maxWriters / 32]atomic.Uint32 // writers, by number, that sleep until there is room
	_         [pageSize - 3*128 - maxWriters/8]byte
	slots     [slotsSize]byte // for btl.Slots
}

// cell is one cache line, so a short message and the word that publishes it arrive together.
type cell struct {
	turn   uint32 // its ticket plus one; an atomic store of it publishes the cell and its payload
	info   uint32
	header btl.Header
	inline [inlineSize]byte
}

// position is a place in a queue: a count of cells and a count of pool bytes, both modulo 2^32.
type position struct{ ticket, bytes uint32 }

// origin is where a queue starts: so near to both wraps that any test passes them. It is two laps
// short, since in the first lap a turn of 0 must not be taken for a published cell.
var origin = position{1<<32 - 2*cellCount, 1<<32 - 256<<10}

// word is p in shared memory, where one compare-and-swap reserves a cell and its bytes, in the same order.
func (p position) word() uint64 { return uint64(p.bytes)<<32 | uint64(p.ticket) }

func positionIn(word *atomic.Uint64) position {
	w := word.Load()
	return position{uint32(w), uint32(w >> 32)}
}

// positions holds the ends of a queue. Invariant: head <= the reader's next <= tail, and no more than
// a lap of cells or of pool bytes lies between head and tail. A writer owns what it has taken from
// the tail until it stores the cell's turn, and the reader owns it until it stores a head past it.
type positions struct {
	tail   atomic.Uint64 // where the next packet goes; only the shared queue uses it
	_      [120]byte
	head   atomic.Uint64 // all before it is free; the reader publishes it only now and then
	chosen atomic.Uint32 // the reader's strategy
}

type queue struct {
	*positions
	cells *[cellCount]cell
	pool  []byte // its length is a power of two
}

// advance returns the position after a packet of n bytes at p. The payload is the end of the
// pool bytes that it takes, which include a gap if it would have straddled the pool's end.
func (q *queue) advance(p position, n int) position {
	if n <= inlineSize {
		return position{p.ticket + 1, p.bytes}
	}
	size, start, need := uint32(len(q.pool)), p.bytes, wholeLines(n)
	if left := size - start&(size-1); left < need {
		start += left
	}
	return position{p.ticket + 1, start + need}
}

// payload returns the n bytes of the packet that is in c and ends at next.
func (q *queue) payload(c *cell, next position, n int) []byte {
	if n <= inlineSize {
		return c.inline[:n]
	}
	start := (next.bytes - wholeLines(n)) & uint32(len(q.pool)-1)
	return q.pool[start:][:n]
}

// cell does not index the array, since Go would check it for nil by reading the first cell, which is another cache line.
func (q *queue) cell(p position) *cell {
	return (*cell)(unsafe.Add(unsafe.Pointer(q.cells), uintptr(p.ticket%cellCount)*unsafe.Sizeof(cell{})))
}

// fits reports whether the queue has room up to next.
func (q *queue) fits(next position) bool {
	head := positionIn(&q.head)
	return next.ticket-head.ticket <= cellCount && next.bytes-head.bytes <= uint32(len(q.pool))
}

func wholeLines(n int) uint32 { return uint32(n+lineSize-1) &^ (lineSize - 1) }

// segment is a mapping of one rank's shared memory.
type segment struct {
	*control
	memory []byte
}

const cellBytes = cellCount * int(unsafe.Sizeof(cell{}))

// queueOffset returns where a queue starts. The shared queue is number 0.
func queueOffset(number, poolSize int) int {
	return int(unsafe.Sizeof(control{})) + number*(pageSize+cellBytes+poolSize+blockCount*blockSize)
}

func mapSegment(fd int) (segment, error) {
	memory, err := shm.Map(fd)
	if err != nil {
		return segment{}, err
	}
	if len(memory) < queueOffset(0, 0) {
		return segment{}, errors.New("the shared memory is too short")
	}
	return segment{shm.At[control](memory, 0), memory}, nil
}

func (s segment) unmap() { _ = unix.Munmap(s.memory) } // it fails only for a range that was never mapped

func (s segment) queue(number int) queue {
	start := queueOffset(number, int(s.poolSize))
	return queue{
		positions: shm.At[positions](s.memory, start),
		cells:     shm.At[[cellCount]cell](s.memory, start+pageSize),
		pool:      s.memory[start+pageSize+cellBytes:][:s.poolSize],
	}
}
