//go:build (verbs || ucx) && cgo

package rcache_test

import (
	"errors"
	"os"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/mca/rcache"
)

const size = 64 << 10

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// pinned stands for a registration. A pipe holds a spliced page as a card does, whatever becomes of its address.
type pinned struct {
	pipe [2]int
	card *card
}

func (p *pinned) Close() {
	unix.Close(p.pipe[0])
	unix.Close(p.pipe[1])
	p.card.open--
}

// read returns the first byte of the page.
func (p *pinned) read() byte {
	var copied [2]int
	check(unix.Pipe(copied[:]))
	defer unix.Close(copied[0])
	defer unix.Close(copied[1])
	must(unix.Tee(p.pipe[0], copied[1], 1, 0))
	b := make([]byte, 1)
	must(unix.Read(copied[0], b))
	return b[0]
}

type card struct {
	rcache.Cache[int, *pinned]
	made, open, most int
	value            byte
}

func newCard(t *testing.T) *card {
	if !rcache.Available() {
		t.Skip("the kernel refuses userfaultfd, so nothing is cached")
	}
	c := &card{most: 1 << 10}
	c.Limit = 4 * size
	t.Cleanup(func() {
		c.Clear()
		if c.open != 0 {
			t.Errorf("%d registrations are left", c.open)
		}
	})
	return c
}

// send fills b, and checks that the card sees that.
func (c *card) send(t *testing.T, b []byte) {
	t.Helper()
	c.value++
	for i := 0; i < len(b); i += os.Getpagesize() {
		b[i] = c.value
	}
	e := must(c.Acquire(b, 0, func() (*pinned, error) {
		if c.open == c.most {
			return nil, errors.New("no more memory can be locked")
		}
		p, first := &pinned{card: c}, unix.Iovec{Base: &b[0]}
		first.SetLen(1)
		check(unix.Pipe(p.pipe[:]))
		must(unix.Vmsplice(p.pipe[1], []unix.Iovec{first}, 0))
		c.made, c.open = c.made+1, c.open+1
		return p, nil
	}))
	defer e.Release()
	if got := e.Registration.read(); got != c.value {
		t.Errorf("the card sees %d, and the program %d", got, c.value)
	}
}

func mapAt(address unsafe.Pointer, flags, fd int) []byte {
	return unsafe.Slice((*byte)(must(unix.MmapPtr(fd, 0, address, size, unix.PROT_READ|unix.PROT_WRITE, flags))), size)
}

const anonymous = unix.MAP_PRIVATE | unix.MAP_ANONYMOUS

func unmap(b []byte) { check(unix.MunmapPtr(unsafe.Pointer(&b[0]), size)) }

func TestEveryWayToReplacePagesEndsTheirRegistration(t *testing.T) {
	for name, replace := range map[string]func(b []byte){
		"madvise":  func(b []byte) { check(unix.Madvise(b[:os.Getpagesize()], unix.MADV_DONTNEED)) },
		"map over": func(b []byte) { mapAt(unsafe.Pointer(&b[0]), anonymous|unix.MAP_FIXED, -1) },
		"move over": func(b []byte) {
			must(unix.MremapPtr(unsafe.Pointer(&mapAt(nil, anonymous, -1)[0]), size, unsafe.Pointer(&b[0]), size, unix.MREMAP_MAYMOVE|unix.MREMAP_FIXED))
		},
		"move away": func(b []byte) {
			moved := must(unix.MremapPtr(unsafe.Pointer(&b[0]), size, nil, size, unix.MREMAP_MAYMOVE|unix.MREMAP_DONTUNMAP))
			check(unix.MunmapPtr(moved, size))
		},
		"more changes than are recorded": func(b []byte) {
			page := os.Getpagesize()
			for range 1100 {
				check(unix.Madvise(b[size-page:], unix.MADV_DONTNEED))
			}
			check(unix.Madvise(b[:page], unix.MADV_DONTNEED))
		},
	} {
		t.Run(name, func(t *testing.T) {
			c, b := newCard(t), mapAt(nil, anonymous, -1)
			defer unmap(b)
			for round := 1; round <= 3; round++ {
				c.send(t, b)
				c.send(t, b[:size/2])
				if c.made != round || c.open != 1 {
					t.Fatalf("round %d has made %d registrations, and keeps %d", round, c.made, c.open)
				}
				replace(b)
			}
		})
	}
}

func TestAMappingCanGrowAfterAPartWasCached(t *testing.T) {
	c, b := newCard(t), mapAt(nil, anonymous, -1)
	for range 3 {
		c.send(t, b[size/4:size/2])
		grown := must(unix.MremapPtr(unsafe.Pointer(&b[0]), uintptr(len(b)), nil, uintptr(2*len(b)), unix.MREMAP_MAYMOVE))
		b = unsafe.Slice((*byte)(grown), 2*len(b))
		c.Clear()
	}
	c.send(t, b[size:2*size])
	check(unix.MunmapPtr(unsafe.Pointer(&b[0]), uintptr(len(b))))
}

func TestSharedMemoryIsNotCached(t *testing.T) {
	c, fd := newCard(t), must(shm.Create("rcache", size))
	defer unix.Close(fd)
	b := mapAt(nil, unix.MAP_SHARED, fd)
	defer unmap(b)
	c.send(t, b)
	check(unix.Fallocate(fd, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, size))
	c.send(t, b)
}

// Each thread's new mapping tends to get the addresses that another is still in the middle of unmapping.
func TestAddressesThatPassBetweenThreads(t *testing.T) {
	c := newCard(t)
	var owner sync.Mutex
	var threads sync.WaitGroup
	for range 3 {
		threads.Go(func() {
			for range 150 {
				b := mapAt(nil, anonymous, -1)
				owner.Lock()
				c.send(t, b)
				owner.Unlock()
				unmap(b)
			}
		})
	}
	threads.Wait()
}

func TestCacheKeepsWithinItsLimitsAndTheCards(t *testing.T) {
	c := newCard(t)
	for i := range 12 {
		b := mapAt(nil, anonymous, -1)
		defer unmap(b)
		c.send(t, b)
		if i == 7 {
			c.most = c.open
		}
		if c.open > 4 || i == 7 && c.open != 4 {
			t.Fatalf("%d buffers leave %d registrations", i+1, c.open)
		}
	}
}

func TestGuardTellsOfWhatTheCLibraryMisses(t *testing.T) {
	newCard(t)
	var forgotten []rcache.Span
	g := rcache.NewGuard(func(s rcache.Span) { forgotten = append(forgotten, s) }, false)
	forgot := func(b rcache.Span) bool {
		return slices.ContainsFunc(forgotten, func(s rcache.Span) bool { return s.Start < b.End && b.Start < s.End })
	}
	heap := make([]byte, 16<<20)
	span := rcache.SpanOf(heap)
	if !g.Admit(heap) {
		t.Fatal("the heap may not be cached")
	}
	forgotten = nil
	if !g.Admit(heap) || forgot(span) {
		t.Error("a slice that is in use was forgotten")
	}
	debug.FreeOSMemory() // the slice is dead
	if !g.Admit(make([]byte, size<<4)) || !forgot(span) {
		t.Error("pages that the collector gave back were not forgotten")
	}
	mapped := must(unix.Mmap(-1, 0, size, unix.PROT_READ, anonymous))
	forgotten = nil
	if g.Admit(mapped) {
		t.Error("what a Go program has mapped may be cached")
	}
	shm.Unmap(mapped)
	if !forgot(rcache.SpanOf(mapped)) {
		t.Error("a mapping of the library's own was not forgotten")
	}
}
