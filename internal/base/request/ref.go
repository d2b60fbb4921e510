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

func (f Ref) liveLocked() bool { return f.Request != nil && f.Request.generation == f.Generation }

// Wait returns the outcome of the operation once it completes, and makes f stale.
func (f Ref) Wait() (Status, error) { return f.wait(false) }

func (f Ref) wait(keepPending bool) (Status, error) {
	if f.Request == nil {
		return Empty, ErrStale
	}
	e := f.Request.engine
	e.Lock()
	status, err := f.waitLocked(keepPending)
	e.Unlock()
	return status, err
}

func (f Ref) waitLocked(keepPending bool) (Status, error) {
	if !f.liveLocked() {
		return Empty, ErrStale
	}
	if f.Request.waiter != nil {
		return Empty, errTaken
	}
	f.Request.Await()
	return f.Request.collect(true, keepPending)
}

// Peek polls once and returns the outcome if there is one, leaving f as it is.
func (f Ref) Peek() (done bool, status Status, err error) { return f.test(false, false) }

// Test is Peek, but it makes f stale if the operation has completed.
func (f Ref) Test() (done bool, status Status, err error) { return f.test(true, false) }

func (f Ref) test(finish, keepPending bool) (done bool, status Status, err error) {
	r := f.Request
	if r == nil {
		return true, Empty, ErrStale
	}
	e := r.engine
	e.Lock()
	if !f.liveLocked() {
		e.Unlock()
		return true, Empty, ErrStale
	}
	if !r.done && e.IdleDirect() {
		e.Unlock()
		return false, Empty, nil
	}
	if !r.done {
		e.Poll()
	}
	if !r.done || r.waiter != nil {
		e.UnlockAfterMiss()
		return false, Empty, nil
	}
	status, err = r.collect(finish, keepPending)
	e.Unlock()
	return true, status, err
}

// ifLive calls do under the lock, or returns ErrStale.
func (f Ref) ifLive(do func(*Request) error) error {
	if f.Request == nil {
		return ErrStale
	}
	f.Request.engine.Lock()
	defer f.Request.engine.Unlock()
	if !f.liveLocked() {
		return ErrStale
	}
	return do(f.Request)
}

// Cancel tries to withdraw the operation. The status that a wait returns says whether it was.
func (f Ref) Cancel() error { return f.ifLive((*Request).Cancel) }

// Free lets the operation run to its end unobserved, and makes f stale.
func (f Ref) Free() error {
	return f.ifLive(func(r *Request) error {
		if r.waiter != nil {
			return errTaken
		}
		r.Detach()
		return nil
	})
}

// callback is an observer on behalf of the program.
type callback func()

func (c callback) Completed(*Request) { c() }

// OnCompletion has do run under the lock when the operation completes, which may be now, even if f
// is freed first. It cannot be combined with Done.
func (f Ref) OnCompletion(do func()) {
	err := f.ifLive(func(r *Request) error {
		r.Then(callback(do))
		return nil
	})
	if err != nil {
		do()
	}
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
	channel := closed
	_ = f.ifLive(func(r *Request) error { // a stale one counts as complete
		r.driver.Watched()
		if r.done {
			r.endInterrupted()
			return nil
		}
		s, ok := r.observer.(*signal)
		if !ok {
			s = &signal{make(chan struct{}), r.engine.Need(true), callsite.Caller()}
			r.observer = s
		}
		channel = s.channel
		return nil
	})
	return channel
}
