package simd

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"
)

type integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

type float interface{ float32 | float64 }

type routine func(k Kernel, dst, a, b unsafe.Pointer, size int) int

func bytesOf[T any](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&s[0])), len(s)*int(unsafe.Sizeof(s[0])))
}

// compare runs a kernel on every pair of some edge values and on random bits, at odd addresses and
// with each aliasing, and checks that it changes nothing else.
func compare[T integer | float](t *testing.T, run routine, operation, class byte, edges []T, twin func(a, b T) T) {
	const count = 256
	random := rand.NewChaCha8([32]byte{operation})
	a, b, want := make([]T, count), make([]T, count), make([]T, count)
	_, _ = random.Read(bytesOf(a))
	_, _ = random.Read(bytesOf(b))
	for i := range a {
		if i < len(edges)*len(edges) {
			a[i], b[i] = edges[i/len(edges)], edges[i%len(edges)]
		}
		// Which of two NaNs a sum or a product keeps is the compiler's choice.
		if (operation == '+' || operation == '*') && math.IsNaN(float64(a[i])) && math.IsNaN(float64(b[i])) {
			b[i] = a[i]
		}
		want[i] = twin(a[i], b[i])
	}
	size, k := len(bytesOf(a)), KernelOf(operation, class, unsafe.Sizeof(a[0]))
	places := []int{1, size + 4, 2*size + 7}
	for _, dst := range places {
		memory := slices.Concat([]byte{0}, bytesOf(a), []byte{0, 0, 0}, bytesOf(b), make([]byte, size+70))
		expected := slices.Clone(memory)
		copy(expected[dst:], bytesOf(want))
		done := run(k, unsafe.Pointer(&memory[dst]), unsafe.Pointer(&memory[places[0]]), unsafe.Pointer(&memory[places[1]]), size)
		if done != size || !bytes.Equal(memory, expected) {
			t.Errorf("%c on %T at %d did %d of %d bytes:\n%x, not\n%x", operation, a, dst, done, size, memory[dst:][:size], bytesOf(want))
		}
	}
}

func compareOrder[T integer | float](t *testing.T, run routine, class byte, edges []T) {
	compare(t, run, '<', class, edges, func(a, b T) T { return min(a, b) })
	compare(t, run, '>', class, edges, func(a, b T) T { return max(a, b) })
}

func compareIntegers[S, U integer](t *testing.T, run routine, least S, multiplies bool) {
	edges := []S{least, least + 1, -(least + 1), 0, 1, ^S(0)}
	compareOrder(t, run, 'i', edges)
	compareOrder(t, run, 'u', []U{0, 1, U(least), U(least) - 1, ^U(0)})
	compare(t, run, '+', 'i', edges, func(a, b S) S { return a + b })
	if multiplies {
		compare(t, run, '*', 'i', edges, func(a, b S) S { return a * b })
	}
}

func compareFloats[T float](t *testing.T, run routine, tiny, huge, signalling T) {
	nan, inf := T(math.NaN()), T(math.Inf(1))
	edges := []T{0, T(math.Copysign(0, -1)), 1, -1, tiny, -tiny, huge, inf, -inf, nan, -nan, signalling}
	compareOrder(t, run, 'f', edges)
	compare(t, run, '+', 'f', edges, func(a, b T) T { return a + b })
	compare(t, run, '*', 'f', edges, func(a, b T) T { return a * b })
}

func compareAll(t *testing.T, run routine, multipliesQuadwords bool) {
	compareIntegers[int8, uint8](t, run, math.MinInt8, false)
	compareIntegers[int16, uint16](t, run, math.MinInt16, true)
	compareIntegers[int32, uint32](t, run, math.MinInt32, true)
	compareIntegers[int64, uint64](t, run, math.MinInt64, multipliesQuadwords)
	compareFloats(t, run, math.SmallestNonzeroFloat32, math.MaxFloat32, math.Float32frombits(0x7f800001))
	compareFloats(t, run, math.SmallestNonzeroFloat64, math.MaxFloat64, math.Float64frombits(0x7ff0000000000001))
	compare(t, run, '&', 'i', nil, func(a, b uint8) uint8 { return a & b })
	compare(t, run, '|', 'i', nil, func(a, b uint8) uint8 { return a | b })
	compare(t, run, '^', 'i', nil, func(a, b uint8) uint8 { return a ^ b })
	if done := run(KernelOf('*', 'i', 1), nil, nil, nil, 64); done != 0 {
		t.Errorf("a kernel that does not exist did %d bytes", done)
	}
}

func TestAVX2KernelsMatchGoBitForBit(t *testing.T) {
	if !hasAVX2 {
		t.Skip("the processor lacks AVX2")
	}
	compareAll(t, combineAVX2, false)
}

func TestAVX512KernelsMatchGoBitForBit(t *testing.T) {
	if !hasAVX512 {
		t.Skip("the processor lacks AVX-512")
	}
	compareAll(t, combineAVX512, true)
}

func TestGatherPacksTheBlocksThatItCounts(t *testing.T) {
	src := make([]byte, 4096)
	_, _ = rand.NewChaCha8([32]byte{}).Read(src)
	for size := 1; size <= 8; size++ {
		for stride := -33; stride <= 33; stride++ {
			got, want := make([]byte, 500), make([]byte, 500)
			done := Gather(unsafe.Pointer(&got[1]), unsafe.Pointer(&src[2047]), 50, size, stride)
			for i := range done {
				copy(want[1+i*size:], src[2047+i*stride:][:size])
			}
			if !bytes.Equal(got, want) || (done == 48) != (hasAVX2 && size%4 == 0) {
				t.Fatalf("size %d, stride %d: did %d blocks, %x", size, stride, done, got)
			}
		}
	}
}

func TestMoveCopiesWholeLinesAndMarksThem(t *testing.T) {
	for size := range 300 {
		src, dst := make([]byte, size), make([]byte, 400)
		_, _ = rand.NewChaCha8([32]byte{}).Read(src)
		want, marked := make([]byte, 400), bytes.Clone(src)
		done := Move(dst[1:], src)
		copy(want[1:], marked[:done])
		for i := 0; i < done; i += 64 {
			marked[i] = 0
		}
		if !bytes.Equal(dst, want) || !bytes.Equal(src, marked) || hasAVX2 && done != size&^63 {
			t.Fatalf("of %d bytes it did %d: %x", size, done, dst)
		}
	}
}
