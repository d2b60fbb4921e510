package trace

import (
	"encoding/binary"
	"math/bits"
	"sync/atomic"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/shm"
)

const (
	ringRecords = 1 << 15
	// batch is how many records a rank writes before it wakes the collector, which otherwise sleeps.
	batch = ringRecords / 4
)

// ring is the memory between a Recorder and the Collector. Its counts of records wrap round, and
// are little-endian, for a rank that runs in an emulator.
type ring struct {
	// written needs no atomic store: it is read only once the rank has ended.
	written      uint32
	_            [124]byte
	handed, read cursor // handed follows written a batch at a time
	records      [ringRecords][RecordSize]byte
}

const ringSize = int(unsafe.Sizeof(ring{}))

func ringIn(memory []byte) *ring { return shm.At[ring](memory, 0) }

type cursor struct {
	count atomic.Uint32
	_     [124]byte
}

func (c *cursor) load() uint32   { return little(c.count.Load()) }
func (c *cursor) store(n uint32) { c.count.Store(little(n)) }

func little(n uint32) uint32 {
	if binary.NativeEndian.Uint16([]byte{0, 1}) == 1 {
		return bits.ReverseBytes32(n)
	}
	return n
}
