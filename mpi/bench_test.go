package mpi_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/covey-mpi/covey/mpi"
	"github.com/covey-mpi/covey/mpi/mpitest"
)

// timed times a step on two ranks. Prepare returns each rank's.
func timed(b *testing.B, name string, prepare func(world *mpi.Comm) func() error) {
	b.Run(name, func(b *testing.B) {
		mpitest.Run(b, 2, func(world *mpi.Comm) error {
			step := prepare(world)
			for range mpitest.Loop(b, world) {
				if err := step(); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

var forever = context.Background()

func BenchmarkValueRoundTrip(b *testing.B) {
	type task struct {
		ID   int
		Name string
		Args []float64
	}
	timed(b, "struct", func(world *mpi.Comm) func() error {
		value, peer := task{1, "a task", []float64{1, 2, 3}}, 1-world.Rank()
		return func() (err error) {
			for turn := 0; turn < 2 && err == nil; turn++ {
				if turn == world.Rank() {
					err = mpi.SendValue(world, value, peer, 0)
				} else {
					value, _, err = mpi.RecvValue[task](forever, world, peer, 0)
				}
			}
			return err
		}
	})
}

func BenchmarkUnevenBlocks(b *testing.B) {
	for _, n := range []int{1, 1024} {
		for name, call := range map[string]func(world *mpi.Comm, out, in []int64, outs, ins [][]int64) error{
			"Alltoall":       func(c *mpi.Comm, out, in []int64, _, _ [][]int64) error { return mpi.Alltoall(c, out, in) },
			"AlltoallvInto":  func(c *mpi.Comm, _, _ []int64, outs, ins [][]int64) error { return mpi.AlltoallvInto(c, outs, ins) },
			"Allgather":      func(c *mpi.Comm, _, in []int64, outs, _ [][]int64) error { return mpi.Allgather(c, outs[0], in) },
			"AllgathervInto": func(c *mpi.Comm, _, _ []int64, outs, ins [][]int64) error { return mpi.AllgathervInto(c, outs[0], ins) },
		} {
			timed(b, fmt.Sprint(n, "/", name), func(world *mpi.Comm) func() error {
				out, in := make([]int64, 2*n), make([]int64, 2*n)
				outs, ins := slices.Collect(slices.Chunk(out, n)), slices.Collect(slices.Chunk(in, n))
				return func() error { return call(world, out, in, outs, ins) }
			})
		}
	}
}

func plainSum(c *mpi.Comm, values []float64) (sum float64, err error) {
	for _, x := range values {
		sum += x
	}
	return mpi.AllreduceValue(c, sum, mpi.Sum)
}

func BenchmarkSums(b *testing.B) {
	for _, c := range []struct{ n, exponents int }{{1, 1}, {1000, 1}, {1000, 200}, {5000, 1}, {1_000_000, 1}, {1_000_000, 200}} {
		for name, sum := range map[string]func(*mpi.Comm, []float64) (float64, error){"plain": plainSum, "reproducible": mpi.ReproducibleSum} {
			timed(b, fmt.Sprintf("%d/%d exponents/%s", c.n, c.exponents, name), func(world *mpi.Comm) func() error {
				values := make([]float64, c.n)
				for i := range values {
					values[i] = math.Ldexp(rand.NormFloat64(), rand.IntN(c.exponents))
				}
				return func() error { return second(sum(world, values)) }
			})
		}
	}
}
