package topo

import (
	"math"
	"slices"

	"github.com/covey-mpi/covey/internal/base/errs"
)

// Balance fills the zeros in dims so that their product is size. The numbers that it chooses do
// not increase, and the greatest and the least are as close as they can be.
func Balance(size int, dims []int) error {
	if size <= 0 || int64(size) > math.MaxInt32 {
		return errs.New(errs.Arg, "a grid of %d ranks is asked for, which is not from 1 to %d", size, math.MaxInt32)
	}
	rest, open := size, 0
	for i, n := range dims {
		switch {
		case n < 0:
			return errs.New(errs.Dims, "dims[%d] is %d, which is negative", i, n)
		case n == 0:
			open++
		case rest%n != 0:
			return errs.New(errs.Dims, "dims %v do not divide %d ranks", dims, size)
		default:
			rest /= n
		}
	}
	if open == 0 && rest != 1 {
		return errs.New(errs.Dims, "dims %v leave none to choose, and do not make %d ranks", dims, size)
	}
	// No size has 32 factors above 1.
	s := search{divisors: divisorsOf(rest), trial: make([]int, min(open, 32))}
	s.extend(0, rest, rest)
	for i := range dims {
		if dims[i] != 0 {
			continue
		}
		dims[i] = 1
		if len(s.best) > 0 {
			dims[i], s.best = s.best[0], s.best[1:]
		}
	}
	return nil
}

func divisorsOf(n int) []int {
	var divisors []int
	for d := 1; d <= n/d; d++ {
		if n%d == 0 {
			divisors = append(divisors, d, n/d)
		}
	}
	slices.Sort(divisors)
	return slices.Compact(divisors)
}

// search tries factorings in lexical order, and keeps the first that no other beats.
type search struct{ divisors, trial, best []int }

func spread(factors []int) int { return factors[0] - factors[len(factors)-1] }

// beats reports whether trial is better than best: it has less spread, or the same spread and
// greater factors at its small end.
func (s *search) beats() bool {
	order := spread(s.trial) - spread(s.best)
	for i := len(s.best) - 1; i >= 0 && order == 0; i-- {
		order = s.best[i] - s.trial[i]
	}
	return order < 0
}

// extend chooses the factors of rest from a position on, none of them above limit.
func (s *search) extend(position, rest, limit int) {
	left := len(s.trial) - position
	if left == 0 {
		if rest == 1 && (s.best == nil || s.beats()) {
			s.best = slices.Clone(s.trial)
		}
		return
	}
	// The greatest factor to come is at least their geometric mean, and the least is at most that.
	mean := math.Pow(float64(rest), 1/float64(left))
	for _, d := range s.divisors {
		if d > limit || d > rest {
			return
		}
		if rest%d != 0 || float64(d)+1 < mean {
			continue
		}
		s.trial[position] = d
		if s.best != nil && s.trial[0]-int(mean+1e-6) > spread(s.best) {
			return
		}
		s.extend(position+1, rest/d, d)
	}
}
