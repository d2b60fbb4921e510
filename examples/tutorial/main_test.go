package main

import (
	"math"
	"testing"

	"github.com/covey-mpi/covey/mpi"
	"github.com/covey-mpi/covey/mpi/mpitest"
)

func TestEveryRankGetsPi(t *testing.T) {
	for _, ranks := range []int{1, 2, 5} {
		mpitest.Run(t, ranks, func(world *mpi.Comm) error {
			pi, err := integrate(world, 1000)
			if math.Abs(pi-math.Pi) > 1e-6 {
				t.Errorf("rank %d of %d got %v", world.Rank(), ranks, pi)
			}
			return err
		})
	}
}
