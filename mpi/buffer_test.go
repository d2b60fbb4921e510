package mpi_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/covey-mpi/covey/mpi"
	"github.com/covey-mpi/covey/mpi/mpitest"
)

// fill returns n numbers, of which number i is f(i).
func fill(n int, f func(i int) int32) []int32 {
	s := make([]int32, n)
	for i := range s {
		s[i] = f(i)
	}
	return s
}

// Every call moves a column of rank 0 into a box of rank 1, which is the middle of n by 4 by 3.
func TestABufferMovesOnlyItsElements(t *testing.T) {
	type buffer = mpi.Buffer[int32]
	counted := func(status mpi.Status, err error) (int, error) { return status.Count, err }
	moves := map[string]func(c *mpi.Comm, b buffer) (count int, err error){
		"blocking": func(c *mpi.Comm, b buffer) (int, error) {
			if c.Rank() == 0 {
				return 0, b.Send(c, 1, 0)
			}
			return counted(b.Recv(c, 0, 0))
		},
		"nonblocking": func(c *mpi.Comm, b buffer) (int, error) {
			r, err := []func(*mpi.Comm, int, int) (mpi.Request, error){b.Isend, b.Irecv}[c.Rank()](c, 1-c.Rank(), 0)
			if err != nil {
				return 0, err
			}
			return counted(r.Wait())
		},
		"replace": func(c *mpi.Comm, b buffer) (int, error) {
			return counted(b.Sendrecv(c, 1-c.Rank(), 0, b, 1-c.Rank(), 0))
		},
		"bcast": func(c *mpi.Comm, b buffer) (int, error) { return -1, b.Bcast(c, 0) },
	}
	for name, move := range moves {
		for _, n := range []int{0, 1, 33, 40000} {
			job := func(world *mpi.Comm) error {
				s := fill(12*n, func(i int) int32 { return int32(i * (1 - world.Rank())) })
				b, err := mpi.Strided(s, 2*n, 1, 5)
				if world.Rank() == 1 {
					b, err = mpi.Subarray(s, []int{n, 4, 3}, []int{0, 1, 1}, []int{n, 2, 1})
				}
				if err != nil {
					return err
				}
				count, err := move(world, b)
				want := make([]int32, 12*n)
				for i := range n {
					want[12*i+4], want[12*i+7] = int32(10*i), int32(10*i+5)
				}
				if world.Rank() == 1 && (!slices.Equal(s, want) || count != 2*n && count != -1) {
					return errors.Join(err, fmt.Errorf("%s of %d: received %d elements, or the wrong ones", name, 2*n, count))
				}
				return err
			}
			mpitest.Run(t, 2, job)
			mpitest.Run(t, 2, job, "btl=self,"+transports[len(transports)-1])
		}
	}
}

func TestABufferIsCheckedWhenItIsMade(t *testing.T) {
	s := make([]int32, 10)
	failure := func(_ any, err error) error { return err }
	for i, c := range []struct{ got, want error }{
		{failure(mpi.Strided(s, 4, 1, 3)), nil},
		{failure(mpi.Strided(s, 1, 10, -7)), nil},
		{failure(mpi.Strided([]int32(nil), 0, 5, 5)), nil},
		{failure(mpi.Strided(make([]struct{}, 10), 4, 1, 3)), nil},
		{failure(mpi.Strided(s, 4, 2, 3)), mpi.ErrCount},
		{failure(mpi.Strided(s, 1, 11, 0)), mpi.ErrCount},
		{failure(mpi.Strided(s, -1, 1, 1)), mpi.ErrCount},
		{failure(mpi.Strided(s, 3, 1, math.MinInt)), mpi.ErrArg},
		{failure(mpi.Strided(s, math.MaxInt, 1, math.MaxInt)), mpi.ErrCount},
		{failure(mpi.Strided(s, 2, 2, 1)), mpi.ErrArg},
		{failure(mpi.Strided(make([]string, 2), 1, 1, 1)), mpi.ErrType},
		{failure(mpi.Subarray(s, []int{2, 5}, []int{1, 2}, []int{1, 3})), nil},
		{failure(mpi.Subarray(s, []int{2, 5}, []int{1, 2}, []int{1, 4})), mpi.ErrArg},
		{failure(mpi.Subarray(s, []int{2, 5}, []int{-1, 0}, []int{1, 1})), mpi.ErrArg},
		{failure(mpi.Subarray(s, []int{2, 5}, []int{0}, []int{1, 1})), mpi.ErrArg},
		{failure(mpi.Subarray(s, nil, nil, nil)), mpi.ErrArg},
		{failure(mpi.Subarray(s, []int{3, 4}, []int{0, 0}, []int{1, 1})), mpi.ErrCount},
		{failure(mpi.Subarray(s, []int{math.MaxInt, math.MaxInt, 4}, []int{0, 0, 0}, []int{1, 1, 1})), mpi.ErrCount},
	} {
		if !errors.Is(c.got, c.want) {
			t.Errorf("case %d: %v, not %v", i, c.got, c.want)
		}
	}
}

func TestBufferSendrecvAllocatesNothingAndRefusesASharedStart(t *testing.T) {
	mpitest.Run(t, 1, func(world *mpi.Comm) error {
		s := fill(8, func(i int) int32 { return int32(i) })
		even, _ := mpi.Strided(s, 4, 1, 2)
		odd, _ := mpi.Strided(s[1:], 4, 1, 2)
		pairs, _ := mpi.Strided(s, 2, 2, 4)
		if _, err := even.Sendrecv(world, 0, 0, pairs, 0, 0); !errors.Is(err, mpi.ErrBuffer) {
			t.Errorf("overlap: %v", err)
		}
		n := testing.AllocsPerRun(10, func() { _, _ = even.Sendrecv(world, 0, 0, odd, 0, 0) })
		if n != 0 || !slices.Equal(s, []int32{0, 0, 2, 2, 4, 4, 6, 6}) {
			t.Errorf("%v allocations, and %v", n, s)
		}
		return nil
	})
}
