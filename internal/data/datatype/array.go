package datatype

// Axis is what a type takes of one dimension of an array: blocks of Length indices, the first at
// Start and the others Period apart, as far as they lie below End.
type Axis struct {
	Size                       int64
	Start, Length, Period, End int64
}

// Range returns the axis of length indices from start, in a dimension of a size.
func Range(size, start, length int64) Axis {
	return Axis{Size: size, Start: start, Length: length, Period: max(length, 1), End: start + length}
}

// Cyclic returns the axis that one of several processes gets in a block-cyclic distribution with blocks of a length.
func Cyclic(size, length, process, processes int64) Axis {
	// Anything past the end of the dimension is as good as its end.
	within := func(n int64) int64 {
		if product, fits := Multiply(n, length); fits {
			return min(product, size)
		}
		return size
	}
	return Axis{Size: size, Start: within(process), Length: length, Period: max(within(processes), 1), End: size}
}

// Array returns a part of an array of t, with the bounds of the whole. The last axis varies fastest.
func Array(axes []Axis, t *Type) (*Type, error) {
	var b builder
	for i := len(axes) - 1; i >= 0; i-- {
		t = b.axis(axes[i], t)
	}
	return b.finish(t)
}

func (b *builder) axis(a Axis, t *Type) *Type {
	extent := t.extent()
	count, rest := (a.End-a.Start)/a.Period, (a.End-a.Start)%a.Period
	if rest >= a.Length {
		count, rest = count+1, 0
	}
	var blocks []Block
	if count > 0 {
		block := b.repeat(t, min(a.Length, a.Period), extent)
		blocks = append(blocks, Block{b.multiply(a.Start, extent), 1, b.repeat(block, count, b.multiply(a.Period, extent))})
	}
	r := b.join(append(blocks, Block{b.multiply(a.End-rest, extent), rest, t}))
	r.bounds, r.resized = span{0, b.multiply(a.Size, extent)}, true
	return r
}
