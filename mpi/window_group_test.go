package mpi_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/covey-mpi/covey/mpi"
	"github.com/covey-mpi/covey/mpi/mpitest"
)

func TestNeighboursAccessEachOtherBetweenPostAndWait(t *testing.T) {
	mpitest.Run(t, 3, func(world *mpi.Comm) error {
		local, next, previous := []int{-1}, (world.Rank()+1)%3, (world.Rank()+2)%3
		w, err := mpi.NewWindow(world, local)
		if err != nil {
			return err
		}
		err = errors.Join(w.Post(previous), w.Start(next), w.Put([]int{world.Rank()}, next, 0))
		if stray := w.Put([]int{9}, previous, 0); !errors.Is(stray, mpi.ErrRMASync) {
			t.Errorf("a put to a rank outside the epoch gave %v", stray)
		}
		if err = errors.Join(err, w.Complete(), w.Wait()); local[0] != previous {
			t.Errorf("rank %d holds %v", world.Rank(), local)
		}
		if part, _ := w.Shared(next); part != nil || !errors.Is(w.Post(3), mpi.ErrRank) {
			t.Errorf("the window shares %v, or took a post to no rank", part)
		}
		return errors.Join(err, w.Free())
	})
}

func TestRanksOfOneHostShareAnAllocatedWindow(t *testing.T) {
	if len(windowComponents) == 1 {
		t.Skip("the portable build has no osc sm")
	}
	mpitest.Run(t, 2, func(world *mpi.Comm) error {
		w, err := mpi.AllocateWindow[int16](world, 2+world.Rank())
		if err != nil {
			return err
		}
		w.Local()[1] = int16(5 + world.Rank())
		err = w.Fence()
		part, sharedErr := w.Shared(1 - world.Rank())
		if got := fmt.Sprint(part); got != []string{"[0 6 0]", "[0 5]"}[world.Rank()] {
			t.Errorf("rank %d sees %s", world.Rank(), got)
		}
		return errors.Join(err, sharedErr, w.Free())
	})
}
