package osc

import (
	"iter"
	"slices"
	"sort"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/mca/accelerator"
)

// Regions is the memory that a rank exposes, by offset in its window. It needs the engine's lock.
type Regions struct {
	// chunks holds the regions in the order of their starts, from 1 to maxChunk in each, so that a
	// change moves only a few of them.
	chunks [][]region
	empty  map[int64]int // counts the regions of no size, which may lie anywhere, by start
	gpus   bool          // some region has been a GPU's
}

const maxChunk = 256

type region struct {
	start  int64
	memory []byte
	device *accelerator.Device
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

// Attach exposes memory from an offset on. Unless device is nil, the memory is that GPU's, and the
// processor must not touch it.
func (r *Regions) Attach(start int64, memory []byte, device *accelerator.Device) error {
	if len(memory) == 0 {
		if r.empty == nil {
			r.empty = map[int64]int{}
		}
		r.empty[start]++
		return nil
	}
	fresh := region{start, memory, device}
	r.gpus = r.gpus || device != nil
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

// OnHost reports whether no region has ever been in a GPU's memory.
func (r *Regions) OnHost() bool { return !r.gpus }

// First returns the lowest region, which there must be. It is the whole of a window that is not dynamic.
func (r *Regions) First() []byte { return r.chunks[0][0].memory }

// Pieces yields the memory of size bytes from an offset and its device, a region at a time, up to the
// first byte that is not exposed.
func (r *Regions) Pieces(offset, size int64) iter.Seq2[[]byte, *accelerator.Device] {
	return func(yield func([]byte, *accelerator.Device) bool) {
		for size > 0 {
			piece, device := r.from(offset)
			piece = piece[:min(size, int64(len(piece)))]
			if len(piece) == 0 || !yield(piece, device) {
				return
			}
			offset, size = offset+int64(len(piece)), size-int64(len(piece))
		}
	}
}

// from returns the memory from an offset to the end of its region, or nil if it is not exposed.
func (r *Regions) from(offset int64) ([]byte, *accelerator.Device) {
	if c, i, found := r.after(offset); found && r.chunks[c][i].start <= offset {
		holder := &r.chunks[c][i]
		return holder.memory[offset-holder.start:], holder.device
	}
	return nil, nil
}
