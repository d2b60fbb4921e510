package main

import (
	"maps"
	"testing"

	"github.com/covey-mpi/covey/mpi"
	"github.com/covey-mpi/covey/mpi/mpitest"
)

func TestEachRankFindsTheDistancesOfItsOwnVertices(t *testing.T) {
	edges := [][]int{{1, 2}, {3}, {3, 0}, {5}, {0}, {}}
	want := []map[int]int{{0: 0, 2: 1}, {1: 1, 3: 2, 5: 3}}
	mpitest.Run(t, 2, func(world *mpi.Comm) error {
		got, err := search(world, func(v int) []int { return edges[v] })
		if !maps.Equal(got, want[world.Rank()]) {
			t.Errorf("rank %d found %v", world.Rank(), got)
		}
		return err
	})
}

func TestProgramAcceptsItsOwnResult(t *testing.T) {
	for _, vertices := range []int{1, 6000} {
		mpitest.Run(t, 5, func(world *mpi.Comm) error { return run(world, arithmetic(vertices)) })
	}
}
