// Package mpitest runs a function on several ranks inside one process, so that go test and the
// race detector can check parallel code with no launcher. The ranks are goroutines, and talk
// through the same shared memory or sockets as processes would.
package mpitest

import (
	"errors"
	"fmt"
	"iter"
	"runtime"
	"testing"

	"github.com/covey-mpi/covey/internal/components"
	"github.com/covey-mpi/covey/internal/components/goapi"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/test/localjob"
	"github.com/covey-mpi/covey/mpi"
)

// Run runs f on n ranks, and fails the test if [Job] returns an error. If a rank skips the test, the
// job ends and the test is skipped.
func Run(t testing.TB, n int, f func(world *mpi.Comm) error, params ...string) {
	t.Helper()
	_, benchmark := t.(*testing.B)
	switch err := Job(n, f, params...); {
	case err == nil:
	case errors.Is(err, localjob.ErrGoexit) && t.Skipped():
		t.SkipNow()
	case errors.Is(err, localjob.ErrDeadlock) && benchmark:
		t.Fatalf("%v\nRanks that call b.Loop stop after different numbers of rounds: use mpitest.Loop.", err)
	default:
		t.Fatal(err)
	}
}

// Loop takes the place of b.Loop in a rank, which only one goroutine may call. Every rank of world ranges over
// it, and all make the same number of rounds. Only the loop is timed. As with b.N, the benchmark runs several times.
//
//	for range mpitest.Loop(b, world) {
//		...
//	}
func Loop(b *testing.B, world *mpi.Comm) iter.Seq[int] {
	// onRank0 runs f between two barriers. If one fails, so has the job.
	onRank0 := func(f func()) bool {
		if world.Barrier() == nil && world.Rank() == 0 {
			f()
		}
		return world.Barrier() == nil
	}
	return func(yield func(int) bool) {
		if !onRank0(b.ResetTimer) {
			return
		}
		for round := range b.N {
			if !yield(round) {
				return
			}
		}
		onRank0(b.StopTimer)
	}
}

// Job runs f on n ranks, and returns the first error, panic or abort, with its rank. After one,
// the calls of every other rank fail with mpi.ErrProcAborted, so that none is left waiting.
//
// If for a few seconds every rank waits, in MPI or on a channel or a lock, and no goroutine or timer of the
// process could wake one, Job returns a report of the deadlock. A rank that waits in a deferred collective
// call then has that call fail first, so that the error which it was returning shows.
//
// Params are MCA parameters as NAME=VALUE, such as "btl=self,tcp". The environment and the
// user's files are not read.
func Job(n int, f func(world *mpi.Comm) error, params ...string) error {
	if n < 1 {
		return fmt.Errorf("mpitest: a job needs at least 1 rank, not %d", n)
	}
	return localjob.Run(n, components.Load(localjob.Environ(params)), params, func(rank *core.Instance) error {
		return f(goapi.Wrap[mpi.Comm](rank.World()))
	})
}

// FaultTolerant is the parameter that lets a job go on when [Kill] ends its ranks.
const FaultTolerant = "mpi_ft_enable=1"

// Kill ends the rank that c belongs to as the death of its process would, and then ends the calling
// goroutine. Call it at the point where the rank is to die, or from a timer to catch the rank in the middle of
// a call. The rank's other goroutines get errors from their calls, and what its function returns is ignored.
//
// It panics unless the job has the parameter [FaultTolerant].
func Kill(c *mpi.Comm) {
	if !c.FaultTolerant() {
		panic("mpitest: Kill needs a job with the parameter mpitest.FaultTolerant")
	}
	goapi.ToCore(c).Instance().Quit(1, "was killed")
	runtime.Goexit() // the rank had finalized
}
