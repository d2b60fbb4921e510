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

// Fit reports why b cannot take a message of this size from a rank. A message that ends inside a basic
// element was sent with other types. Only a buffer with a layout can tell, since no other knows its elements.
func (b Buffer) Fit(size int64, source int32) error {
	if size > b.size {
		return errs.New(errs.Truncate, "the message from rank %d has %v, but the receive buffer holds %v", source, errs.Bytes(size), errs.Bytes(b.size))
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

// convert turns a length from the start of a packed stream from one unit into another, bytes or
// elements. It reports false if the length ends inside an element, or the result overflows.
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

// eachBasic calls visit for each sequence of elements of one basic type in count instances of t, in order.
func (t *Type) eachBasic(count int64, visit func(basic *Type, count int64)) {
	switch {
	case t.size == 0:
	case t.parts == nil:
		visit(t, count)
	case len(t.parts) == 1:
		t.parts[0].Type.eachBasic(count*t.parts[0].Count, visit)
	default:
		for range count {
			for _, part := range t.parts {
				part.Type.eachBasic(part.Count, visit)
			}
		}
	}
}

// Element returns the basic or pair type that all of t's data is made of, or nil if there is none.
func (t *Type) Element() *Type {
	if t.kind != Derived {
		return t
	}
	return t.element
}

// commonElement returns the Element of a derived type with these parts.
func commonElement(parts []Part) (found *Type) {
	for _, part := range parts {
		if part.Count == 0 || part.Type.size == 0 {
			continue
		}
		element := part.Type.Element()
		if element == nil || found != nil && !found.Alike(element) {
			return nil
		}
		found = element
	}
	return found
}

// Alike reports whether two basic or pair types have the same arithmetic. Other may be nil.
func (t *Type) Alike(other *Type) bool { return t == other || other != nil && t.Code() == other.Code() }

// Code describes the arithmetic of a basic or pair type to another process.
func (t *Type) Code() uint32 {
	if t.kind == Pair {
		return t.parts[0].Type.Code() | t.parts[len(t.parts)-1].Type.Code()<<16
	}
	return uint32(t.kind) | uint32(t.size)<<8
}

// FromCode returns a type that has this code, and no padding.
func FromCode(code uint32) *Type {
	if code>>16 != 0 {
		return PairOf(FromCode(code&0xffff), FromCode(code>>16))
	}
	return Basic(Kind(code), int64(code>>8), 1)
}
