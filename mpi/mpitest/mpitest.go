// Package mpitest runs a function on several ranks inside one process, so that go test and the
// race detector can check parallel code with no launcher. The ranks are goroutines, and talk
// through the same shared memory or sockets as processes would.
package mpitest

import (
	"fmt"
	"testing"

	"github.com/covey-mpi/covey/internal/components"
	"github.com/covey-mpi/covey/internal/components/goapi"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/test/localjob"
	"github.com/covey-mpi/covey/mpi"
)

// Run runs f on n ranks, and fails the test if [Job] returns an error.
func Run(t testing.TB, n int, f func(world *mpi.Comm) error, params ...string) {
	t.Helper()
	if err := Job(n, f, params...); err != nil {
		t.Fatal(err)
	}
}

// Job runs f on n ranks, and returns the first error, panic or abort, with its rank. After one,
// the calls of every other rank fail with mpi.ErrProcAborted, so that none is left waiting. If a rank
// waits in a deferred collective call and no rank has moved for a few seconds, that call fails, so
// that the error which the rank was returning shows.
//
// Params are MCA parameters as NAME=VALUE, such as "btl=self,tcp". The environment and the
// user's files are not read.
func Job(n int, f func(world *mpi.Comm) error, params ...string) error {
	if n < 1 {
		return fmt.Errorf("mpitest: a job needs at least 1 rank, not %d", n)
	}
	return localjob.Run(n, components.All(), params, func(rank *core.Instance) error {
		return f(goapi.Wrap[mpi.Comm](rank.World()))
	})
}
