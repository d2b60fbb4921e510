package datatype

import (
	"iter"
	"math"
)

// Stretches yields the offset and the size of each stretch of memory in count instances of t, in
// the order of their packed stream.
func (t *Type) Stretches(count int64) iter.Seq2[int64, int64] {
	return func(yield func(offset, size int64) bool) {
		switch {
		case count == 0 || t.size == 0:
		case t.dense:
			yield(t.data.low, count*t.size)
		default:
			stretches([]run{{count: count, stride: t.extent(), body: t.runs}}, 0, yield)
		}
	}
}

func stretches(runs []run, offset int64, yield func(offset, size int64) bool) bool {
	for i := range runs {
		r := &runs[i]
		for j := range r.count {
			at := offset + r.offset + r.place(j)
			if r.body == nil && !yield(at, r.size) || r.body != nil && !stretches(r.body, at, yield) {
				return false
			}
		}
	}
	return true
}

// Reach returns the offsets of the first byte that count instances of t touch, and of the one
// past the last. It reports false if they are beyond any memory. Count is positive.
func (t *Type) Reach(count int64) (low, high int64, ok bool) {
	const limit = math.MaxInt64 / 4
	last, ok := Multiply(count-1, t.extent())
	ok = ok && max(last, -last, -t.data.low, t.data.high) < limit
	return t.data.low + min(last, 0), t.data.high + max(last, 0), ok
}

// Element returns the basic or pair type that all of t's data is made of, or nil if there is none.
func (t *Type) Element() *Type {
	if t.kind != Derived {
		return t
	}
	var found *Type
	for _, part := range t.parts {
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
