package mpi_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/covey-mpi/covey/mpi"
	"github.com/covey-mpi/covey/mpi/mpitest"
)

// The target is outside MPI, waiting for a channel, while the origin works.
func TestAWindowIsServedWhileItsOwnerIsAway(t *testing.T) {
	for _, component := range windowComponents {
		finished := make(chan struct{})
		mpitest.Run(t, 2, func(world *mpi.Comm) error {
			w, err := mpi.AllocateWindow[int32](world, 3)
			if err != nil {
				return err
			}
			if world.Rank() == 0 {
				useWindow(t, w)
				close(finished)
			}
			<-finished
			if err = w.Sync(); world.Rank() == 1 && fmt.Sprint(w.Local()) != "[-4 7 9]" {
				t.Errorf("%s: the target holds %v", component, w.Local())
			}
			if err = errors.Join(err, w.Free()); !errors.Is(w.Fence(), mpi.ErrWin) {
				t.Error("a freed window took a fence")
			}
			return err
		}, "osc="+component)
	}
}

func useWindow(t *testing.T, w *mpi.Window[int32]) {
	old, now := make([]int32, 3), make([]int32, 3)
	err := errors.Join(w.Lock(1), w.Put([]int32{-1, 2, 9}, 1, 0), w.Flush(1), w.Accumulate([]int32{-5, 5, 5}, old, 1, 0, mpi.UpdateMax))
	added, addErr := w.Fetch(-3, 1, 0, mpi.UpdateSum)
	missed, missErr := w.CompareAndSwap(4, 6, 1, 1)
	swapped, swapErr := w.CompareAndSwap(5, 7, 1, 1)
	_, outside := w.Fetch(1, 1, 3, mpi.UpdateSum)
	err = errors.Join(err, addErr, missErr, swapErr, w.Unlock(1), w.LockShared(1), w.Get(now, 1, 0), w.Unlock(1))
	if got := fmt.Sprint(old, added, missed, swapped, now, err); got != "[-1 2 9] -1 5 5 [-4 7 9] <nil>" {
		t.Errorf("got %s", got)
	}
	if _, late := w.Fetch(1, 1, 0, mpi.UpdateSum); !errors.Is(outside, mpi.ErrRMARange) || !errors.Is(late, mpi.ErrRMASync) {
		t.Errorf("outside the window: %v; outside an epoch: %v", outside, late)
	}
}

func TestABoxOfAWindowIsPutAndGot(t *testing.T) {
	for _, component := range windowComponents {
		mpitest.Run(t, 2, func(world *mpi.Comm) error {
			w, err := mpi.AllocateWindow[int16](world, 1+3*4)
			if err != nil {
				return err
			}
			peer, shape, row := 1-world.Rank(), []int{3, 4}, make([]int16, 4)
			err = errors.Join(w.Fence(), w.PutSubarray([]int16{1, 2, 3, 4}, peer, 1, shape, []int{1, 2}, []int{2, 2}),
				w.Fence(), w.GetSubarray(row, peer, 1, shape, []int{2, 0}, []int{1, 4}),
				w.GetSubarray(nil, peer, 1, shape, []int{0, 0}, []int{0, 4}))
			short := w.PutSubarray(row[:3], peer, 1, shape, []int{0, 0}, []int{1, 4})
			outside := w.PutSubarray([]int16{9, 9, 9}, peer, 2, shape, []int{0, 3}, []int{3, 1})
			err = errors.Join(err, w.Fence())
			if got := fmt.Sprint(w.Local(), row); got != "[0 0 0 0 0 0 0 1 2 0 0 3 4] [0 0 3 4]" {
				t.Errorf("%s: got %s", component, got)
			}
			if !errors.Is(short, mpi.ErrCount) || !errors.Is(outside, mpi.ErrRMARange) {
				t.Errorf("%s: a short slice gave %v, and a box past the end %v", component, short, outside)
			}
			return errors.Join(err, w.Free())
		}, "osc="+component)
	}
}

func TestAWindowThatOneRankCannotMakeFailsOnAll(t *testing.T) {
	mpitest.Run(t, 2, func(world *mpi.Comm) error {
		if _, err := mpi.AllocateWindow[byte](world, -world.Rank()); !errors.Is(err, mpi.ErrCount) {
			t.Errorf("a negative length gave %v", err)
		}
		if _, err := mpi.NewWindow(world, []string{""}); !errors.Is(err, mpi.ErrType) {
			t.Errorf("strings gave %v", err)
		}
		return nil
	})
}

// A message wakes the writer in a period in which it holds readers back. That period must end although it sleeps again.
func TestASleepingWriterLetsAReaderThrough(t *testing.T) {
	t.Parallel()
	mpitest.Run(t, 3, func(world *mpi.Comm) error {
		w, err := mpi.AllocateWindow[int](world, 1)
		if err != nil {
			return err
		}
		switch world.Rank() {
		case 0:
			err = errors.Join(w.LockShared(0), world.Barrier(), second(mpi.Recv[int](world, nil, 1, 0)))
		case 1:
			err = world.Barrier()
			time.Sleep(1500 * time.Millisecond)
			err = errors.Join(err, mpi.Send[int](world, nil, 2, 0))
			time.Sleep(100 * time.Millisecond)
			err = errors.Join(err, w.LockShared(0), mpi.Send[int](world, nil, 0, 0))
		default:
			err = errors.Join(world.Barrier(), w.Lock(0), second(mpi.Recv[int](world, nil, 1, 0)))
		}
		return errors.Join(err, w.Unlock(0), w.Free())
	})
}
