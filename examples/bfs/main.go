// Bfs finds how far each vertex of a graph is from vertex 0, by a breadth-first search. The vertices
// are dealt out to the ranks. In each round a rank tells the owners of the vertices that it has reached,
// and none knows in advance who will write to it. Rank 0 checks the distances against a search of its own.
//
//	covey run -n 4 ./examples/bfs [-vertices 1000000]
package main

import (
	"errors"
	"flag"
	"fmt"
	"maps"

	"github.com/covey-mpi/covey/mpi"
)

// graph returns the vertices that the edges from one lead to.
type graph func(vertex int) []int

// arithmetic returns a graph that needs no memory, and in which some vertices cannot be reached.
func arithmetic(vertices int) graph {
	return func(v int) []int { return []int{(2*v + 1) % vertices, (3*v + 7) % vertices} }
}

func main() {
	vertices := flag.Int("vertices", 1_000_000, "vertices in the graph")
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error {
		if *vertices < 1 {
			return fmt.Errorf("a graph of %d vertices has no vertex 0", *vertices)
		}
		return run(world, arithmetic(*vertices))
	})
}

func run(world *mpi.Comm, g graph) error {
	own, err := search(world, g)
	if err != nil {
		return err
	}
	parts, err := mpi.GatherValue(world, own, 0)
	if err != nil || world.Rank() != 0 {
		return err
	}
	all := map[int]int{}
	for _, part := range parts {
		maps.Copy(all, part)
	}
	if !maps.Equal(all, searchAlone(g)) {
		return errors.New("the distances differ from those that one rank finds")
	}
	fmt.Printf("%d ranks reached %d vertices\n", world.Size(), len(all))
	return nil
}

// search returns the distance of each of this rank's vertices that can be reached.
func search(world *mpi.Comm, g graph) (map[int]int, error) {
	distances := map[int]int{}
	reached := map[int][]int{0: {0}} // by their owner
	for distance, more := 0, true; more; distance++ {
		arrived, err := mpi.SparseAlltoall(world, reached)
		if err != nil {
			return nil, err
		}
		clear(reached)
		for _, vertices := range arrived {
			for _, v := range vertices {
				if _, known := distances[v]; known {
					continue
				}
				distances[v] = distance
				for _, next := range g(v) {
					owner := next % world.Size()
					reached[owner] = append(reached[owner], next)
				}
			}
		}
		more, err = mpi.AllreduceValue(world, len(reached) > 0, mpi.Or)
		if err != nil {
			return nil, err
		}
	}
	return distances, nil
}

func searchAlone(g graph) map[int]int {
	distances := map[int]int{0: 0}
	for queue := []int{0}; len(queue) > 0; queue = queue[1:] {
		for _, next := range g(queue[0]) {
			if _, known := distances[next]; !known {
				distances[next] = distances[queue[0]] + 1
				queue = append(queue, next)
			}
		}
	}
	return distances
}
