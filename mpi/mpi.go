// Package mpi runs a Go program as many cooperating processes, its ranks, that exchange
// messages. It is MPI 5.0 in Go's own terms, and needs no C.
//
// A program calls [Main], and is started with
//
//	covey run -n 4 ./myprogram
//
// Started any other way, it is a job of one rank. Package mpitest runs ranks inside go test.
//
// # Data
//
// Calls take slices, which give both the count and the type. The element type may be anything
// that holds no pointers: numbers, booleans, and arrays and structs of them. Any other is
// refused with [ErrType]. Elements travel as their bytes, so both sides should use the same type.
// [SendValue] and [RecvValue] carry any other value, more slowly.
//
// # Goroutines
//
// Any goroutine may call, and a blocked call parks only its own. Collective calls on one
// communicator must not overlap; give each goroutine its own with [Comm.Dup].
//
// # Errors
//
// An error names the call, the rank and the cause, and matches its MPI class through errors.Is.
package mpi

import (
	"fmt"
	"os"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/covey-mpi/covey/internal/components"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/tools/deadlock/agent"
)

var started atomic.Bool

// Main joins the job, runs f with the communicator of all its ranks, and returns once every rank
// has finished. If f returns an error or panics, Main ends the whole job with a message that
// names the rank. A program calls it once.
func Main(f func(world *Comm) error) {
	if started.Swap(true) {
		panic("mpi: Main called twice")
	}
	preventTestCaching()
	instance, err := components.Start(core.Config{Environ: os.Environ()})
	if err != nil {
		fmt.Fprintln(os.Stderr, "covey:", err)
		os.Exit(1)
	}
	defer func() {
		if value := recover(); value != nil {
			awaitEndIfInterrupted(instance, value)
			instance.Abort(2, fmt.Sprintf("panicked: %v\n\n%s", value, debug.Stack()))
		}
	}()
	world := (*Comm)(instance.World())
	err = f(world)
	awaitEndIfInterrupted(instance, err)
	if err == nil {
		defer world.enter("Finalize").Leave()
		err = instance.Finalize()
	}
	if err != nil {
		instance.AbortOn(1, err)
	}
}

// awaitEndIfInterrupted leaves it to mpirun to report a deadlock, unless the rank has a failure of its own.
func awaitEndIfInterrupted(instance *core.Instance, outcome any) {
	for agent.Of(instance).OnlyInterrupted(outcome) {
		time.Sleep(time.Hour)
	}
}
