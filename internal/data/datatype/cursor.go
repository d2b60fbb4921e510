package datatype

import (
	"sort"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/simd"
)

// cursor copies between a packed stream and the memory that runs describe. It can start at any
// byte, so a position in the stream is all the state that a long transfer keeps.
type cursor struct {
	base      unsafe.Pointer
	packed    unsafe.Pointer
	at, limit int64 // the bytes of packed that are done, and all of them
	packing   bool
}

// walk copies runs, which start at an offset from base, after skipping some packed bytes.
func (c *cursor) walk(runs []run, offset, skip int64) {
	if skip > 0 {
		first := sort.Search(len(runs), func(i int) bool { return runs[i].start > skip }) - 1
		c.run(&runs[first], offset, skip-runs[first].start)
		runs = runs[first+1:]
	}
	for i := 0; i < len(runs) && c.at < c.limit; i++ {
		r := &runs[i]
		if !r.even() || r.count > 2 || r.count*r.size > c.limit-c.at {
			c.run(r, offset, 0)
			continue
		}
		// An irregular type is mostly runs of one or two blocks, so these skip the general path.
		c.block(offset+r.offset, r.size)
		if r.count == 2 {
			c.block(offset+r.offset+r.stride, r.size)
		}
	}
}

// run copies as much of r as there is room for: the rest of a repetition that skip ends in, then whole
// repetitions, and then the start of one more.
func (c *cursor) run(r *run, offset, skip int64) {
	var i int64
	offset += r.offset
	if skip > 0 {
		i, skip = skip/r.size, skip%r.size
		if skip > 0 {
			c.repetition(r, offset+r.place(i), skip)
			i++
		}
	}
	whole := r.count - i
	if left := c.limit - c.at; whole*r.size > left {
		whole = left / r.size
	}
	if r.places != nil {
		c.listed(offset, r.places[i:i+whole], r.size)
	} else {
		c.repetitions(r, offset+i*r.stride, whole)
	}
	i += whole
	if i < r.count && c.at < c.limit {
		c.repetition(r, offset+r.place(i), 0)
	}
}

// repetition copies as much of one repetition as there is room for, after skipping some of it.
func (c *cursor) repetition(r *run, offset, skip int64) {
	switch {
	case r.body != nil:
		c.walk(r.body, offset, skip)
	case r.table != nil:
		c.table(r.table, offset, skip)
	default:
		c.block(offset+skip, min(r.size-skip, c.limit-c.at))
	}
}

// table is walk for the rows of a table.
func (c *cursor) table(t *table, offset, skip int64) {
	var r run
	for i, skip := t.find(skip); i+1 < len(t.rows) && c.at < c.limit; i, skip = i+1, 0 {
		if skip == 0 {
			i += c.wholeRows(t, t.rows[i:], offset+t.instance.offset)
		}
		if i+1 < len(t.rows) {
			t.expand(&r, i)
			c.run(&r, offset, skip)
		}
	}
}

// wholeRows copies some of a table's rows for as long as they fit, and returns how many did.
func (c *cursor) wholeRows(t *table, rows []row, offset int64) int {
	r := &t.instance
	solid := r.solid()
	for i, next := range rows[1:] {
		at, count := offset+rows[i].offset, next.first-rows[i].first
		switch {
		case count*t.size > c.limit-c.at:
			return i
		case t.dense || solid && count == 1:
			c.block(at, count*t.size)
		case solid && count == 2:
			c.block(at, r.size)
			c.block(at+r.stride, r.size)
		default:
			c.repetitions(r, at, count*r.count)
		}
	}
	return len(rows) - 1
}

// A small body that repeats, such as a struct in an array, is copied a field at a time, so that
// the work of finding a field is shared by a tile of repetitions. A tile stays in the L1 cache.
const (
	smallBody = 128
	tile      = 64
)

// repetitions copies count whole repetitions of r, the first of them at an offset.
func (c *cursor) repetitions(r *run, offset, count int64) {
	switch {
	case count == 0:
	case r.flat():
		c.blocks(offset, c.at, r.size, spacing{count, r.stride, r.size})
		c.at += count * r.size
	case count >= 4 && r.size <= smallBody:
		for ; count > 0; count, offset = count-tile, offset+tile*r.stride {
			s := spacing{min(count, tile), r.stride, r.size}
			c.fields(r.body, offset, c.at, s)
			c.at += s.count * r.size
		}
	default:
		for i := range count {
			if r.table != nil {
				c.table(r.table, offset+i*r.stride, 0)
			} else {
				c.walk(r.body, offset+i*r.stride, 0)
			}
		}
	}
}

// spacing is how often something repeats, and how far apart in memory and in the stream.
type spacing struct{ count, memory, packed int64 }

// fields copies each block of runs in all its repetitions. The first is at position at in the stream.
func (c *cursor) fields(runs []run, offset, at int64, s spacing) {
	for i := range runs {
		r := &runs[i]
		for j := range r.count {
			if offset, at := offset+r.offset+r.place(j), at+r.start+j*r.size; r.body == nil {
				c.blocks(offset, at, r.size, s)
			} else {
				c.fields(r.body, offset, at, s)
			}
		}
	}
}

// block copies the next size bytes of the stream.
func (c *cursor) block(offset, size int64) {
	dst, src := unsafe.Add(c.base, offset), unsafe.Add(c.packed, c.at)
	c.at += size
	if c.packing {
		dst, src = src, dst
	}
	switch size {
	case 4:
		*(*[4]byte)(dst) = *(*[4]byte)(src)
	case 8:
		*(*[8]byte)(dst) = *(*[8]byte)(src)
	default:
		copy(unsafe.Slice((*byte)(dst), size), unsafe.Slice((*byte)(src), size))
	}
}

// blocks copies repetitions of a block. The first is at position at in the stream.
func (c *cursor) blocks(offset, at, size int64, s spacing) {
	memory, packed := unsafe.Add(c.base, offset), unsafe.Add(c.packed, at)
	if !c.packing {
		copyBlocks(memory, packed, int(s.count), int(size), int(s.memory), int(s.packed))
		return
	}
	var done int64
	if s.packed == size && size <= 8 {
		done = int64(simd.Gather(packed, memory, int(s.count), int(size), int(s.memory)))
	}
	if done < s.count {
		copyBlocks(unsafe.Add(packed, done*size), unsafe.Add(memory, done*s.memory), int(s.count-done), int(size), int(s.packed), int(s.memory))
	}
}

// listed copies the blocks at some places from an offset.
func (c *cursor) listed(offset int64, places []uint32, size int64) {
	switch size {
	case 4:
		copyListed[[4]byte](c, offset, places)
	case 8:
		copyListed[[8]byte](c, offset, places)
	default:
		for _, place := range places {
			c.block(offset+int64(place), size)
		}
	}
}

func copyListed[B any](c *cursor, offset int64, places []uint32) {
	if len(places) == 0 {
		return
	}
	base, packed := c.base, unsafe.Slice((*B)(unsafe.Add(c.packed, c.at)), len(places))
	c.at += int64(len(places)) * int64(unsafe.Sizeof(packed[0]))
	if c.packing {
		for i, place := range places {
			packed[i] = *(*B)(unsafe.Add(base, offset+int64(place)))
		}
		return
	}
	for i, place := range places {
		*(*B)(unsafe.Add(base, offset+int64(place))) = packed[i]
	}
}
