package mpi_test

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/covey-mpi/covey/mpi"
)

func roundedOnce(values []float64) float64 {
	sum := new(big.Float).SetPrec(2400)
	for _, x := range values {
		sum.Add(sum, big.NewFloat(x))
	}
	nearest, _ := sum.Float64()
	return nearest
}

func TestExactSumsAreRoundedOnce(t *testing.T) {
	const most, least = math.MaxFloat64, math.SmallestNonzeroFloat64
	lists := [][]float64{
		nil, {1, -1}, {least, least}, {-least, 0x1p-1022}, {most, most, -most}, {most, most}, {-most, -0x1p970}, {most, 0x1p969},
		{1, 0x1p-53}, {1, 0x1p-53, least}, {-1, -0x1p-53, least}, {1 + 0x1p-52, 0x1p-53}, {1e300, 1, -1e300},
		slices.Repeat([]float64{0x1.fffffffffffffp+33}, 8000), slices.Repeat([]float64{0x1.fffffffffffffp+33}, 9000),
		slices.Repeat([]float64{-most}, 9000), slices.Repeat([]float64{0, -least, 0x1p-1022}, 3000),
	}
	// These are at the limits of what is added in floating point, and then beyond them.
	for _, x := range []float64{0x1.fffffffffffffp4, -0x1.fffffffffffffp4, 0x1p5, 0x1.0000000000001p-29, 0x1.000000000007fp0} {
		list := slices.Concat(slices.Repeat([]float64{1, -1}, 4), slices.Repeat([]float64{x, 0x1.0000000000001p-28, x}, 1200), slices.Repeat([]float64{-x}, 2400))
		lists = append(lists, list, slices.Concat([]float64{1e200, 1, 1e-200, -1e200}, list[:7], slices.Repeat([]float64{x}, 6000)))
	}
	// These fill a bin: its greatest value many times, and its least. The first three keep them out of a pair.
	for _, scale := range []float64{0x1p-1024, 1, 0x1p1000, 0x1p1008, 0x1p1015} {
		greatest, wide := 0x1.fffffffffffffp8*scale, []float64{1e200, 1, 1e-200, -1e200, -1, -1e-200, 0x1.0000008000001p1 * scale}
		lists = append(lists, slices.Concat(wide, slices.Repeat([]float64{greatest}, 4000), wide, slices.Repeat([]float64{-greatest}, 4000)))
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		centre, spread := random.IntN(1900)-1074, 1+random.IntN(45)<<random.IntN(3)
		list := make([]float64, []int{1, 3, 40, 1500, 4100}[random.IntN(5)])
		for i := range list {
			list[i] = math.Ldexp(random.NormFloat64(), centre+random.IntN(spread))
		}
		lists = append(lists, list)
	}
	for _, list := range lists {
		halves := make([]mpi.ExactSum, 2)
		halves[0].Add(list[:len(list)/2]...)
		halves[1].Add(list[len(list)/2:]...)
		mpi.SumExact(halves[:1], halves[:1], halves[1:])
		if sum, want := halves[0].Float64(), roundedOnce(list); math.Float64bits(sum) != math.Float64bits(want) {
			t.Errorf("%d values from %x add up to %x, not %x", len(list), list[:min(len(list), 3)], sum, want)
		}
	}
	for i, list := range [][]float64{{1, math.Inf(-1)}, {math.Inf(1), math.Inf(1)}, {math.Inf(1), math.Inf(-1)}, {math.NaN(), 1}} {
		var sum mpi.ExactSum
		sum.Add(slices.Repeat(list, 1+i%2*3000)...)
		if x, want := sum.Float64(), list[0]+list[1]; x != want && (i < 2 || !math.IsNaN(x)) {
			t.Errorf("%v add up to %v", list, x)
		}
	}
}

func TestReproducibleSumIsTheSameOnAnyNumberOfRanks(t *testing.T) {
	random, values := rand.New(rand.NewPCG(3, 4)), make([]float64, 5000)
	for i := range values {
		values[i] = math.Ldexp(random.NormFloat64(), random.IntN(60))
	}
	for _, list := range [][]float64{values, append(values[:100:100], 1e300, 1e-300, -1e300), {math.Inf(1), 1}, {0.1, 0.2, 0.3, 1e9, -0.7}, {math.MaxFloat64, math.MaxFloat64, -math.MaxFloat64}, nil} {
		want := roundedOnce(list)
		for _, n := range []int{1, 2, 5} {
			together(t, n, func(s side) {
				s.equal(got(mpi.ReproducibleSum(s.Comm, list[len(list)*s.Rank()/n:len(list)*(s.Rank()+1)/n])), want)
			})
		}
	}
}

// One side's sum fits the short form, and the other's does not.
func TestAnExactSumTravelsAsAValue(t *testing.T) {
	together(t, 2, func(s side) {
		var sum mpi.ExactSum
		sum.Add(1e100*float64(1-2*s.Rank()), 0.5)
		sum = got(mpi.AllreduceValue(s.Comm, sum, mpi.SumExact))
		s.equal(sum.Float64(), 1.0)
	})
}

func TestReproducibleSumRefusesAnIntercommunicator(t *testing.T) {
	together(t, 2, func(s side) {
		alone := got(s.Split(s.Rank(), 0))
		both := got(alone.Intercomm(0, s.Comm, s.peer, 0))
		values := [][]float64{{1}, {1e300, 1, 1e-300}}[s.Rank()]
		s.fails(second(mpi.ReproducibleSum(both, values)), mpi.ErrComm, "ReproducibleSum")
	})
}
