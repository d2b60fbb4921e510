package mpi_test

import (
	"fmt"
	"log"

	"github.com/covey-mpi/covey/mpi"
	"github.com/covey-mpi/covey/mpi/mpitest"
)

// The ranks count themselves in each of three steps. Rank 2 dies in the second, which the others then repeat.
func ExampleLoop() {
	err := mpitest.Job(3, func(world *mpi.Comm) error {
		loop := mpi.Loop[[]int]{Step: func(c *mpi.Comm, counts []int) ([]int, bool, error) {
			if world.Rank() == 2 && len(counts) == 1 {
				mpitest.Kill(c)
			}
			n, err := mpi.AllreduceValue(c, 1, mpi.Sum)
			return append(counts, n), len(counts) == 2, err
		}}
		counts, _, err := loop.Run(world, nil)
		if world.Rank() == 0 {
			fmt.Println(counts)
		}
		return err
	}, mpitest.FaultTolerant)
	if err != nil {
		log.Fatal(err)
	}
	// Output: [3 2 2]
}
