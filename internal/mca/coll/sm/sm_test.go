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

// exchangeBlocks makes a seeded series of allgathers and alltoalls, some too long for mailboxes, and checks each block.
func exchangeBlocks(c *mpi.Comm) error {
	shared, own := rand.New(rand.NewPCG(1, 2)), rand.New(rand.NewPCG(3, uint64(c.Rank())))
	for call := range 120 {
		count, gathers := 1+shared.IntN(3), shared.IntN(2) == 0
		value := func(from, to, i int) int32 {
			if gathers {
				to = 0
			}
			return int32(call<<16 | from<<10 | to<<4 | i)
		}
		out, in, want := make([]int32, count*c.Size()), make([]int32, count*c.Size()), make([]int32, count*c.Size())
		for i := range out {
			out[i], want[i] = value(c.Rank(), i/count, i%count), value(i/count, c.Rank(), i%count)
		}
		if own.IntN(40) == 0 {
			time.Sleep(300 * time.Microsecond)
		}
		if own.IntN(3) == 0 {
			in = out
		}
		var err error
		if gathers {
			err = mpi.Allgather(c, out[count*c.Rank():][:count], in)
		} else {
			err = mpi.Alltoall(c, out, in)
		}
		if shared.IntN(4) == 0 {
			err = errors.Join(err, c.Barrier())
		}
		if err != nil || !slices.Equal(in, want) {
			return fmt.Errorf("call %d gave %x and not %x: %w", call, in, want, err)
		}
	}
	return nil
}

func TestMailboxesCarryBlocksUnderAnyAlgorithm(t *testing.T) {
	for _, size := range []int{1, 2, 3, 5, 8, 9} {
		for _, forced := range [][2]string{{"ignore", "ignore"}, {"ring", "pairwise"}, {"bruck", "modified_bruck"}, {"linear", "linear"}} {
			t.Run(fmt.Sprint(size, forced), func(t *testing.T) {
				mpitest.Run(t, size, exchangeBlocks, "mpi_spin_time_us=20",
					"coll_tuned_allgather_algorithm="+forced[0], "coll_tuned_alltoall_algorithm="+forced[1])
			})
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
		for _, collective := range []func(*mpi.Comm, []byte, []byte) error{
			mpi.Alltoall[byte], func(c *mpi.Comm, out, in []byte) error { return mpi.Allgather(c, out[:len(out)/2], in) },
		} {
			if err := collective(c, make([]byte, 2+2*c.Rank()), make([]byte, 2+2*c.Rank())); !errors.Is(err, mpi.ErrCount) {
				return fmt.Errorf("different blocks: %w", err)
			}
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
