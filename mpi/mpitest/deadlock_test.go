package mpitest_test

import (
	"errors"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/covey-mpi/covey/mpi"
	"github.com/covey-mpi/covey/mpi/mpitest"
)

func receive(world *mpi.Comm) error {
	_, err := mpi.Recv(world, []int{0}, 1-world.Rank(), 7)
	return err
}

// The jobs run together, and the timer of the healthy one holds up the reports of the others.
func TestDeadlocksAreReportedAndATimerIsWaitedFor(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits for some seconds")
	}
	release := make(chan struct{})
	defer close(release)
	onRank1 := func(f func(*mpi.Comm) error) func(*mpi.Comm) error {
		return func(world *mpi.Comm) error {
			if world.Rank() == 1 {
				return f(world)
			}
			<-release
			return nil
		}
	}
	var jobs sync.WaitGroup
	for want, f := range map[string]func(*mpi.Comm) error{
		`^deadlock: .*\n  rank 0: mpi.Recv at deadlock_test.go:\d+, a receive from rank 1 with tag 7`:   receive,
		`(?s)^deadlock: .*rank 0: waiting outside MPI.*rank 1: mpi.Recv.*chan receive at deadlock_test`: onRank1(receive),
		`^rank 1 failed: broken$`: onRank1(func(*mpi.Comm) error { return errors.New("broken") }),
	} {
		jobs.Go(func() {
			if err := mpitest.Job(2, f); err == nil || !regexp.MustCompile(want).MatchString(err.Error()) {
				t.Errorf("error %v, want %s", err, want)
			}
		})
	}
	jobs.Go(func() {
		err := mpitest.Job(3, func(world *mpi.Comm) error {
			if world.Rank() == 2 {
				mpitest.Kill(world)
			}
			return receive(world)
		}, mpitest.FaultTolerant)
		if err == nil || !strings.HasPrefix(err.Error(), "deadlock: ") {
			t.Errorf("the survivors' deadlock gave %v", err)
		}
	})
	jobs.Go(func() {
		err := mpitest.Job(2, func(world *mpi.Comm) error {
			w, err := mpi.AllocateWindow[int](world, 1)
			if err != nil {
				return err
			}
			return errors.Join(w.Lock(world.Rank()), world.Barrier(), w.Lock(1-world.Rank()))
		})
		if err == nil || !strings.HasPrefix(err.Error(), "deadlock: ") {
			t.Errorf("a deadlock of window locks gave %v", err)
		}
	})
	mpitest.Run(t, 2, func(world *mpi.Comm) error {
		time.AfterFunc(3500*time.Millisecond, func() { _ = mpi.Send(world, []int{0}, 1-world.Rank(), 7) })
		return receive(world)
	})
	jobs.Wait()
}

func TestARankMaySkip(t *testing.T) {
	var inner *testing.T
	t.Run("skipped", func(t *testing.T) {
		inner = t
		mpitest.Run(t, 2, func(world *mpi.Comm) error {
			if world.Rank() == 1 {
				t.Skip("rank 1 says so")
			}
			return world.Barrier()
		})
		t.Error("the test went on")
	})
	if !inner.Skipped() {
		t.Error("the test was not skipped")
	}
}

func TestLoopMakesTheSameRoundsOnEveryRank(t *testing.T) {
	b, rounds := &testing.B{N: 5}, make([]int, 3)
	mpitest.Run(t, len(rounds), func(world *mpi.Comm) error {
		for range mpitest.Loop(b, world) {
			rounds[world.Rank()]++
		}
		return nil
	})
	if rounds[0] != 5 || rounds[1] != 5 || rounds[2] != 5 {
		t.Errorf("the ranks made %v rounds", rounds)
	}
}
