package request

import (
	"github.com/covey-mpi/covey/internal/base/callsite"
	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/progress"
)

var (
	// ErrStale is the outcome of the zero Ref, and of one whose operation was finished or freed.
	ErrStale = errs.New(errs.Request, "the request has already been completed or freed")

	errTaken = errs.New(errs.Request, "another thread is already waiting for the request")
)

// Ref is a claim on one use of a Request. Its methods are safe for concurrent use.
type Ref struct {
	Request    *Request
	Generation uint32
}

// live needs the lock.
func (f Ref) live() bool { return f.Request != nil && f.Request.generation == f.Generation }

// lock takes the lock and returns its engine, or returns nil if f is stale.
func (f Ref) lock() *progress.Engine {
	if f.Request == nil {
		return nil
	}
	e := f.Request.engine
	e.Lock()
	if f.Request.generation != f.Generation {
		e.Unlock()
		return nil
	}
	return e
}

// Wait returns the outcome of the operation once it completes, and makes f stale.
func (f Ref) Wait() (Status, error) {
	e := f.lock()
	if e == nil {
		return Empty, ErrStale
	}
	status, err := f.wait()
	e.Unlock()
	return status, err
}

func (f Ref) wait() (Status, error) {
	if f.Request.waiter != nil {
		return Empty, errTaken
	}
	f.Request.Await()
	return f.Request.Finish()
}

// Peek polls once and returns the outcome if there is one, leaving f as it is.
func (f Ref) Peek() (done bool, status Status, err error) { return f.test(false) }

// Test is Peek, but it makes f stale if the operation has completed.
func (f Ref) Test() (done bool, status Status, err error) { return f.test(true) }

func (f Ref) test(finish bool) (done bool, status Status, err error) {
	e := f.lock()
	if e == nil {
		return true, Empty, ErrStale
	}
	r := f.Request
	if !r.done {
		e.Poll()
	}
	if !r.done || r.waiter != nil {
		e.UnlockAfterMiss()
		return false, Empty, nil
	}
	status, err = r.Status, r.Err
	if finish {
		status, err = r.Finish()
	} else {
		r.watched()
	}
	e.Unlock()
	return true, status, err
}

// Cancel tries to withdraw the operation. The status that a wait returns says whether it was.
func (f Ref) Cancel() error {
	e := f.lock()
	if e == nil {
		return ErrStale
	}
	defer e.Unlock()
	return f.Request.Cancel()
}

// Free lets the operation run to its end unobserved, and makes f stale.
func (f Ref) Free() error {
	e := f.lock()
	if e == nil {
		return ErrStale
	}
	defer e.Unlock()
	if f.Request.waiter != nil {
		return errTaken
	}
	f.Request.Detach()
	return nil
}

// callback is an observer on behalf of the program.
type callback func()

func (c callback) Completed(*Request) { c() }

// OnCompletion has do run under the lock when the operation completes, which may be now, even if f
// is freed first. It cannot be combined with Done.
func (f Ref) OnCompletion(do func()) {
	e := f.lock()
	if e == nil {
		do()
		return
	}
	defer e.Unlock()
	f.Request.Then(callback(do))
}

var closed = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// signal closes a channel at completion, and keeps progress going until then.
type signal struct {
	channel chan struct{}
	need    progress.Need
	site    callsite.Site
}

func (s *signal) Completed(*Request) {
	s.need.Release()
	close(s.channel)
}

// Done returns a channel that is closed when the operation completes, with no further call.
func (f Ref) Done() <-chan struct{} {
	e := f.lock()
	if e == nil {
		return closed
	}
	defer e.Unlock()
	if f.Request.watched(); f.Request.done {
		return closed
	}
	s, ok := f.Request.observer.(*signal)
	if !ok {
		s = &signal{make(chan struct{}), e.Need(true), callsite.Caller()}
		f.Request.observer = s
	}
	return s.channel
}
