//go:build (verbs || ucx) && cgo

package rcache

import (
	"sync"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/goruntime"
	"github.com/covey-mpi/covey/internal/base/shm"
)

// Guard keeps a library's own cache right, where that cache relies on hooks in the C library. It tells
// the library of the pages that those miss. Any thread may use it.
//
//	Go's heap              is watched, and its addresses never pass to anything else.
//	Covey's own mappings   are freed with shm.Unmap, which tells the guard.
//	Any other memory       is the C library's in a C program. A Go program may have mapped it itself.
type Guard struct {
	forget   func(Span)
	cProgram bool

	mu      sync.Mutex       // guards the rest
	chunks  map[uintptr]bool // those of the heap that are watched, by their start
	changes changes
}

// chunkSize divides the size and the alignment of the arenas that make up Go's heap.
const chunkSize = 4 << 20

// NewGuard is given the function that drops the library's registrations of some addresses.
func NewGuard(forget func(Span), cProgram bool) *Guard {
	shm.OnUnmap(func(b []byte) { forget(SpanOf(b).pages()) })
	return &Guard{forget: forget, cProgram: cProgram, chunks: map[uintptr]bool{}}
}

// Admit precedes each use of b by the library. It reports whether the library may keep b registered
// afterwards. If not, the caller has it forget b when that use ends.
func (g *Guard) Admit(b []byte) bool {
	if len(b) == 0 {
		return true
	}
	if !goruntime.InHeap(unsafe.Pointer(&b[0])) {
		return g.cProgram
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.changes.drain(g.onChange)
	for span := SpanOf(b).widen(chunkSize); span.Start < span.End; span.Start += chunkSize {
		if g.chunks[span.Start] {
			continue
		}
		if !watch(chunkAt(span.Start)) {
			return false
		}
		g.chunks[span.Start] = true
		g.forget(chunkAt(span.Start))
	}
	return true
}

func chunkAt(start uintptr) Span { return Span{start, start + chunkSize} }

// onChange has the chunks that changed watched anew, since a mapping that replaces another is not watched.
func (g *Guard) onChange(changed Span) {
	for start := range g.chunks {
		if chunkAt(start).overlaps(changed) {
			delete(g.chunks, start)
			g.forget(chunkAt(start))
		}
	}
}
