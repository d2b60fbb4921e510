package sm_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/covey-mpi/covey/mpi"
	"github.com/covey-mpi/covey/mpi/mpitest"
)

// warm makes enough calls for a communicator to get its mailboxes.
func warm(c *mpi.Comm) (err error) {
	for i := 0; i < 20 && err == nil; i++ {
		err = c.Barrier()
	}
	return err
}

// history returns rank 0's results of a seeded series of calls, whose sums round and whose ranks dawdle.
func history(t *testing.T, size int, params ...string) (results []float32) {
	t.Helper()
	mpitest.Run(t, size, func(c *mpi.Comm) error {
		shared, own := rand.New(rand.NewPCG(1, 2)), rand.New(rand.NewPCG(3, uint64(c.Rank())))
		kept := make([]float32, 3)
		persistent, err := mpi.AllreduceInit(c, kept, kept, mpi.Sum)
		for i := 0; i < 200 && err == nil; i++ {
			data := make([]float32, shared.IntN(17))
			for j := range data {
				data[j] = own.Float32()
			}
			if own.IntN(40) == 0 {
				time.Sleep(300 * time.Microsecond) // the others fall asleep
			}
			kept[0], kept[1], kept[2] = own.Float32(), own.Float32(), own.Float32()
			request, started := persistent.Start()
			if err = started; len(data) == 0 {
				err = errors.Join(err, c.Barrier())
			}
			err = errors.Join(err, mpi.Allreduce(c, data, data, mpi.Sum), mpi.WaitAll(request))
			if c.Rank() == 0 {
				results = slices.Concat(results, data, kept)
			}
		}
		return err
	}, params...)
	return results
}

func TestMailboxesGiveTheSameBitsAsMessages(t *testing.T) {
	for _, size := range []int{2, 3, 7} {
		for _, forced := range []string{"ignore", "ring", "rabenseifner", "basic_linear"} {
			params := []string{"coll_tuned_allreduce_algorithm=" + forced, "mpi_spin_time_us=20"}
			if !slices.Equal(history(t, size, params...), history(t, size, append(params, "coll=^sm")...)) {
				t.Errorf("%d ranks, algorithm %s: the results differ", size, forced)
			}
		}
	}
}

// Messages would report the longer count as a truncation.
func TestMailboxesReportCountsThatDifferAndGoOn(t *testing.T) {
	mpitest.Run(t, 2, func(c *mpi.Comm) error {
		data := []int{1, 1}
		if err := warm(c); err != nil {
			return err
		}
		if err := mpi.Allreduce(c, data[:1+c.Rank()], data[:1+c.Rank()], mpi.Sum); !errors.Is(err, mpi.ErrCount) {
			return fmt.Errorf("different counts: %w", err)
		}
		if err := mpi.Allreduce(c, data[:1], make([]int, 1+c.Rank()), mpi.Sum); !errors.Is(err, mpi.ErrCount) {
			return fmt.Errorf("a call that one rank refuses: %w", err)
		}
		if err := mpi.Allreduce(c, data, data, mpi.Sum); err != nil || data[1] != 2 {
			return fmt.Errorf("afterwards: %v, %w", data, err)
		}
		return nil
	})
}

func TestAWaitForAMailboxEndsWhenTheJobFails(t *testing.T) {
	gone := errors.New("gone")
	var outcome error
	err := mpitest.Job(2, func(c *mpi.Comm) error {
		if err := errors.Join(warm(c), c.Barrier()); err != nil || c.Rank() == 1 {
			time.Sleep(20 * time.Millisecond)
			return gone
		}
		outcome = c.Barrier()
		return nil
	})
	if !errors.Is(err, gone) || !errors.Is(outcome, mpi.ErrProcAborted) {
		t.Errorf("the job gave %v and the barrier %v", err, outcome)
	}
}

func TestCommunicatorsWorkWhenSlotsAreUsedUpOrReused(t *testing.T) {
	mpitest.Run(t, 2, func(world *mpi.Comm) error {
		for i := range 800 {
			c, err := world.Dup()
			if err != nil {
				return err
			}
			data := []int{i}
			if err = errors.Join(warm(c), mpi.Allreduce(c, data, data, mpi.Sum)); err != nil || data[0] != 2*i {
				return fmt.Errorf("communicator %d: %v, %w", i, data, err)
			}
			if i%4 == 0 {
				if err := c.Free(); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
