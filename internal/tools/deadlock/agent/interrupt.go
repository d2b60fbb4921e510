package agent

import (
	"context"
	"slices"
	"time"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/goruntime"
)

// This file keeps a Go program's deferred collective call from hiding the rank's failure.
//
// A rank that returns an error first runs "defer file.Close()", and waits there for peers that wait
// for it elsewhere. Nothing can see the error until Close returns. So once the job is known to be
// deadlocked, the ranks that wait in such calls are interrupted, and can then report their errors.

var (
	errDeadlock = errs.New(errs.Other, "the job is deadlocked")
	errPending  = errs.New(errs.Pending, "the other ranks have not made the call, and a panic does not wait for them")
)

// panicTimeout is how long a goroutine that panics waits for other ranks.
const panicTimeout = time.Second

// CloseCollectively runs a collective call that ends an object's life. If the goroutine is panicking
// it may return first and leave the call running, so that the panic shows even where nothing looks
// for deadlocks.
func (a *Agent) CloseCollectively(call func() error) error {
	if !goruntime.Panicking() {
		a.closing.Add(1)
		defer a.closing.Add(-1)
		return call()
	}
	result := make(chan error, 1)
	go func() { result <- call() }()
	select {
	case err := <-result:
		return err
	case <-time.After(panicTimeout):
		return errPending
	}
}

// WaitingWith says that a call waits with a context, until done is called.
func (a *Agent) WaitingWith(ctx context.Context) (done func()) {
	if _, limited := ctx.Deadline(); !limited {
		return func() {}
	}
	a.deadlines.Add(1)
	return func() { a.deadlines.Add(-1) }
}

// interrupt fails the rank's calls if the last snapshot found it in a deferred one. The job is deadlocked.
func (a *Agent) interrupt() {
	if a.deferred.Load() {
		a.interrupted.Store(true)
		a.rank.Fail(errDeadlock)
	}
}

// OnlyInterrupted reports whether the rank was interrupted, and what the program then returned or
// panicked with tells of nothing else. The report of the deadlock says more in that case.
func (a *Agent) OnlyInterrupted(outcome any) bool {
	return a.interrupted.Load() && !hasOtherCause(outcome)
}

// hasOtherCause reports whether any error at the end of a chain is something other than errDeadlock.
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
