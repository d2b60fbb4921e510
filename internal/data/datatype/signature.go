package datatype

import "github.com/covey-mpi/covey/internal/base/errs"

// ElementsIn returns how many basic elements are in the first bytes of a stream of t's instances,
// and whether those bytes end with an element.
func (t *Type) ElementsIn(bytes int64) (elements int64, whole bool) {
	return t.convert(bytes, (*Type).Size, (*Type).elementCount)
}

// BytesOf is the inverse of ElementsIn. It reports false if there is no such number.
func (t *Type) BytesOf(elements int64) (bytes int64, ok bool) {
	return t.convert(elements, (*Type).elementCount, (*Type).Size)
}

// Fit reports why b cannot take a message of this size from a rank. A short one that ends inside a basic
// element proves that its sender used other types, but a contiguous buffer does not know its elements.
func (b Buffer) Fit(size int64, source int32) error {
	if size > b.size {
		return errs.New(errs.Truncate, "the message from rank %d has %d bytes, but the receive buffer holds %d", source, size, b.size)
	}
	if b.layout == nil || size == b.size {
		return nil
	}
	if _, whole := b.layout.ElementsIn(b.skip + size); !whole {
		return errs.New(errs.Type, "the %d bytes from rank %d end inside an element of the receive datatype", size, source)
	}
	return nil
}

func (t *Type) elementCount() int64 { return t.elements }

// convert takes the start of a stream whose length is n by one measure, and applies another.
func (t *Type) convert(n int64, from, to func(*Type) int64) (int64, bool) {
	if n <= 0 || from(t) == 0 {
		return 0, n == 0
	}
	var b builder
	total := b.multiply(n/from(t), to(t))
	n %= from(t)
	for _, part := range t.parts {
		if n == 0 {
			break
		}
		taken := min(n, part.Count*from(part.Type))
		more, ok := part.Type.convert(taken, from, to)
		if !ok {
			return 0, false
		}
		n, total = n-taken, b.add(total, more)
	}
	return total, n == 0 && !b.overflow
}

// stretches calls visit for each stretch of one basic type in count instances of t, in order.
func (t *Type) stretches(count int64, visit func(basic *Type, count int64)) {
	switch {
	case t.size == 0:
	case t.parts == nil:
		visit(t, count)
	case len(t.parts) == 1:
		t.parts[0].Type.stretches(count*t.parts[0].Count, visit)
	default:
		for range count {
			for _, part := range t.parts {
				part.Type.stretches(part.Count, visit)
			}
		}
	}
}
