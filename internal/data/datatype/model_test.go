package datatype

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// model is the standard's type map, with an entry for every element.
type model struct {
	entries      []entry
	lower, upper int64
	marked       bool // the bounds come from markers
	align        int64
}

type entry struct{ offset, size int64 }

func (m model) extent() int64 { return m.upper - m.lower }

// placed returns copies of models at offsets, as one.
func placed(models []model, offsets []int64) model {
	r := model{align: 1}
	for _, m := range models {
		r.marked = r.marked || m.marked
	}
	var lowers, uppers []int64
	for i, m := range models {
		for _, e := range m.entries {
			r.entries, r.align = append(r.entries, entry{offsets[i] + e.offset, e.size}), max(r.align, m.align)
		}
		if m.marked || !r.marked && len(m.entries) > 0 {
			lowers, uppers = append(lowers, offsets[i]+m.lower), append(uppers, offsets[i]+m.upper)
		}
	}
	if lowers != nil {
		r.lower, r.upper = slices.Min(lowers), slices.Max(uppers)
	}
	return r
}

func (m model) at(offsets []int64) model {
	return placed(slices.Repeat([]model{m}, len(offsets)), offsets)
}

func steps(start, count, stride int64) (offsets []int64) {
	for i := range count {
		offsets = append(offsets, start+i*stride)
	}
	return offsets
}

// bytes returns the offset of each packed byte.
func (m model) bytes() (offsets []int64) {
	for _, e := range m.entries {
		offsets = append(offsets, steps(e.offset, e.size, 1)...)
	}
	return offsets
}

// generator makes random types together with their models.
type generator struct {
	*rand.Rand
	t *testing.T
}

func (g generator) between(low, high int64) int64 { return low + g.Int64N(high-low+1) }

func (g generator) must(t *Type, err error) *Type {
	if err != nil {
		g.t.Fatal(err)
	}
	return t
}

func (g generator) any(depth int) (*Type, model) {
	if depth == 0 || g.IntN(8) == 0 {
		size := int64(1) << g.IntN(5)
		return Basic(Signed, size, size), model{entries: []entry{{0, size}}, upper: size, align: size}
	}
	t, m := g.any(depth - 1)
	switch g.IntN(6) {
	case 0:
		lower, extent := g.between(-20, 20), g.between(-40, 90)
		m.lower, m.upper, m.marked = lower, lower+extent, true
		return g.must(Resized(t, lower, extent)), m
	case 1:
		return g.array(t, m)
	case 2, 3:
		return g.blocks(depth, t, m)
	}
	count, length := g.between(0, 4), g.between(1, 3)
	if len(m.entries) <= 2 && g.IntN(2) == 0 {
		count, length = g.between(0, 140), 1
	}
	stride := []int64{g.between(-99, 99), g.between(-4, 4) * m.extent()}[g.IntN(2)]
	return g.must(Vector(count, length, stride, t)), m.at(steps(0, length, m.extent())).at(steps(0, count, stride))
}

// blocks often places a block right after the last, or at the same distance again, since those merge.
func (g generator) blocks(depth int, t *Type, m model) (*Type, model) {
	var blocks []Block
	var models []model
	var offsets []int64
	isStruct, at, gap := g.IntN(2) == 0, g.between(-50, 50), g.between(-60, 60)
	count := g.IntN(6)
	if len(m.entries) <= 2 && g.IntN(2) == 0 {
		count, depth = g.IntN(40), 1
	}
	lengths := []int64{0, 1, 1, 1, 2}
	if !isStruct && len(m.entries) <= 4 && g.IntN(8) == 0 { // enough for a table
		count, lengths = 200+g.IntN(50), []int64{0, 1, 1, 2, 3, 5, 50}
	}
	for range count {
		if isStruct && g.IntN(2) == 0 {
			t, m = g.any(depth - 1)
		}
		length := lengths[g.IntN(len(lengths))]
		blocks = append(blocks, Block{at, length, t})
		models, offsets = append(models, m.at(steps(0, length, m.extent()))), append(offsets, at)
		at += []int64{length * m.extent(), gap, gap, g.between(-99, 99)}[g.IntN(4)]
	}
	r := placed(models, offsets)
	if !isStruct {
		return g.must(Indexed(blocks)), r
	}
	for !r.marked && r.extent()%r.align != 0 {
		r.upper++
	}
	return g.must(Struct(blocks)), r
}

func (g generator) array(t *Type, m model) (*Type, model) {
	var axes []Axis
	indices, total := []int64{0}, int64(1)
	for range 1 + g.IntN(2) {
		size, length, processes := g.between(0, 7), g.between(1, 4), g.between(1, 3)
		process := g.Int64N(processes)
		axis, takes := Cyclic(size, length, process, processes), func(i int64) bool { return i/length%processes == process }
		if g.IntN(2) == 0 {
			start := g.between(0, size)
			length = g.between(0, size-start)
			axis, takes = Range(size, start, length), func(i int64) bool { return i >= start && i < start+length }
		}
		var deeper []int64
		for _, outer := range indices {
			for i := range size {
				if takes(i) {
					deeper = append(deeper, outer*size+i)
				}
			}
		}
		axes, indices, total = append(axes, axis), deeper, total*size
	}
	for i := range indices {
		indices[i] *= m.extent()
	}
	r := m.at(indices)
	r.lower, r.upper, r.marked = 0, total*m.extent(), true
	return g.must(Array(axes, t)), r
}
