package mpi_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/covey-mpi/covey/mpi"
	"github.com/covey-mpi/covey/mpi/mpitest"
)

func TestARequestInFlightAllowsNoExtraFree(t *testing.T) {
	mpitest.Run(t, 2, func(world *mpi.Comm) error {
		dup, err := world.Dup()
		if err != nil {
			return err
		}
		if world.Rank() == 1 { // it enters the barriers only once rank 0 has tried
			_, err = mpi.Recv(world, []int{}, 0, 0)
		}
		onWorld, err1 := world.Ibarrier()
		onDup, err2 := dup.Ibarrier()
		if err := errors.Join(err, err1, err2, dup.Free()); err != nil {
			return err
		}
		if predefined, again := world.Free(), dup.Free(); !errors.Is(predefined, mpi.ErrComm) || !errors.Is(again, mpi.ErrComm) {
			return fmt.Errorf("freeing the world gives %w, and freeing twice %w", predefined, again)
		}
		if world.Rank() == 0 {
			err = mpi.Send(world, []int{}, 1, 0)
		}
		return errors.Join(err, mpi.WaitAll(onWorld, onDup), world.Barrier())
	})
}

func TestPersistentRequestsOutliveTheirCommunicator(t *testing.T) {
	for _, checking := range []string{"mpi_check=0", "mpi_check=1"} {
		mpitest.Run(t, 2, func(world *mpi.Comm) error {
			dup, err := world.Dup()
			if err != nil {
				return err
			}
			other, got := 1-world.Rank(), []int{-1}
			send, err1 := mpi.SendInit(dup, []int{world.Rank()}, other, 0)
			recv, err2 := mpi.RecvInit(dup, got, other, 0)
			barrier, err3 := dup.BarrierInit()
			err = errors.Join(err1, err2, err3, dup.Free())
			var started []mpi.Request
			for _, p := range []*mpi.Persistent{send, recv, barrier} {
				r, failure := p.Start()
				started, err = append(started, r), errors.Join(err, failure)
			}
			if err := errors.Join(err, mpi.WaitAll(started...)); err != nil || got[0] != other {
				return fmt.Errorf("got %d: %w", got[0], err)
			}
			return nil
		}, checking)
	}
}
