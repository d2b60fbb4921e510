// Package mpi runs a Go program as many cooperating processes, its ranks, that exchange
// messages. It is MPI 5.0 in Go's own terms, and needs no C.
//
// A program calls [Main] or [Init], and is started with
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
// The calls whose names end in Value take one value of any type, such as a number or a map.
//
// # Goroutines
//
// Any goroutine may call, and a blocked call parks only its own. Collective calls on one
// communicator must not overlap; give each goroutine its own with [Comm.Dup].
//
// [Comm.WithContext] gives any call a deadline, or a way to cancel it.
//
// # Errors
//
// An error names the call, the rank and the cause, and matches its MPI class through errors.Is.
package mpi

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/components"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/tools/deadlock/agent"
)

var (
	started atomic.Bool
	joined  atomic.Pointer[Comm] // the world, from Init until Finalize
)

// Main joins the job, runs f with the communicator of all its ranks, and returns once every rank
// has finished. If f returns an error or panics, Main ends the whole job with a message that
// names the rank. Under --with-ft ulfm a panic ends only its rank. A program calls it once, or else calls [Init].
func Main(f func(world *Comm) error) {
	world, err := Init()
	if errors.Is(err, errStarted) {
		panic("mpi: Main called twice, or after Init")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "covey:", errors.Unwrap(err))
		os.Exit(1)
	}
	instance := world.inner.Instance()
	defer func() {
		if value := recover(); value != nil {
			awaitEndIfInterrupted(instance, value)
			reason := fmt.Sprintf("panicked: %v\n\n%s", value, debug.Stack())
			instance.Quit(2, reason)
			instance.Abort(2, reason)
		}
	}()
	err = f(world)
	awaitEndIfInterrupted(instance, err)
	if err == nil && joined.Swap(nil) != nil {
		defer world.enter("Finalize").Leave()
		err = instance.Finalize()
	}
	if err != nil {
		instance.AbortOn(1, err)
	}
}

var errStarted = errs.New(errs.Other, "a process can join its job only once")

// Init joins the job, and returns the communicator of all its ranks once each has called it. It takes the place
// of [Main] in a program whose main function belongs to something else, such as a server or a test binary.
// A rank that exits before it has called [Finalize] ends the whole job.
func Init() (world *Comm, err error) {
	if started.Swap(true) {
		return nil, fmt.Errorf("mpi.Init: %w", errStarted)
	}
	preventTestCaching()
	instance, err := components.Start(core.Config{Environ: os.Environ()})
	if err != nil {
		return nil, fmt.Errorf("mpi.Init: %w", err)
	}
	if os.Getenv("GOMAXPROCS") == "" {
		instance.Engine().AllowSpareProcessor()
	}
	world = firstHandle(instance.World())
	joined.Store(world)
	return world, nil
}

// Finalize leaves the job that [Init] joined, once every rank has called it. No other call may follow.
// A rank that has failed should exit or call [Comm.Abort] instead, since its peers may be waiting for it.
func Finalize() error {
	world := joined.Swap(nil)
	if world == nil {
		return fmt.Errorf("mpi.Finalize: %w", errs.New(errs.Other, "Init has not been called, or Finalize already has"))
	}
	defer world.enter("Finalize").Leave()
	return world.wrap("Finalize", world.agent().CloseCollectively(world.inner.Instance().Finalize))
}

// awaitEndIfInterrupted leaves it to mpirun to report a deadlock, unless the rank has a failure of its own.
func awaitEndIfInterrupted(instance *core.Instance, outcome any) {
	for agent.Of(instance).OnlyInterrupted(outcome) {
		time.Sleep(time.Hour)
	}
}
