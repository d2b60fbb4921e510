package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"time"

	"github.com/covey-mpi/covey/mpi"
)

// A program that has a main function of its own. Started without covey run, it is a job of one rank.
func ExampleInit() {
	world, err := mpi.Init()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("rank", world.Rank(), "of", world.Size())
	if err := mpi.Finalize(); err != nil {
		log.Fatal(err)
	}
	// Output: rank 0 of 1
}

func ExampleAllreduceValue() {
	onRanks(4, func(world *mpi.Comm) error {
		most, err := mpi.AllreduceValue(world, 10*world.Rank(), mpi.Max)
		if world.Rank() == 0 {
			fmt.Println(most)
		}
		return err
	})
	// Output: 30
}

func ExampleReduceValue() {
	union := mpi.Elementwise(func(a, b map[string]int) map[string]int {
		maps.Copy(a, b)
		return a
	})
	onRanks(3, func(world *mpi.Comm) error {
		name := []string{"ann", "bob", "cy"}[world.Rank()]
		ranks, err := mpi.ReduceValue(world, map[string]int{name: world.Rank()}, union, 0)
		if world.Rank() == 0 {
			fmt.Println(ranks)
		}
		return err
	})
	// Output: map[ann:0 bob:1 cy:2]
}

func ExampleScatterValue() {
	onRanks(3, func(world *mpi.Comm) error {
		word, err := mpi.ScatterValue(world, []string{"one", "two", "three"}, 0)
		if err != nil {
			return err
		}
		lengths, err := mpi.GatherValue(world, len(word), 0)
		if world.Rank() == 0 {
			fmt.Println(lengths)
		}
		return err
	})
	// Output: [3 3 5]
}

func ExampleMinLoc() {
	onRanks(3, func(world *mpi.Comm) error {
		cost := []float64{2.5, 0.5, 1}[world.Rank()]
		best, err := mpi.AllreduceValue(world, mpi.Located[float64]{Value: cost, At: world.Rank()}, mpi.MinLoc)
		if world.Rank() == 0 {
			fmt.Println("rank", best.At, "has", best.Value)
		}
		return err
	})
	// Output: rank 1 has 0.5
}

// Added in rank order, these numbers would give 0.
func ExampleReproducibleSum() {
	onRanks(2, func(world *mpi.Comm) error {
		sum, err := mpi.ReproducibleSum(world, [][]float64{{1e20, 1}, {-1e20}}[world.Rank()])
		if world.Rank() == 0 {
			fmt.Println(sum)
		}
		return err
	})
	// Output: 1
}

// A dot product whose bits do not depend on how the vectors are divided.
func ExampleExactSum() {
	onRanks(2, func(world *mpi.Comm) error {
		x, y := []float64{0.1, 0.2}, []float64{1, 2}
		dot := make([]mpi.ExactSum, 1)
		for i := range x {
			dot[0].Add(x[i] * y[i])
		}
		err := mpi.Allreduce(world, dot, dot, mpi.SumExact)
		if world.Rank() == 0 {
			fmt.Println(dot[0].Float64())
		}
		return err
	})
	// Output: 1
}

// The odd ranks write to rank 0, which does not know that they will.
func ExampleSparseAlltoall() {
	onRanks(4, func(world *mpi.Comm) error {
		out := map[int][]int{}
		if world.Rank()%2 == 1 {
			out[0] = []int{10 * world.Rank()}
		}
		in, err := mpi.SparseAlltoall(world, out)
		if world.Rank() == 0 {
			fmt.Println(in)
		}
		return err
	})
	// Output: map[1:[10] 3:[30]]
}

// Each rank fills its own part of a vector, and then gets the others.
func ExampleAllgathervInto() {
	onRanks(3, func(world *mpi.Comm) error {
		vector := make([]int, 6)
		parts := mpi.Cut(vector, []int{1, 3, 2})
		own := parts[world.Rank()]
		for i := range own {
			own[i] = world.Rank()
		}
		err := mpi.AllgathervInto(world, own, parts)
		if world.Rank() == 0 {
			fmt.Println(vector)
		}
		return err
	})
	// Output: [0 1 1 1 2 2]
}

func ExampleIndexed() {
	onRanks(2, func(world *mpi.Comm) error {
		if world.Rank() == 0 {
			border, err := mpi.Indexed([]int{10, 11, 12, 13, 14}, []int{4, 0, 1}, nil)
			if err != nil {
				return err
			}
			return border.Send(world, 1, 0)
		}
		values, _, err := mpi.RecvNew[int](world, 0, 0)
		fmt.Println(values)
		return err
	})
	// Output: [14 10 11]
}

// Rank 1 never comes to the barrier, so rank 0 gives up. The barrier is on a copy, and the world can still be used.
func ExampleComm_WithContext() {
	onRanks(2, func(world *mpi.Comm) error {
		c, err := world.Dup()
		if err == nil && world.Rank() == 0 {
			ctx, cancel := context.WithTimeout(context.Background(), 10*time.Millisecond)
			defer cancel()
			fmt.Println(c.WithContext(ctx).Barrier())
		}
		return errors.Join(err, world.Barrier())
	})
	// Output: mpi.Barrier on rank 0: context deadline exceeded
}

func ExampleWindow_Rget() {
	onRanks(2, func(world *mpi.Comm) error {
		w, err := mpi.NewWindow(world, []int{100 + world.Rank()})
		if err != nil {
			return err
		}
		theirs := []int{0}
		locked := w.LockAll()
		get, started := w.Rget(theirs, 1-world.Rank(), 0)
		_, err = get.Wait()
		if world.Rank() == 0 {
			fmt.Println(theirs)
		}
		return errors.Join(locked, started, err, w.UnlockAll(), w.Free())
	})
	// Output: [101]
}
