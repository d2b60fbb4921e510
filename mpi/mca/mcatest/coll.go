//go:build linux && !portable

package mcatest

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/components"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/mpi"
)

// Coll runs each operation on 1 to 9 ranks and on 17, with the component ahead of Covey's own, and compares
// the results with the right ones. It varies the length, the root, the reduction and the use of one buffer
// for input and output. It fails if the component has chosen no algorithm for any of those calls.
func Coll(t *testing.T, name string, params ...string) {
	all := components.All()
	component, chosen := find(t, all, all.Coll, name), new(atomic.Bool)
	open := component.Open
	component.Open = func(r *param.Registry) (param.Offer[coll.Module], error) {
		offer, err := open(r)
		if err != nil {
			t.Errorf("%s declines: %v", name, err)
		}
		return param.Offer[coll.Module]{Module: watched{offer.Module, chosen}, Priority: math.MaxInt32}, err
	}
	params = slices.Concat(params, []string{"coll=basic," + name})
	for _, ranks := range []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 17} {
		t.Run(fmt.Sprint(ranks, "ranks"), func(t *testing.T) {
			watch(t)
			var entered atomic.Int64
			job(t, ranks, all, params, func(world *mpi.Comm) error { return collectives(world, &entered) })
		})
	}
	if !chosen.Load() && !t.Failed() {
		t.Errorf("%s has chosen no algorithm, so nothing of it was checked", name)
	}
}

// watched notes that a module has chosen an algorithm.
type watched struct {
	coll.Module
	chosen *atomic.Bool
}

func (w watched) Choose(ranks *coll.Participants, shape coll.Shape) coll.Algorithm {
	algorithm := w.Module.Choose(ranks, shape)
	if algorithm != nil {
		w.chosen.Store(true)
	}
	return algorithm
}

// affine is the map x -> a*x + b, with a count. Composition does not commute, and the 12 bytes show up
// a cut that assumes a power of two.
type affine struct{ A, B, N uint32 }

func compose(x, y affine) affine { return affine{x.A * y.A, x.B*y.A + y.B, x.N + y.N} }

func number(from, to, i int) uint32 { return uint32(from*1_000_003+to*10_007+i+1) * 2654435761 }

func affineOf(from, to, i int) affine {
	n := number(from, to, i)
	return affine{n | 1, n >> 7, 1}
}

func collectives(world *mpi.Comm, entered *atomic.Int64) error {
	size := world.Size()
	for i, count := range []int{0, 1, 3, 4, size + 1, 257, 1500, 24_000 / size} {
		for _, inPlace := range []bool{false, true} {
			c := trial{world, count, (i + count) % size, inPlace}
			err := cmp.Or(
				c.barrier(entered), c.bcast(), c.allgather(), c.alltoall(), c.sameBits(),
				reductions(c, affineOf, mpi.Elementwise(compose)), reductions(c, number, mpi.Sum),
			)
			if err != nil {
				return fmt.Errorf("with %d elements, root %d and in place %t: %w", count, c.root, inPlace, err)
			}
		}
	}
	return nil
}

// trial is one way to call every operation.
type trial struct {
	*mpi.Comm
	count, root int
	inPlace     bool
}

// block is the data that one rank has for another.
func block[T any](c trial, element func(from, to, i int) T, from, to int) []T {
	b := make([]T, c.count)
	for i := range b {
		b[i] = element(from, to, i)
	}
	return b
}

func compare[T comparable](operation string, err error, got, want []T) error {
	if err != nil {
		return fmt.Errorf("%s: %w", operation, err)
	}
	for i := range want {
		if got[i] != want[i] {
			return fmt.Errorf("%s: element %d is %v, not %v", operation, i, got[i], want[i])
		}
	}
	return nil
}

// output returns the buffer for a result that is as long as the input.
func output[T any](c trial, in []T) []T {
	if c.inPlace {
		return in
	}
	return make([]T, len(in))
}

// barrier counts the ranks that have entered. A scan and a scatter, which no component can replace, then
// keep every rank from entering the next before all have looked.
func (c trial) barrier(entered *atomic.Int64) error {
	entered.Add(1)
	err := c.Barrier()
	if inside := entered.Load() % int64(c.Size()); err == nil && inside != 0 {
		err = fmt.Errorf("barrier: a rank has left when only %d have entered", inside)
	}
	return cmp.Or(err, mpi.Scan(c.Comm, []int{1}, []int{0}, mpi.Sum), mpi.Scatter(c.Comm, make([]int, c.Size()), []int{0}, c.Size()-1))
}

func (c trial) bcast() error {
	data := block(c, affineOf, c.Rank(), 0)
	return compare("bcast", mpi.Bcast(c.Comm, data, c.root), data, block(c, affineOf, c.root, 0))
}

func (c trial) allgather() error {
	var want []affine
	for from := range c.Size() {
		want = append(want, block(c, affineOf, from, 0)...)
	}
	in, out := block(c, affineOf, c.Rank(), 0), make([]affine, len(want))
	if c.inPlace {
		in = append(out[c.Rank()*c.count:][:0], in...)
	}
	return compare("allgather", mpi.Allgather(c.Comm, in, out), out, want)
}

func (c trial) alltoall() error {
	var in, want []affine
	for peer := range c.Size() {
		in, want = append(in, block(c, affineOf, c.Rank(), peer)...), append(want, block(c, affineOf, peer, c.Rank())...)
	}
	out := output(c, in)
	return compare("alltoall", mpi.Alltoall(c.Comm, in, out), out, want)
}

func reductions[T comparable](c trial, element func(from, to, i int) T, op mpi.Op[T]) error {
	want := block(c, element, 0, 0)
	for from := 1; from < c.Size(); from++ {
		op(want, want, block(c, element, from, 0))
	}
	in := block(c, element, c.Rank(), 0)
	out := output(c, in)
	everywhere := compare("allreduce", mpi.Allreduce(c.Comm, in, out, op), out, want)
	in = block(c, element, c.Rank(), 0)
	out = output(c, in)
	if c.Rank() != c.root {
		out, want = nil, nil
	}
	return cmp.Or(everywhere, compare("reduce", mpi.Reduce(c.Comm, in, out, op, c.root), out, want))
}

// sameBits sums floats, whose rounding shows the order in which they were added.
func (c trial) sameBits() error {
	in := block(c, func(from, _, i int) float32 { return float32(math.Exp(9 * math.Sin(float64(from*40+i)))) }, c.Rank(), 0)
	out := output(c, in)
	err := mpi.Allreduce(c.Comm, in, out, mpi.Sum)
	first := make([]float32, c.count)
	err = cmp.Or(err, mpi.Scatter(c.Comm, slices.Repeat(out, c.Size()), first, 0))
	return compare("allreduce, against rank 0's result", err, out, first)
}
