package mpi

import "testing"

func sumOf[T Number]() Op[T] { return Sum[T] }

// shiftAndSum does not commute, though it calls an Op that does.
func shiftAndSum[T Integer](dst, a, b []T) {
	for i := range dst {
		a[i] <<= 1
	}
	Sum(dst, a, b)
}

func TestOnlyThePredefinedOpsCommuteHoweverTheyAreNamed(t *testing.T) {
	type count int
	for range 2 { // the second answer is a kept one
		for i, got := range []bool{
			commutes(Sum[int]), commutes(sumOf[int]()), commutes(sumOf[count]()), commutes(Prod[complex64]), commutes(Min[float64]),
			commutes(Max[uint8]), commutes(BitAnd[int]), commutes(BitOr[int]), commutes(BitXor[int]), commutes(And[bool]), commutes(Or[bool]),
			commutes(MinLoc[int]), commutes(MaxLoc[float32]),
			!commutes(shiftAndSum[int]), !commutes(Elementwise(func(a, b int) int { return a - b })),
			!commutes(func(dst, a, b []int) { Sum(dst, a, b) }),
		} {
			if !got {
				t.Errorf("Op %d is taken for the wrong kind", i)
			}
		}
	}
	Sum[int](nil, nil, nil) // the program's own empty call must not panic
}
