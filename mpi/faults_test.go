package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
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

// The earlier calls prepare the last one's schedule, so that it is deferred to its wait.
func TestARevocationEndsAnIdupThatHasBegun(t *testing.T) {
	mpitest.Run(t, 2, func(world *mpi.Comm) error {
		for round := 0; ; round++ {
			if round == 8 && world.Rank() == 1 {
				_, err := mpi.Recv(world, []int{0}, 0, 0)
				return expectRevoked(err)
			}
			_, request, err := world.Idup()
			if err != nil {
				return err
			}
			if round == 8 {
				err = world.Revoke()
				_, ended := request.Wait()
				return errors.Join(err, expectRevoked(ended))
			}
			if _, err := request.Wait(); err != nil {
				return err
			}
			if _, err := world.Agree(true); err != nil {
				return err
			}
		}
	}, mpitest.FaultTolerant)
}

func expectRevoked(err error) error {
	if !errors.Is(err, mpi.ErrRevoked) {
		return fmt.Errorf("the call gave %w, and not ErrRevoked", err)
	}
	return nil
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

// Rank 2 waits for rank 1, which has given up because of rank 0.
func TestALoopEndsTheCallsOnTheCommunicatorsThatItsStepsHaveMade(t *testing.T) {
	mpitest.Run(t, 3, func(world *mpi.Comm) error {
		_, c, err := mpi.Loop[int]{Step: func(c *mpi.Comm, _ int) (int, bool, error) {
			chain, err := c.Dup()
			if err != nil {
				return 0, false, err
			}
			defer chain.Free() //nolint:errcheck // the step has its own error
			if world.Rank() == 0 {
				mpitest.Kill(world)
			}
			if c.Rank() > 0 {
				_, err = mpi.Recv(chain, []int{0}, c.Rank()-1, 0)
			}
			if err == nil && c.Rank() < c.Size()-1 {
				err = mpi.Send(chain, []int{0}, c.Rank()+1, 0)
			}
			return 0, true, err
		}}.Run(world, 0)
		if err == nil && c.Size() != 2 {
			err = fmt.Errorf("%d ranks are left", c.Size())
		}
		return err
	}, mpitest.FaultTolerant)
}

func TestALoopThatCannotGoOnEnds(t *testing.T) {
	mpitest.Run(t, 3, func(world *mpi.Comm) error {
		if world.Rank() == 0 {
			mpitest.Kill(world)
		}
		_, _, err := mpi.Loop[int]{Step: func(*mpi.Comm, int) (int, bool, error) { return 0, true, world.Barrier() }}.Run(world, 0)
		if err == nil || !strings.Contains(err.Error(), "old communicator") {
			return fmt.Errorf("steps on the old communicator gave %w", err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		_, _, err = mpi.Loop[int]{Step: func(c *mpi.Comm, _ int) (int, bool, error) {
			err := c.Barrier()
			if c.Rank() == 0 {
				cancel()
			}
			return 0, false, err
		}}.Run(world.WithContext(ctx), 0)
		if err == nil {
			return errors.New("the loop has ignored its context")
		}
		return nil
	}, mpitest.FaultTolerant)
}
