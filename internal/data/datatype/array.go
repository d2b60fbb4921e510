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
	var d draft
	d.begin(t)
	for i := len(axes) - 1; i >= 0; i-- {
		b.axis(&d, axes[i])
	}
	return b.finish(d.build())
}

// axis turns d into what a takes of a row of its instances.
func (b *builder) axis(d *draft, a Axis) {
	extent := d.extent()
	count, rest := (a.End-a.Start)/a.Period, (a.End-a.Start)%a.Period
	if rest >= a.Length {
		count, rest = count+1, 0
	}
	var short Block // the last block, if the end of the dimension cuts it
	if rest > 0 {
		short = Block{b.multiply(a.End-rest, extent), rest, d.build()}
	}
	b.repeat(d, min(count, 1)*min(a.Length, a.Period), extent)
	if count > 1 {
		b.repeat(d, count, b.multiply(a.Period, extent))
	}
	if d.size > 0 {
		start := b.multiply(a.Start, extent)
		d.data = b.shift(d.data, start)
		d.run.offset += start
	} else {
		d.align = 1
	}
	if rest > 0 && !b.overflow {
		both := b.join(blocksOf([]Block{{0, min(count, 1), d.build()}, short}))
		if !b.overflow {
			d.begin(both)
		}
	}
	d.bounds, d.resized = span{0, b.multiply(a.Size, extent)}, true
}
