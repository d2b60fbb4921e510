// Tutorial computes pi as the area under 4/(1+x²) from 0 to 1.
package main

import (
	"flag"
	"fmt"

	"github.com/covey-mpi/covey/mpi"
)

func main() {
	strips := flag.Int("strips", 100_000_000, "strips to cut the area into")
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error {
		pi, err := integrate(world, *strips)
		if err == nil && world.Rank() == 0 {
			fmt.Printf("pi is %.10f, say %d ranks\n", pi, world.Size())
		}
		return err
	})
}

func integrate(world *mpi.Comm, strips int) (float64, error) {
	var area float64
	for i := world.Rank(); i < strips; i += world.Size() {
		x := (float64(i) + 0.5) / float64(strips)
		area += 4 / (1 + x*x) / float64(strips)
	}
	return mpi.AllreduceValue(world, area, mpi.Sum)
}
