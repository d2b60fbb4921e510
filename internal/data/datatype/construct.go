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

// Vector returns count blocks of length instances of t, stride bytes apart.
func Vector(count, length, stride int64, t *Type) (*Type, error) {
	var b builder
	block := b.repeat(t, length, t.extent())
	return b.finish(b.repeat(block, count, stride))
}

// Indexed returns the blocks in order.
func Indexed(blocks []Block) (*Type, error) {
	var b builder
	return b.finish(b.join(blocks))
}

// Struct is Indexed, padded at the end as a C compiler would pad it.
func Struct(blocks []Block) (*Type, error) {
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
	r := b.repeat(t, 1, 0)
	r.bounds, r.resized = span{lower, b.add(lower, extent)}, true
	return b.finish(r)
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

// empty reports whether t adds nothing to a type that contains it, not even bounds.
func (t *Type) empty() bool { return t.size == 0 && !t.resized }

// repeat returns count instances of t, stride bytes apart.
func (b *builder) repeat(t *Type, count, stride int64) *Type {
	r := b.layOut(t, count, stride)
	r.parts = []Part{{count, t}}
	return &r
}

// layOut is repeat without the signature.
func (b *builder) layOut(t *Type, count, stride int64) Type {
	r := Type{kind: Derived, align: t.align}
	if count == 0 || t.empty() {
		return r
	}
	last := b.multiply(count-1, stride)
	widen := func(s span) span { return span{b.add(s.low, min(last, 0)), b.add(s.high, max(last, 0))} }
	r.size, r.bounds, r.resized = b.multiply(count, t.size), widen(t.bounds), t.resized
	if t.size > 0 {
		r.elements, r.external = count*t.elements, b.multiply(count, t.external)
		r.data, r.runs = widen(t.data), repeatRuns(t.runs, t.size, count, stride)
	}
	return r
}

func (b *builder) join(blocks []Block) *Type {
	t := &Type{kind: Derived, align: 1, parts: []Part{}}
	for _, block := range blocks {
		piece := b.layOut(block.Type, block.Length, block.Type.extent())
		if piece.empty() {
			continue
		}
		switch bounds := b.shift(piece.bounds, block.Displacement); {
		case t.empty() || piece.resized && !t.resized:
			t.bounds, t.resized = bounds, piece.resized
		case piece.resized == t.resized:
			t.bounds = t.bounds.union(bounds)
		}
		if piece.size == 0 {
			continue
		}
		if data := b.shift(piece.data, block.Displacement); t.size == 0 {
			t.data = data
		} else {
			t.data = t.data.union(data)
		}
		t.runs = appendRuns(t.runs, piece.runs, piece.size, block.Displacement, t.size)
		t.size, t.align = b.add(t.size, piece.size), max(t.align, piece.align)
		t.elements, t.external = t.elements+piece.elements, b.add(t.external, piece.external)
		if last := len(t.parts) - 1; last >= 0 && t.parts[last].Type == block.Type {
			t.parts[last].Count += block.Length
		} else {
			t.parts = append(t.parts, Part{block.Length, block.Type})
		}
	}
	if !b.overflow {
		t.runs = scatter(t.runs, t.size)
	}
	return t
}

func (s span) union(other span) span { return span{min(s.low, other.low), max(s.high, other.high)} }
