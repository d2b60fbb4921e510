package osc

import (
	"iter"
	"slices"
	"sort"

	"github.com/covey-mpi/covey/internal/base/errs"
)

// Regions is the memory that a rank exposes, by offset in its window. It needs the engine's lock.
type Regions struct {
	// chunks holds the regions in the order of their starts, from 1 to maxChunk in each, so that a
	// change moves only a few of them.
	chunks [][]region
	empty  map[int64]int // counts the regions of no size, which may lie anywhere, by start
}

const maxChunk = 256

type region struct {
	start  int64
	memory []byte
}

func (r region) end() int64 { return r.start + int64(len(r.memory)) }

// after returns the place of the first region that ends past an offset, or else the end of the last chunk.
func (r *Regions) after(offset int64) (c, i int, found bool) {
	if len(r.chunks) == 0 {
		return 0, 0, false
	}
	c = sort.Search(len(r.chunks)-1, func(c int) bool { return r.chunks[c][len(r.chunks[c])-1].end() > offset })
	chunk := r.chunks[c]
	i = sort.Search(len(chunk), func(i int) bool { return chunk[i].end() > offset })
	return c, i, i < len(chunk)
}

// Attach exposes memory from an offset on.
func (r *Regions) Attach(start int64, memory []byte) error {
	if len(memory) == 0 {
		if r.empty == nil {
			r.empty = map[int64]int{}
		}
		r.empty[start]++
		return nil
	}
	fresh := region{start, memory}
	if len(r.chunks) == 0 {
		r.chunks = append(r.chunks, []region{fresh})
		return nil
	}
	c, i, found := r.after(start)
	chunk := r.chunks[c]
	if found && chunk[i].start < fresh.end() {
		return errs.New(errs.RMAAttach, "the %d bytes at %#x overlap those attached at %#x", len(memory), start, chunk[i].start)
	}
	chunk = slices.Insert(chunk, i, fresh)
	r.chunks[c] = chunk
	if len(chunk) > maxChunk {
		r.chunks = slices.Replace(r.chunks, c, c+1, slices.Clone(chunk[:maxChunk/2]), slices.Clone(chunk[maxChunk/2:]))
	}
	return nil
}

// Detach undoes an Attach.
func (r *Regions) Detach(start int64) error {
	switch n := r.empty[start]; {
	case n > 1:
		r.empty[start]--
	case n == 1:
		delete(r.empty, start)
	case !r.remove(start):
		return errs.New(errs.Base, "no memory is attached at %#x", start)
	}
	return nil
}

func (r *Regions) remove(start int64) bool {
	c, i, found := r.after(start)
	if !found || r.chunks[c][i].start != start {
		return false
	}
	r.chunks[c] = slices.Delete(r.chunks[c], i, i+1)
	if len(r.chunks[c]) == 0 {
		r.chunks = slices.Delete(r.chunks, c, c+1)
	}
	return true
}

// First returns the lowest region, which there must be. It is the whole of a window that is not dynamic.
func (r *Regions) First() []byte { return r.chunks[0][0].memory }

// Pieces yields the memory of size bytes from an offset, a region at a time, up to the first byte that is not exposed.
func (r *Regions) Pieces(offset, size int64) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for size > 0 {
			piece := r.from(offset)
			piece = piece[:min(size, int64(len(piece)))]
			if len(piece) == 0 || !yield(piece) {
				return
			}
			offset, size = offset+int64(len(piece)), size-int64(len(piece))
		}
	}
}

// from returns the memory from an offset to the end of its region, or nil if it is not exposed.
func (r *Regions) from(offset int64) []byte {
	if c, i, found := r.after(offset); found && r.chunks[c][i].start <= offset {
		return r.chunks[c][i].memory[offset-r.chunks[c][i].start:]
	}
	return nil
}
