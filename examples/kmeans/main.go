// Kmeans clusters points that are spread over the ranks, by Lloyd's method. Its sums are exact, so
// the centres have the same bits on any number of ranks. It checks them against the centres that
// the points were drawn around.
//
//	covey run -n 4 ./examples/kmeans [-points 1000000]
package main

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/covey-mpi/covey/mpi"
)

type point struct{ X, Y float64 }

func (p point) distance(q point) float64 { return math.Hypot(p.X-q.X, p.Y-q.Y) }

// truth is the centres of the clusters, each of which has a standard deviation of 1.
var truth = []point{{0, 0}, {30, 5}, {-10, 40}, {25, -35}}

func main() {
	count := flag.Int("points", 1_000_000, "points on all ranks together")
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error {
		centres, err := run(world, *count)
		if err == nil && world.Rank() == 0 {
			fmt.Println("the centres are", centres)
		}
		return err
	})
}

func run(world *mpi.Comm, count int) ([]point, error) {
	if count < len(truth) {
		return nil, fmt.Errorf("%d points are too few for %d clusters", count, len(truth))
	}
	var points []point
	for i := count * world.Rank() / world.Size(); i < count*(world.Rank()+1)/world.Size(); i++ {
		random, centre := rand.New(rand.NewPCG(1, uint64(i))), truth[i%len(truth)]
		points = append(points, point{centre.X + random.NormFloat64(), centre.Y + random.NormFloat64()})
	}
	centres, err := farApart(world, points, len(truth))
	for moved := true; moved && err == nil; {
		before := centres
		centres, err = improve(world, points, centres)
		moved = !slices.Equal(before, centres)
	}
	if err != nil {
		return nil, err
	}
	for _, want := range truth {
		if _, distance := nearest(centres, want); distance > 12/math.Sqrt(float64(count)) {
			return nil, fmt.Errorf("none of %v is near %v", centres, want)
		}
	}
	return centres, nil
}

func nearest(centres []point, p point) (index int, distance float64) {
	distance = math.Inf(1)
	for i, centre := range centres {
		if d := centre.distance(p); d < distance {
			index, distance = i, d
		}
	}
	return index, distance
}

// farApart chooses k of all the points, each as far as can be from those before it.
func farApart(world *mpi.Comm, points []point, k int) (centres []point, err error) {
	for range k {
		var candidate point
		farthest := mpi.Located[float64]{Value: -1, At: world.Rank()}
		for _, p := range points {
			if _, distance := nearest(centres, p); distance > farthest.Value {
				candidate, farthest.Value = p, distance
			}
		}
		farthest, err = mpi.AllreduceValue(world, farthest, mpi.MaxLoc)
		if err != nil {
			return nil, err
		}
		candidate, err = mpi.BcastValue(world, candidate, farthest.At)
		if err != nil {
			return nil, err
		}
		centres = append(centres, candidate)
	}
	return centres, nil
}

// improve moves each centre to the mean of the points that are nearest to it.
func improve(world *mpi.Comm, points, centres []point) ([]point, error) {
	k := len(centres)
	sums := make([]mpi.ExactSum, 3*k)
	xs, ys, members := sums[:k], sums[k:2*k], sums[2*k:]
	for _, p := range points {
		i, _ := nearest(centres, p)
		xs[i].Add(p.X)
		ys[i].Add(p.Y)
		members[i].Add(1)
	}
	if err := mpi.Allreduce(world, sums, sums, mpi.SumExact); err != nil {
		return nil, err
	}
	means := slices.Clone(centres)
	for i := range means {
		if n := members[i].Float64(); n > 0 {
			means[i] = point{xs[i].Float64() / n, ys[i].Float64() / n}
		}
	}
	return means, nil
}
