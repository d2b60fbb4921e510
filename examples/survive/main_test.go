package main

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
	"github.com/covey-mpi/covey/mpi"
	"github.com/covey-mpi/covey/mpi/mpitest"
)

// checksum runs a job in which some ranks die, each before a step. It also returns how many steps rank 2 took.
func checksum(t *testing.T, ranks int, deaths map[int]int) (sum uint64, steps int) {
	var result atomic.Uint64
	mpitest.Run(t, ranks, func(world *mpi.Comm) error {
		s := solver{points: 500, steps: 300, beforeStep: func(step int) {
			if at, dies := deaths[world.Rank()]; dies && at == step {
				mpitest.Kill(world)
			}
			if world.Rank() == 2 {
				steps++
			}
		}}
		final, _, err := s.solve(world)
		result.Store(final.checksum)
		return err
	}, mpitest.FaultTolerant)
	return result.Load(), steps
}

func TestLossesDoNotChangeTheAnswer(t *testing.T) {
	want, _ := checksum(t, 1, nil)
	got, steps := checksum(t, 5, map[int]int{0: 70, 1: 160, 4: 299})
	if got != want || steps > 300+3*stepsPerCheckpoint {
		t.Errorf("after three losses the checksum is %x, not %x, and %d steps were taken", got, want, steps)
	}
	if got, _ := checksum(t, 6, map[int]int{3: 100, 4: 100}); got != want {
		t.Errorf("after the loss of two neighbours the checksum is %x, not %x", got, want)
	}
}

func TestKilledProcessesAreReplaced(t *testing.T) {
	want, _ := checksum(t, 1, nil)
	out := testenv.Run(t, "go", "run", "../../cmd/covey", "run", "-n", "3", "--with-ft", "ulfm", ".", "-points", "500", "-steps", "300", "-kill", "3", "-replace")
	if !strings.Contains(out, fmt.Sprintf("finished by 3 ranks: checksum %016x", want)) || strings.Count(out, "killed by signal 9") != 3 {
		t.Errorf("it printed %q, and the checksum is to be %016x", out, want)
	}
}
