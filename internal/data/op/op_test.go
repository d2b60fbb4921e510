package op

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// matchesScalar checks a kernel at every length round the vector widths, and with each aliasing.
func matchesScalar[T Number](t *testing.T, name string, kernel Kernel[T], draw func() T, scalar func(a, b T) T) {
	for n := range 140 {
		a, b, want := make([]T, n), make([]T, n), make([]T, n)
		for i := range a {
			a[i], b[i] = draw(), draw()
			want[i] = scalar(a[i], b[i])
		}
		apart, onA, onB := make([]T, n+1), slices.Clone(a), slices.Clone(b)
		kernel(apart[:n], a, b)
		kernel(onA, onA, b)
		kernel(onB, a, onB)
		if !slices.Equal(apart[:n], want) || apart[n] != 0 || !slices.Equal(onA, want) || !slices.Equal(onB, want) {
			t.Fatalf("%s of %T %v and %v: %v, %v and %v, not %v", name, a, a, b, apart, onA, onB, want)
		}
	}
}

func checkField[T Number](t *testing.T, draw func() T) {
	matchesScalar(t, "Sum", Sum, draw, func(a, b T) T { return a + b })
	matchesScalar(t, "Prod", Prod, draw, func(a, b T) T { return a * b })
}

func checkReal[T Real](t *testing.T, draw func() T) {
	checkField(t, draw)
	matchesScalar(t, "Min", Min, draw, func(a, b T) T { return min(a, b) })
	matchesScalar(t, "Max", Max, draw, func(a, b T) T { return max(a, b) })
}

func checkInteger[T Integer](t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func() T { return T(random.Uint64()) }
	checkReal(t, draw)
	matchesScalar(t, "Band", Band, draw, func(a, b T) T { return a & b })
	matchesScalar(t, "Bor", Bor, draw, func(a, b T) T { return a | b })
	matchesScalar(t, "Bxor", Bxor, draw, func(a, b T) T { return a ^ b })
}

func TestEveryNumberTypeReachesTheRightKernel(t *testing.T) {
	type celsius float32
	for _, check := range []func(*testing.T){
		checkInteger[int], checkInteger[int8], checkInteger[int16], checkInteger[int32], checkInteger[int64], checkInteger[uintptr],
		checkInteger[uint], checkInteger[uint8], checkInteger[uint16], checkInteger[uint32], checkInteger[uint64],
	} {
		check(t)
	}
	random := rand.New(rand.NewPCG(3, 4))
	whole := func() float64 { return float64(random.IntN(2001) - 1000) } // exact, with or without fused operations
	checkReal(t, random.NormFloat64)
	checkReal(t, func() celsius { return celsius(random.NormFloat64()) })
	checkField(t, func() complex128 { return complex(whole(), whole()) })
	checkField(t, func() complex64 { return complex64(complex(whole(), whole())) })
}

func TestAShortOperandPanicsBeforeAVectorKernelReadsPastIt(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("no panic")
		}
	}()
	long := make([]float64, 64)
	Sum(long, long, long[:63])
}

func TestAKernelAllocatesNothing(t *testing.T) {
	sum, data := realTable[float64]()[OpSum], make([]byte, 800)
	if n := testing.AllocsPerRun(10, func() { Apply(sum, data, data, data) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
