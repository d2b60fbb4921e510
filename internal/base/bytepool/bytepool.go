// Package bytepool recycles byte slices, so that a steady flow of messages allocates nothing, and gives
// their memory back to the system when the flow stops. It imports only errs and shm.
package bytepool

import (
	"math"
	"math/bits"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/shm"
)

const (
	minShift = 6  // the smallest slice holds 64 bytes
	maxShift = 22 // a slice of up to 4 MiB has a power of two as its capacity; a larger one is long
	maxKept  = 4 << 20
)

// Pool keeps free slices. Up to maxKept bytes of them stay for good, and the rest go to a surplus that
// a timer empties. The zero value is ready. It is not safe for concurrent use: unlike sync.Pool, it
// relies on its owner's lock and survives a collection.
type Pool struct {
	kept    stacks
	surplus *surplus // nil until it is needed
}

// stacks holds free slices by capacity, in powers of two.
type stacks struct {
	free  [maxShift + 1][][]byte
	bytes int
}

func shiftOf(n int) int { return max(bits.Len(uint(n-1)), minShift) }

// pop returns nil if there is no slice of that capacity.
func (s *stacks) pop(shift int) []byte {
	free := s.free[shift]
	if len(free) == 0 {
		return nil
	}
	last := len(free) - 1
	b := free[last]
	free[last] = nil
	s.free[shift] = free[:last]
	s.bytes -= cap(b)
	return b
}

func (s *stacks) push(b []byte) {
	shift := shiftOf(cap(b))
	s.free[shift] = append(s.free[shift], b)
	s.bytes += cap(b)
}

// Get returns n bytes of unspecified content. They come from Go's heap, so a lack of memory ends the process.
func (p *Pool) Get(n int) []byte {
	if n == 0 {
		return nil
	}
	if n > 1<<maxShift {
		return p.needSurplus().getLong(n)
	}
	shift := shiftOf(n)
	b := p.kept.pop(shift)
	if b == nil && p.surplus != nil {
		b = p.surplus.pop(shift)
	}
	if b == nil {
		return make([]byte, n, 1<<shift)
	}
	return b[:n]
}

// TryGet is Get for a size that the program chooses. It maps a long slice outside Go's heap, and returns
// an error of class NoMem if the system refuses. The collector never frees such a slice, so Put must follow.
func (p *Pool) TryGet(n int) ([]byte, error) {
	if n <= 1<<maxShift {
		return p.Get(n), nil
	}
	return p.needSurplus().getMapped(n)
}

// Put takes back a slice that came from Get or TryGet.
func (p *Pool) Put(b []byte) {
	switch {
	case cap(b) == 0:
	case cap(b) <= maxKept-p.kept.bytes:
		p.kept.push(b)
	default:
		p.needSurplus().put(b[:cap(b)])
	}
}

func (p *Pool) needSurplus() *surplus {
	if p.surplus == nil {
		p.surplus = &surplus{mapped: map[*byte]bool{}}
	}
	return p.surplus
}

// Make is for scratch memory that has no moment at which to be put back, and so is left to the collector. Go ends
// the process if its heap cannot grow, so Make first asks the system for as much, and fails as TryGet does.
func Make(n int64) ([]byte, error) {
	const slack = 128 << 20 // Go's heap grows by aligned arenas of 64 MiB
	if n > 1<<maxShift {
		trial, err := shm.MapPrivate(int(min(n, math.MaxInt-slack)) + slack)
		if err != nil {
			return nil, errRefused(n, err)
		}
		shm.Unmap(trial)
	}
	return make([]byte, n), nil
}

func errRefused(n int64, cause error) error {
	return errs.New(errs.NoMem, "the call needs %d bytes of scratch memory, which the system refuses: %v", n, cause)
}
