package core

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/goruntime"
)

// deferral is what a Go rank keeps so that a deferred collective call cannot hide its failure.
//
// A rank that returns an error first runs "defer file.Close()", and waits there for peers that wait
// for it elsewhere. Nothing can see the error until Close returns. So once the job is known to be
// deadlocked, the ranks that wait in such calls are interrupted, and can then report their errors.
type deferral struct {
	closing     atomic.Int32 // calls in CloseCollectively
	deadlines   atomic.Int32 // calls that a context's deadline will end
	waiting     atomic.Bool  // the last survey found a deferred call
	interrupted atomic.Bool
}

var (
	errDeadlock = errs.New(errs.Other, "the job is deadlocked")
	errPending  = errs.New(errs.Pending, "the other ranks have not made the call, and a panic does not wait for them")
)

// panicPatience is how long a goroutine that panics waits for other ranks.
const panicPatience = time.Second

// CloseCollectively runs a collective call that ends an object's life. If the goroutine is panicking
// it may return first and leave the call running, so that the panic shows even where nothing looks
// for deadlocks.
func (in *Instance) CloseCollectively(call func() error) error {
	if !goruntime.Panicking() {
		in.deferral.closing.Add(1)
		defer in.deferral.closing.Add(-1)
		return call()
	}
	result := make(chan error, 1)
	go func() { result <- call() }()
	select {
	case err := <-result:
		return err
	case <-time.After(panicPatience):
		return errPending
	}
}

// WaitingWith says that a call waits with a context, until done is called.
func (in *Instance) WaitingWith(ctx context.Context) (done func()) {
	if _, limited := ctx.Deadline(); !limited {
		return func() {}
	}
	in.deferral.deadlines.Add(1)
	return func() { in.deferral.deadlines.Add(-1) }
}

// Interrupt fails the rank's calls if the last survey found it in a deferred one. The job is deadlocked.
func (in *Instance) Interrupt() {
	if in.deferral.waiting.Load() {
		in.deferral.interrupted.Store(true)
		in.Fail(errDeadlock)
	}
}

// OnlyInterrupted reports whether the rank was interrupted, and what the program then returned or
// panicked with tells of nothing else. The report of the deadlock says more in that case.
func (in *Instance) OnlyInterrupted(outcome any) bool {
	return in.deferral.interrupted.Load() && !hasOtherCause(outcome)
}

func hasOtherCause(outcome any) bool {
	if outcome == nil || outcome == any(errDeadlock) {
		return false
	}
	switch err := outcome.(type) {
	case errs.Class:
		return false
	case interface{ Unwrap() error }:
		return err.Unwrap() == nil || hasOtherCause(err.Unwrap())
	case interface{ Unwrap() []error }:
		return slices.ContainsFunc(err.Unwrap(), func(cause error) bool { return hasOtherCause(cause) })
	}
	return true
}
