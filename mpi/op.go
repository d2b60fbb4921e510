package mpi

import (
	"cmp"

	"github.com/covey-mpi/covey/internal/data/op"
)

// Op is a reduction: it sets each dst[i] to the combination of a[i] and b[i]. The slices are
// equally long, and dst may be a or b.
//
// An Op must be associative. It need not be commutative, because a always stands for lower ranks
// than b. It may run on any goroutine that is inside this package, and must not communicate.
//
// Pass [Sum], [Max] and their kin as they are, which lets Covey combine in any order, or make an Op
// with [Elementwise]. All ranks of a call give the same Op. It may be called with no elements.
type Op[T any] func(dst, a, b []T)

// Elementwise returns the Op that combines each pair of elements with f.
func Elementwise[T any](f func(a, b T) T) Op[T] {
	return func(dst, a, b []T) {
		for i := range dst {
			dst[i] = f(a[i], b[i])
		}
	}
}

// Integer is any integer type.
type Integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

// Real is any integer or floating-point type.
type Real interface{ Integer | ~float32 | ~float64 }

// Number is any integer, floating-point or complex type.
type Number interface {
	Real | ~complex64 | ~complex128
}

// Sum is the [Op] that adds.
func Sum[T Number](dst, a, b []T) {
	predefined(len(dst))
	op.Sum(dst, a, b)
}

// Prod is the [Op] that multiplies.
func Prod[T Number](dst, a, b []T) {
	predefined(len(dst))
	op.Prod(dst, a, b)
}

// Min is the [Op] that keeps the least, as Go's min does.
func Min[T Real](dst, a, b []T) {
	predefined(len(dst))
	op.Min(dst, a, b)
}

// Max is the [Op] that keeps the greatest, as Go's max does.
func Max[T Real](dst, a, b []T) {
	predefined(len(dst))
	op.Max(dst, a, b)
}

// Located is a value and where it was found: a rank, say, or an index.
type Located[T Real] struct {
	Value T
	At    int
}

// MinLoc is the [Op] that keeps the least Value, and among equal ones the least At. A NaN wins, as in [Min].
func MinLoc[T Real](dst, a, b []Located[T]) {
	predefined(len(dst))
	keepLocated(dst, a, b, -1)
}

// MaxLoc is the [Op] that keeps the greatest Value, and among equal ones the least At. A NaN wins, as in [Max].
func MaxLoc[T Real](dst, a, b []Located[T]) {
	predefined(len(dst))
	keepLocated(dst, a, b, +1)
}

// keepLocated keeps the values that compare with the others as wanted says.
func keepLocated[T Real](dst, a, b []Located[T], wanted int) {
	for i := range dst {
		x, y := a[i], b[i]
		order := cmp.Compare(y.Value, x.Value) * wanted
		if x.Value != x.Value || y.Value != y.Value {
			order = cmp.Compare(x.Value, y.Value) // which puts a NaN first
		}
		if order > 0 || order == 0 && y.At < x.At {
			x = y
		}
		dst[i] = x
	}
}

// BitAnd is the [Op] of bitwise and.
func BitAnd[T Integer](dst, a, b []T) {
	predefined(len(dst))
	op.Band(dst, a, b)
}

// BitOr is the [Op] of bitwise or.
func BitOr[T Integer](dst, a, b []T) {
	predefined(len(dst))
	op.Bor(dst, a, b)
}

// BitXor is the [Op] of bitwise exclusive or.
func BitXor[T Integer](dst, a, b []T) {
	predefined(len(dst))
	op.Bxor(dst, a, b)
}

// And is the [Op] that is true where every rank's element is.
func And[T ~bool](dst, a, b []T) {
	predefined(len(dst))
	for i := range dst {
		dst[i] = a[i] && b[i]
	}
}

// Or is the [Op] that is true where any rank's element is.
func Or[T ~bool](dst, a, b []T) {
	predefined(len(dst))
	for i := range dst {
		dst[i] = a[i] || b[i]
	}
}
