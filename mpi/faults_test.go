package mpi_test

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/covey-mpi/covey/mpi"
	"github.com/covey-mpi/covey/mpi/mpitest"
)

func TestSurvivorsFindAcknowledgeAndShedALostRank(t *testing.T) {
	mpitest.Run(t, 3, func(world *mpi.Comm) error {
		if world.Rank() == 1 {
			mpitest.Kill(world)
		}
		if _, err := mpi.Recv(world, []int{0}, mpi.AnySource, 0); !errors.Is(err, mpi.ErrProcFailed) {
			return fmt.Errorf("a receive from any source gave %w", err)
		}
		if all, err := world.Agree(world.Rank() == 0); all || !errors.Is(err, mpi.ErrProcFailed) {
			return fmt.Errorf("the first agreement gave %v and %w", all, err)
		}
		if lost, err := world.AckFailed(); err != nil || !slices.Equal(lost, []int{1}) {
			return fmt.Errorf("the lost ranks are %v (%w)", lost, err)
		}
		if _, err := mpi.Sendrecv(world, []int{0}, 2-world.Rank(), 0, []int{0}, mpi.AnySource, 0); err != nil {
			return err
		}
		if all, err := world.Agree(true); !all || err != nil {
			return fmt.Errorf("the second agreement gave %v and %w", all, err)
		}
		if world.Rank() == 2 {
			if err := world.Revoke(); err != nil {
				return err
			}
		}
		if _, err := mpi.Recv(world, []int{0}, 2, 1); !errors.Is(err, mpi.ErrRevoked) || !world.Revoked() {
			return fmt.Errorf("a receive after the revocation gave %w", err)
		}
		shrunk, err := world.Shrink()
		if err != nil {
			return err
		}
		if ranks := shrunk.RanksIn(world); !slices.Equal(ranks, []int{0, 2}) {
			return fmt.Errorf("the survivors are %v", ranks)
		}
		return shrunk.Barrier()
	}, mpitest.FaultTolerant)
}

// With over a hundred ranks, the contexts take several notices.
func TestALargeCommunicatorShrinks(t *testing.T) {
	mpitest.Run(t, 130, func(world *mpi.Comm) error {
		if world.Rank() < 3 {
			mpitest.Kill(world)
		}
		shrunk, err := world.Shrink()
		if err == nil && (shrunk.Size() != 127 || shrunk.Rank() != world.Rank()-3) {
			err = fmt.Errorf("it is rank %d of %d", shrunk.Rank(), shrunk.Size())
		}
		return err
	}, mpitest.FaultTolerant)
}

func TestALoopCountsEachStepOnceWhoeverDiesInIt(t *testing.T) {
	const steps = 30
	var histories sync.Map
	mpitest.Run(t, 7, func(world *mpi.Comm) error {
		var doom sync.Once
		sizes, _, err := mpi.Loop[[]int]{Step: func(c *mpi.Comm, sizes []int) ([]int, bool, error) {
			if world.Rank() < 3 && len(sizes) == 5*world.Rank() {
				doom.Do(func() { time.AfterFunc(200*time.Microsecond, func() { mpitest.Kill(world) }) })
			}
			sum := []int{1}
			err := mpi.Allreduce(c, sum, sum, mpi.Sum)
			return append(slices.Clone(sizes), sum[0]), len(sizes) >= steps && sum[0] == 4, err
		}}.Run(world, nil)
		if world.Rank() >= 3 {
			histories.Store(fmt.Sprint(sizes), true)
		}
		return err
	}, mpitest.FaultTolerant)
	var all []any
	for history := range histories.Range {
		all = append(all, history)
	}
	if len(all) != 1 {
		t.Errorf("the survivors' histories are %v", all)
	}
}

func TestAnErrorOfTheProgramsOwnEndsALoopOnAllRanks(t *testing.T) {
	own := errors.New("no such input")
	mpitest.Run(t, 3, func(world *mpi.Comm) error {
		state, _, err := mpi.Loop[int]{Step: func(c *mpi.Comm, step int) (int, bool, error) {
			if step == 2 && c.Rank() == 1 {
				return 0, false, own
			}
			return step + 1, false, c.Barrier()
		}}.Run(world, 0)
		if state != 2 || err == nil || errors.Is(err, own) != (world.Rank() == 1) {
			return fmt.Errorf("the loop ended at step %d with %w", state, err)
		}
		return nil
	})
}
