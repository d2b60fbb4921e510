package op

import (
	"reflect"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/simd"
)

// Integer is any Go integer type.
type Integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

// Real is any number that has an order.
type Real interface{ Integer | ~float32 | ~float64 }

// Number is any number.
type Number interface {
	Real | ~complex64 | ~complex128
}

// vectors combines as many leading elements as a vector kernel can, and returns their number.
func vectors[T Number](operation byte, dst, a, b []T) int {
	if len(dst) < 8 {
		return 0
	}
	return longVectors(operation, dst, a, b)
}

func longVectors[T Number](operation byte, dst, a, b []T) int {
	_, _ = a[len(dst)-1], b[len(dst)-1]
	size := unsafe.Sizeof(dst[0])
	k := kernelFor(operation, reflect.TypeFor[T]().Kind(), size)
	return simd.Combine(k, unsafe.Pointer(&dst[0]), unsafe.Pointer(&a[0]), unsafe.Pointer(&b[0]), len(dst)*int(size)) / int(size)
}

func kernelFor(operation byte, kind reflect.Kind, size uintptr) simd.Kernel {
	switch {
	case kind >= reflect.Complex64 && operation == '+':
		return simd.KernelOf(operation, 'f', size/2)
	case kind >= reflect.Complex64:
		return 0
	case kind >= reflect.Float32:
		return simd.KernelOf(operation, 'f', size)
	case operation == '&' || operation == '|' || operation == '^':
		return simd.KernelOf(operation, 'i', 1)
	case kind >= reflect.Uint && (operation == '<' || operation == '>'):
		return simd.KernelOf(operation, 'u', size)
	}
	return simd.KernelOf(operation, 'i', size)
}

// Sum adds.
func Sum[T Number](dst, a, b []T) {
	for i := vectors('+', dst, a, b); i < len(dst); i++ {
		dst[i] = a[i] + b[i]
	}
}

// Prod multiplies.
func Prod[T Number](dst, a, b []T) {
	for i := vectors('*', dst, a, b); i < len(dst); i++ {
		dst[i] = a[i] * b[i]
	}
}

// Min keeps the lesser. A NaN wins over any number.
func Min[T Real](dst, a, b []T) {
	for i := vectors('<', dst, a, b); i < len(dst); i++ {
		dst[i] = min(a[i], b[i])
	}
}

// Max keeps the greater. A NaN wins over any number.
func Max[T Real](dst, a, b []T) {
	for i := vectors('>', dst, a, b); i < len(dst); i++ {
		dst[i] = max(a[i], b[i])
	}
}

// Band is bitwise and.
func Band[T Integer](dst, a, b []T) {
	for i := vectors('&', dst, a, b); i < len(dst); i++ {
		dst[i] = a[i] & b[i]
	}
}

// Bor is bitwise or.
func Bor[T Integer](dst, a, b []T) {
	for i := vectors('|', dst, a, b); i < len(dst); i++ {
		dst[i] = a[i] | b[i]
	}
}

// Bxor is bitwise exclusive or.
func Bxor[T Integer](dst, a, b []T) {
	for i := vectors('^', dst, a, b); i < len(dst); i++ {
		dst[i] = a[i] ^ b[i]
	}
}

// logical treats nonzero as true, and gives 0 or 1.
func logical[T Integer](f func(a, b bool) bool) Kernel[T] {
	return func(dst, a, b []T) {
		for i := range dst {
			var result T
			if f(a[i] != 0, b[i] != 0) {
				result = 1
			}
			dst[i] = result
		}
	}
}
