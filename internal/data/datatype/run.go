package datatype

import "sort"

// run is the compiled form of a layout: count repetitions, stride bytes apart, of either size
// bytes of memory, a body of further runs, or a table. Bodies are shared, so a type takes memory in
// proportion to its description and not to its counts. For example, a vector of 100 blocks of 3
// doubles, 5 doubles apart, is one run{count: 100, stride: 40, size: 24}.
//
// A list of runs is in the order of packing: the first has start 0, and each other has the start of
// the one before plus that one's count*size. A body or a table packs to size bytes. A run has at most one
// of body, places and table. A list never changes once its type is built.
type run struct {
	offset int64 // of the first repetition, from the start of whatever contains the run
	count  int64
	stride int64
	size   int64 // packed bytes of one repetition; never zero
	start  int64 // packed bytes in the runs before this one
	body   []run
	table  *table
	places []uint32 // if not nil, where each repetition is from offset, and stride means nothing
}

// place returns the offset of repetition i from r.offset.
func (r *run) place(i int64) int64 {
	if r.places != nil {
		return int64(r.places[i])
	}
	return i * r.stride
}

// flat reports whether each repetition is one block of memory.
func (r *run) flat() bool { return r.body == nil && r.table == nil }

// even reports whether r is evenly spaced blocks of memory.
func (r *run) even() bool { return r.flat() && r.places == nil }

// solid reports whether r is one contiguous block.
func (r *run) solid() bool { return r.count == 1 && r.flat() }

// cover makes r one instance of t, which has data.
func (r *run) cover(t *Type) {
	if len(t.runs) == 1 {
		*r = t.runs[0]
	} else {
		*r = run{count: 1, size: t.size, body: t.runs}
	}
}

// nests reports whether repetitions of r that are stride bytes apart need r as their body.
func (r *run) nests(stride int64) bool {
	return r.places != nil || r.count > 1 && r.count*r.stride != stride
}

// repeat turns r into count repetitions of itself, stride bytes apart. Where it can, it lengthens r
// rather than nest it. Same is a list that equals r, which becomes the body if r nests.
func (r *run) repeat(count, stride int64, same []run) {
	switch {
	case count == 1:
	case r.nests(stride):
		*r = run{count: count, stride: stride, size: r.count * r.size, body: same}
	case r.solid() && r.size == stride:
		r.size *= count
	case r.count == 1:
		r.count, r.stride = count, stride
	default:
		r.count *= count
	}
}

// absorb merges next into r, if it is a block that continues r or its pattern.
func (r *run) absorb(next *run) bool {
	switch {
	case !next.solid() || !r.even():
		return false
	case r.count == 1 && r.offset+r.size == next.offset:
		r.size += next.size
	case r.size != next.size:
		return false
	case r.count == 1:
		r.count, r.stride = 2, next.offset-r.offset
	case r.offset+r.count*r.stride == next.offset:
		r.count++
	default:
		return false
	}
	return true
}

// table is a compact list of runs that differ only in their offsets and counts, as the blocks of an
// indexed type do. It packs to more than smallBody bytes.
type table struct {
	instance run   // one instance of the blocks' type, in a form that a multiple of its count turns into several
	size     int64 // packed bytes of an instance
	dense    bool  // consecutive instances are one block of memory
	rows     []row // one for each block, and a last one whose first is the number of all instances
}

type row struct {
	offset int64
	first  int64 // instances in the rows before this one
}

// find returns the row that holds a packed byte, and the bytes of that row before it.
func (t *table) find(skip int64) (i int, within int64) {
	i = sort.Search(len(t.rows), func(i int) bool { return t.rows[i].first*t.size > skip }) - 1
	return i, skip - t.rows[i].first*t.size
}

// expand makes r the run of row i, with a start of 0.
func (t *table) expand(r *run, i int) {
	*r = t.instance
	if count := t.rows[i+1].first - t.rows[i].first; t.dense {
		r.size *= count
	} else {
		r.count *= count
	}
	r.offset += t.rows[i].offset
}
