package datatype

import (
	"cmp"
	"iter"
	"math"
	"sort"
)

// Pieces visits, in the order of packing, the contiguous pieces of memory that hold bytes skip to
// skip+size of the packed stream of t's instances. It stops if visit returns false. Offsets are from
// the origin of the first instance. Pieces that touch are joined.
func (t *Type) Pieces(skip, size int64, visit func(offset, length int64) bool) {
	switch {
	case size <= 0 || t.size == 0:
		return
	case t.dense:
		visit(t.data.low+skip, size)
		return
	}
	p := piecer{left: size, visit: visit}
	p.walk([]run{{count: (skip+size-1)/t.size + 1, stride: t.extent(), size: t.size, body: t.runs}}, 0, skip)
	if p.length > 0 {
		visit(p.offset, p.length)
	}
}

// AllPieces yields the offset and the size of each piece of count instances of t.
func (t *Type) AllPieces(count int64) iter.Seq2[int64, int64] {
	return func(yield func(offset, size int64) bool) { t.Pieces(0, count*t.size, yield) }
}

// Memory yields the address and the size of each contiguous piece of b's data.
func (b Buffer) Memory() iter.Seq2[uintptr, int64] {
	return func(yield func(address uintptr, size int64) bool) {
		t := cmp.Or(b.layout, plainBytes)
		t.Pieces(b.skip, b.size, func(offset, size int64) bool {
			return yield(uintptr(b.base)+uintptr(offset-t.data.low), size)
		})
	}
}

// piecer walks runs for Pieces. It holds back the latest piece, which the next may continue.
type piecer struct {
	offset, length int64
	left           int64
	visit          func(offset, length int64) bool
}

func (p *piecer) walk(runs []run, offset, skip int64) {
	if skip > 0 {
		runs = runs[sort.Search(len(runs), func(i int) bool { return runs[i].start > skip })-1:]
		skip -= runs[0].start
	}
	for ; len(runs) > 0 && p.left > 0; runs = runs[1:] {
		r := &runs[0]
		var i int64
		if skip > 0 {
			i, skip = skip/r.size, skip%r.size
		}
		for ; i < r.count && p.left > 0; i, skip = i+1, 0 {
			switch at := offset + r.offset + r.place(i); {
			case r.body != nil:
				p.walk(r.body, at, skip)
			case r.table != nil:
				p.table(r.table, at, skip)
			default:
				p.add(at+skip, min(r.size-skip, p.left))
			}
		}
	}
}

func (p *piecer) table(t *table, offset, skip int64) {
	var r [1]run
	for i, skip := t.find(skip); i+1 < len(t.rows) && p.left > 0; i, skip = i+1, 0 {
		t.expand(&r[0], i)
		p.walk(r[:], offset, skip)
	}
}

func (p *piecer) add(offset, length int64) {
	p.left -= length
	switch {
	case p.offset+p.length == offset:
		p.length += length
	case p.length == 0 || p.visit(p.offset, p.length):
		p.offset, p.length = offset, length
	default:
		p.left, p.length = 0, 0
	}
}

// Reach returns the offsets of the first byte that count instances of t touch, and of the one
// past the last. It reports false if they are beyond any memory. Count is positive.
func (t *Type) Reach(count int64) (low, high int64, ok bool) {
	const limit = math.MaxInt64 / 4
	last, ok := Multiply(count-1, t.extent())
	ok = ok && max(last, -last, -t.data.low, t.data.high) < limit
	return t.data.low + min(last, 0), t.data.high + max(last, 0), ok
}

// Ascending reports whether each byte of an instance lies beyond the one that is packed before it.
func (t *Type) Ascending() bool {
	if t.size == 0 {
		return true
	}
	return ascents{}.ofRuns(t.runs).ok
}

// ascent says whether some runs ascend, and if so what they span.
type ascent struct {
	span
	ok bool
}

// then returns the ascent of a followed by next.
func (a ascent) then(next ascent) ascent {
	return ascent{span{a.low, next.high}, a.ok && next.ok && next.low >= a.high}
}

// ascents remembers each body by its first run, and each table by its instance. Both are shared, so a
// type may reach one by exponentially many paths.
type ascents map[*run]ascent

func (known ascents) ofRuns(runs []run) ascent {
	all, found := known[&runs[0]]
	if found {
		return all
	}
	all = known.ofRun(&runs[0])
	for i := 1; i < len(runs) && all.ok; i++ {
		all = all.then(known.ofRun(&runs[i]))
	}
	known[&runs[0]] = all
	return all
}

func (known ascents) ofTable(t *table) ascent {
	all, found := known[&t.instance]
	if found {
		return all
	}
	var r run
	t.expand(&r, 0)
	all = known.ofRun(&r)
	for i := 1; i+1 < len(t.rows) && all.ok; i++ {
		t.expand(&r, i)
		all = all.then(known.ofRun(&r))
	}
	known[&t.instance] = all
	return all
}

func (known ascents) ofRun(r *run) ascent {
	one := ascent{span{0, r.size}, true}
	switch {
	case r.body != nil:
		one = known.ofRuns(r.body)
	case r.table != nil:
		one = known.ofTable(r.table)
	}
	for j := int64(1); one.ok && j < r.count && (j == 1 || r.places != nil); j++ {
		one.ok = r.place(j)-r.place(j-1) >= one.high-one.low
	}
	return ascent{span{r.offset + r.place(0) + one.low, r.offset + r.place(r.count-1) + one.high}, one.ok}
}
