package request

import "github.com/covey-mpi/covey/internal/base/errs"

// A receive from any source is interrupted when one of its possible senders is lost. It then looks
// complete, with that error, but it stays posted, and goes on if a message matches it or the program
// acknowledges the loss. A wait that keeps such a request pending says so with an error of the
// class ProcFailedPending. Any other wait withdraws it.

// Interrupt wakes whoever waits for the operation, whose driver must be able to cancel it at once.
// It reports false if the request has an observer, which could only take that for its end.
func (r *Request) Interrupt(err error) bool {
	if r.observer != nil {
		return false
	}
	r.interrupted = true
	r.Fail(err)
	return true
}

// Resume undoes Interrupt, if that is in effect.
func (r *Request) Resume() {
	if r.interrupted {
		r.interrupted, r.Err = false, nil
		r.reopen()
	}
}

// endInterrupted withdraws an interrupted operation, and leaves it complete with its error.
func (r *Request) endInterrupted() {
	if !r.interrupted {
		return
	}
	err := r.Err
	_ = r.Cancel() // see Interrupt
	r.Status, r.Err = Empty, err
}

// collect returns the outcome of a completed request, and with finish recycles it. With keepPending it
// leaves an interrupted one as it is.
func (r *Request) collect(finish, keepPending bool) (Status, error) {
	switch {
	case r.interrupted && keepPending:
		return Empty, errs.New(errs.ProcFailedPending, "the receive is pending until the loss is acknowledged: %s", errs.Message(r.Err))
	case finish:
		return r.Finish()
	}
	r.endInterrupted()
	r.driver.Watched()
	return r.Status, r.Err
}

// Pending is a Ref whose waits and tests keep an interrupted request pending.
type Pending Ref

// Wait is [Ref.Wait].
func (f Pending) Wait() (Status, error) { return Ref(f).wait(true) }

// Test is [Ref.Test].
func (f Pending) Test() (done bool, status Status, err error) { return Ref(f).test(true, true) }

// Peek is [Ref.Peek].
func (f Pending) Peek() (done bool, status Status, err error) { return Ref(f).test(false, true) }
