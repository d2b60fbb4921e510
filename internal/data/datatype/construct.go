package datatype

import (
	"math"
	"math/bits"

	"github.com/covey-mpi/covey/internal/base/errs"
)

// Block is Length instances of Type, one after another, from a displacement in bytes.
type Block struct {
	Displacement int64
	Length       int64
	Type         *Type
}

// Blocks lists Count blocks without storing them. A constructor calls At several times for each.
type Blocks struct {
	Count int
	At    func(i int) Block
}

func blocksOf(list []Block) Blocks { return Blocks{len(list), func(i int) Block { return list[i] }} }

// Vector returns count blocks of length instances of t, stride bytes apart.
func Vector(count, length, stride int64, t *Type) (*Type, error) {
	var b builder
	var d draft
	d.begin(t)
	b.repeat(&d, length, t.extent())
	b.repeat(&d, count, stride)
	return b.finish(d.build())
}

// Indexed returns the blocks in order.
func Indexed(blocks []Block) (*Type, error) { return blocksOf(blocks).Indexed() }

// Struct is Indexed, padded at the end as a C compiler would pad it.
func Struct(blocks []Block) (*Type, error) { return blocksOf(blocks).Struct() }

// Indexed is like the function of that name.
func (blocks Blocks) Indexed() (*Type, error) {
	var b builder
	return b.finish(b.join(blocks))
}

// Struct is like the function of that name.
func (blocks Blocks) Struct() (*Type, error) {
	var b builder
	t := b.join(blocks)
	if rest := t.extent() % t.align; !t.resized && rest > 0 {
		t.bounds.high = b.add(t.bounds.high, t.align-rest)
	}
	return b.finish(t)
}

// Resized returns t with other bounds.
func Resized(t *Type, lower, extent int64) (*Type, error) {
	var b builder
	var d draft
	d.begin(t)
	b.repeat(&d, 1, 0)
	d.bounds, d.resized = span{lower, b.add(lower, extent)}, true
	return b.finish(d.build())
}

// draft is a type under construction that consists of instances of one other. It lives on the stack.
type draft struct {
	measures
	part Part
	run  run // means nothing if the size is 0
}

// begin makes d one instance of t.
func (d *draft) begin(t *Type) {
	d.measures, d.part = t.measures, Part{1, t}
	if t.size > 0 {
		d.run.cover(t)
	}
}

// build returns the type, with its part and its run in the same allocation.
func (d *draft) build() *Type {
	all := new(struct {
		Type
		part [1]Part
		run  [1]run
	})
	t := &all.Type
	all.part[0] = d.part
	t.kind, t.measures, t.parts = Derived, d.measures, all.part[:]
	switch r := &d.run; {
	case d.size == 0:
		return t
	case r.body != nil && r.count == 1 && r.offset == 0:
		t.runs = r.body
	default:
		all.run[0] = *r
		t.runs = all.run[:]
	}
	t.element = d.part.Type.Element()
	return t
}

// builder does a constructor's arithmetic, and remembers if any of it overflowed.
type builder struct{ overflow bool }

func (b *builder) add(x, y int64) int64 {
	sum := x + y
	b.overflow = b.overflow || (sum > x) != (y > 0)
	return sum
}

func (b *builder) multiply(x, y int64) int64 {
	product, ok := Multiply(x, y)
	b.overflow = b.overflow || !ok
	return product
}

// Multiply returns x times y, and whether that fits.
func Multiply(x, y int64) (int64, bool) {
	high, low := bits.Mul64(uint64(max(x, -x)), uint64(max(y, -y)))
	return x * y, high == 0 && low <= math.MaxInt64
}

func (b *builder) shift(s span, by int64) span { return span{b.add(s.low, by), b.add(s.high, by)} }

func (b *builder) finish(t *Type) (*Type, error) {
	b.add(t.bounds.high, -t.bounds.low)
	b.add(t.data.high, -t.data.low)
	if b.overflow || min(t.bounds.low, t.data.low) == math.MinInt64 {
		return nil, errs.New(errs.Arg, "the datatype's size or extent does not fit in 64 bits")
	}
	t.dense = t.size == 0 || t.solid() && t.size == t.extent()
	return t, nil
}

// solid reports whether one instance is one contiguous block, in order.
func (t *Type) solid() bool { return len(t.runs) == 1 && t.runs[0].solid() }

// empty reports whether a type adds nothing to one that contains it, not even bounds.
func (m *measures) empty() bool { return m.size == 0 && !m.resized }

// repeat turns d into count instances of itself, stride bytes apart.
func (b *builder) repeat(d *draft, count, stride int64) {
	b.scale(&d.measures, count, stride)
	if d.size == 0 || b.overflow {
		d.part.Count = 0
		return
	}
	d.part.Count *= count
	var same []run
	if count > 1 && d.run.nests(stride) {
		same = []run{d.run}
	}
	d.run.repeat(count, stride, same)
}

// scale is repeat for the measures alone.
func (b *builder) scale(m *measures, count, stride int64) {
	if count == 0 || m.empty() {
		*m = measures{align: m.align}
		return
	}
	if count == 1 {
		return
	}
	last := b.multiply(count-1, stride)
	widen := func(s span) span { return span{b.add(s.low, min(last, 0)), b.add(s.high, max(last, 0))} }
	m.bounds = widen(m.bounds)
	if m.size > 0 {
		m.size, m.data = b.multiply(count, m.size), widen(m.data)
		m.elements, m.external = count*m.elements, b.multiply(count, m.external)
	}
}

// join returns the blocks in order.
func (b *builder) join(blocks Blocks) *Type {
	all := new(struct {
		Type
		parts [3]Part // enough for most
	})
	t := &all.Type
	t.kind, t.align, t.parts = Derived, 1, all.parts[:0]
	for i := range blocks.Count {
		block := blocks.At(i)
		m := block.Type.measures
		b.scale(&m, block.Length, m.extent())
		b.include(&t.measures, &m, block.Displacement)
		switch last := len(t.parts) - 1; {
		case m.size == 0:
		case last >= 0 && t.parts[last].Type == block.Type:
			t.parts[last].Count += block.Length
		default:
			t.parts = append(t.parts, Part{block.Length, block.Type})
		}
	}
	if !b.overflow && t.size > 0 {
		t.runs, t.element = compile(blocks, t), commonElement(t.parts)
	}
	return t
}

// include adds a block at a displacement to the whole.
func (b *builder) include(whole, block *measures, displacement int64) {
	if block.empty() {
		return
	}
	switch bounds := b.shift(block.bounds, displacement); {
	case whole.empty() || block.resized && !whole.resized:
		whole.bounds, whole.resized = bounds, block.resized
	case block.resized == whole.resized:
		whole.bounds = whole.bounds.union(bounds)
	}
	if block.size == 0 {
		return
	}
	if data := b.shift(block.data, displacement); whole.size == 0 {
		whole.data = data
	} else {
		whole.data = whole.data.union(data)
	}
	whole.size, whole.align = b.add(whole.size, block.size), max(whole.align, block.align)
	whole.elements, whole.external = whole.elements+block.elements, b.add(whole.external, block.external)
}

func (s span) union(other span) span { return span{min(s.low, other.low), max(s.high, other.high)} }
