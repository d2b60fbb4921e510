package osc

import (
	"iter"
	"slices"
	"sort"

	"github.com/covey-mpi/covey/internal/base/errs"
)

// Regions is the memory that a rank exposes, by offset in its window. It needs the engine's lock.
type Regions struct {
	list  []region // by start
	empty []int64  // the starts of regions of no size, which may lie anywhere
}

type region struct {
	start  int64
	memory []byte
}

func (r region) end() int64 { return r.start + int64(len(r.memory)) }

// after returns the index of the first region that ends past an offset.
func (r *Regions) after(offset int64) int {
	return sort.Search(len(r.list), func(i int) bool { return r.list[i].end() > offset })
}

// Attach exposes memory from an offset on.
func (r *Regions) Attach(start int64, memory []byte) error {
	fresh, i := region{start, memory}, r.after(start)
	switch {
	case len(memory) == 0:
		r.empty = append(r.empty, start)
	case i < len(r.list) && r.list[i].start < fresh.end():
		return errs.New(errs.RMAAttach, "the %d bytes at %#x overlap those attached at %#x", len(memory), start, r.list[i].start)
	default:
		r.list = slices.Insert(r.list, i, fresh)
	}
	return nil
}

// Detach undoes an Attach.
func (r *Regions) Detach(start int64) error {
	if i := slices.Index(r.empty, start); i >= 0 {
		r.empty = slices.Delete(r.empty, i, i+1)
		return nil
	}
	i := r.after(start)
	if i == len(r.list) || r.list[i].start != start {
		return errs.New(errs.Base, "no memory is attached at %#x", start)
	}
	r.list = slices.Delete(r.list, i, i+1)
	return nil
}

// First returns the lowest region, which there must be. It is the whole of a window that is not dynamic.
func (r *Regions) First() []byte { return r.list[0].memory }

// Pieces yields the memory of size bytes from an offset, a region at a time, up to the first byte that is not exposed.
func (r *Regions) Pieces(offset, size int64) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for _, next := range r.list[r.after(offset):] {
			if size == 0 || next.start > offset {
				return
			}
			piece := next.memory[offset-next.start:][:min(size, next.end()-offset)]
			if !yield(piece) {
				return
			}
			offset, size = next.end(), size-int64(len(piece))
		}
	}
}
