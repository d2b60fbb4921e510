package bytepool

import (
	"math"
	"os"
	"slices"
	"sync"
	"time"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/shm"
)

const (
	period     = time.Second
	maxStacked = 64 << 20 // bytes in a generation's stacks; the collector takes the rest
	longUnit   = 2 << 20  // a long slice is a whole number of huge pages
)

// surplus holds free slices until they have gone unused for one to two periods. Its timer runs only
// while it holds some, so an idle rank wakes twice.
type surplus struct {
	mu          sync.Mutex // guards the rest; the timer does not have the lock of the pool's owner
	recent, old generation // what was put since the timer last fired, and before that
	ticking     bool
	mapped      map[*byte]bool // the slices, free or not, that lie outside Go's heap
}

type generation struct {
	stacks
	long []longSlice
}

type longSlice struct {
	bytes  []byte
	mapped bool
}

func (s *surplus) pop(shift int) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	if b := s.recent.pop(shift); b != nil {
		return b
	}
	return s.old.pop(shift)
}

func (s *surplus) put(b []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case len(b) > 1<<maxShift:
		s.recent.long = append(s.recent.long, longSlice{b, s.mapped[&b[0]]})
	case len(b) <= maxStacked-s.recent.bytes:
		s.recent.push(b)
	}
	if !s.ticking {
		s.ticking = true
		time.AfterFunc(period, s.tick)
	}
}

func (s *surplus) getLong(n int) []byte {
	if b := s.reuse(n, false); b != nil {
		return b
	}
	return make([]byte, n, capacityOf(n))
}

func (s *surplus) getMapped(n int) ([]byte, error) {
	if b := s.reuse(n, true); b != nil {
		return b, nil
	}
	b, err := shm.MapPrivate(capacityOf(n))
	if err != nil && s.releaseBelow(math.MaxInt) {
		return s.getMapped(n)
	}
	if err != nil {
		return nil, errRefused(int64(n), err)
	}
	shm.PreferHugePages(b)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.mapped[&b[0]] = true
	return b[:n], nil
}

func capacityOf(n int) int { return max(n, (n+longUnit-1)&^(longUnit-1)) } // the sum may overflow

// reuse returns n bytes of a free long slice. It passes over a much longer one, which would otherwise
// never go back. If none fits it releases the shorter ones, so that growing sizes do not pile up.
func (s *surplus) reuse(n int, mapped bool) []byte {
	if b := s.take(n, mapped); b != nil {
		return b[:n]
	}
	s.releaseBelow(n)
	return nil
}

func (s *surplus) take(n int, mapped bool) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, g := range [...]*generation{&s.recent, &s.old} {
		for i, l := range slices.Backward(g.long) {
			if l.mapped == mapped && len(l.bytes) >= n && len(l.bytes)/4 <= n {
				g.long = slices.Delete(g.long, i, i+1)
				return l.bytes
			}
		}
	}
	return nil
}

// releaseBelow releases the free long slices of under n bytes, and reports whether there were any.
func (s *surplus) releaseBelow(n int) bool {
	var short []longSlice
	s.mu.Lock()
	for _, g := range [...]*generation{&s.recent, &s.old} {
		g.long = slices.DeleteFunc(g.long, func(l longSlice) bool {
			if len(l.bytes) < n {
				short = append(short, l)
			}
			return len(l.bytes) < n
		})
	}
	s.mu.Unlock()
	s.release(short)
	return short != nil
}

// tick releases the old generation, without holding up the pool's owner meanwhile.
func (s *surplus) tick() {
	s.mu.Lock()
	expired := s.old
	s.old, s.recent = s.recent, generation{}
	s.ticking = s.old.bytes > 0 || len(s.old.long) > 0
	if s.ticking {
		time.AfterFunc(period, s.tick)
	}
	s.mu.Unlock()
	s.release(expired.long)
	for _, stack := range expired.free {
		for _, b := range stack {
			discard(b)
		}
	}
}

func (s *surplus) release(list []longSlice) {
	for _, l := range list {
		if !l.mapped {
			discard(l.bytes)
			continue
		}
		s.mu.Lock()
		delete(s.mapped, &l.bytes[0])
		s.mu.Unlock()
		shm.Unmap(l.bytes)
	}
}

// discard gives the system the whole pages of a slice of Go's heap. An idle rank may not collect for minutes.
func discard(b []byte) {
	page := os.Getpagesize()
	skip := int(-uintptr(unsafe.Pointer(&b[0])) & uintptr(page-1))
	if size := (len(b) - skip) &^ (page - 1); size > 0 {
		shm.Discard(b[skip : skip+size])
	}
}
