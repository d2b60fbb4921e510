package main

import (
	"slices"
	"testing"

	"github.com/covey-mpi/covey/mpi"
	"github.com/covey-mpi/covey/mpi/mpitest"
)

func TestCentresHaveTheSameBitsOnAnyNumberOfRanks(t *testing.T) {
	for _, count := range []int{4, 5000} {
		var first []point
		for _, ranks := range []int{1, 2, 5} {
			found := make([][]point, ranks)
			mpitest.Run(t, ranks, func(world *mpi.Comm) (err error) {
				found[world.Rank()], err = run(world, count)
				return err
			})
			if ranks == 1 {
				first = found[0]
			} else if last := found[ranks-1]; !slices.Equal(last, first) {
				t.Errorf("%d ranks found %v, and one found %v", ranks, last, first)
			}
		}
	}
}
