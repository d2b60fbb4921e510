package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/covey-mpi/covey/mpi"
	"github.com/covey-mpi/covey/mpi/mpitest"
)

func ExampleRunPool() {
	shout := func(word string) (string, error) { return strings.ToUpper(word), nil }
	onRanks(3, func(world *mpi.Comm) error {
		return mpi.RunPool(world, shout, func(pool *mpi.Pool[string, string]) error {
			words, err := pool.Map(context.Background(), []string{"one", "two", "three"})
			fmt.Println(words)
			return err
		})
	})
	// Output: [ONE TWO THREE]
}

func TestWorkersStopThoughOnlyTheLeadersContextHasEnded(t *testing.T) {
	mpitest.Run(t, 3, func(world *mpi.Comm) error {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		if world.Rank() == 0 {
			world = world.WithContext(ctx)
		}
		return mpi.RunPool(world, func(n int) (int, error) { return n, nil }, func(*mpi.Pool[int, int]) error {
			cancel()
			return nil
		})
	})
}

func TestCheckFindsNothingInAPoolWhoseWorkersContextHasEnded(t *testing.T) {
	left := make(chan struct{})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	mpitest.Run(t, 2, func(world *mpi.Comm) error {
		if world.Rank() == 1 {
			defer close(left)
			world = world.WithContext(ctx)
		}
		err := mpi.RunPool(world, func(n int) (int, error) { return n, nil }, func(p *mpi.Pool[int, int]) error {
			_, err := p.Submit(1).Wait(ctx)
			cancel()
			<-left
			return err
		})
		if errors.Is(err, context.Canceled) {
			return nil
		}
		return err
	}, "mpi_check=1")
}

func TestATasksFailureIsItsOwn(t *testing.T) {
	for _, n := range []int{1, 3} {
		release := make(chan struct{})
		work := func(task string) (int, error) {
			switch task {
			case "error":
				return 0, errors.New("broken")
			case "panic":
				panic("worse")
			case "slow":
				<-release
			}
			return len(task), nil
		}
		together(t, n, func(s side) {
			var kept *mpi.Pool[string, int]
			s.ok(mpi.RunPool(s.Comm, work, func(pool *mpi.Pool[string, int]) error {
				for task, want := range map[string]string{"error": "failed: broken", "panic": "failed: panic: worse"} {
					text := fmt.Sprint(second(pool.Map(t.Context(), []string{"a", task})))
					s.equal(strings.HasPrefix(text, "task 1: ") && strings.Contains(text, want), true)
				}
				slow := pool.Submit("slow")
				s.fails(second(slow.Wait(soon(t))), context.DeadlineExceeded, "Future.Wait")
				close(release)
				<-slow.Done()
				s.equal(got(slow.Wait(t.Context())), 4)
				kept = pool
				return nil
			}))
			if kept != nil {
				s.equal(strings.Contains(second(kept.Submit("late").Wait(t.Context())).Error(), "the pool ended"), true)
			}
		})
	}
}

func TestAPoolOutlivesItsWorkers(t *testing.T) {
	const unlucky, deadly = 5, -1
	var struck atomic.Bool
	mpitest.Run(t, 7, func(world *mpi.Comm) error {
		s := side{Comm: world}
		work := func(task int) (int, error) {
			if task == deadly || task == unlucky && !struck.Swap(true) {
				mpitest.Kill(world)
			}
			return task * task, nil
		}
		return mpi.RunPool(world, work, func(pool *mpi.Pool[int, int]) error {
			s.same(got(pool.Map(t.Context(), []int{1, unlucky, 2, 3})), []int{1, 25, 4, 9})
			s.fails(second(pool.Submit(deadly).Wait(t.Context())), mpi.ErrProcFailed, "Future.Wait")
			s.equal(got(pool.Submit(6).Wait(t.Context())), 36) // two workers are left
			s.fails(second(pool.Submit(deadly).Wait(t.Context())), mpi.ErrProcFailed, "no worker is left")
			return nil
		})
	}, mpitest.FaultTolerant)
}
