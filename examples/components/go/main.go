// This program has two components of its own, which it adds by importing them:
//
//	go build && mpirun --mca btl self,socket --mca coll_base_verbose 1 -n 4 ./components
package main

import (
	"fmt"

	"github.com/covey-mpi/covey/mpi"

	_ "example.com/components/chain"
	_ "example.com/components/socket"
)

func main() {
	mpi.Main(func(world *mpi.Comm) error {
		sum := []int{world.Rank()}
		if err := mpi.Allreduce(world, sum, sum, mpi.Sum); err != nil {
			return err
		}
		fmt.Printf("rank %d has %d\n", world.Rank(), sum[0])
		return nil
	})
}
