// Package request holds the state that all operations in flight share, whatever drives them,
// and the ways to wait for them. It imports only the base.
//
// A Request is for the layers that hold the engine's lock. A Ref is a caller's claim on one, and
// takes the lock itself.
package request

import (
	"math"

	"github.com/covey-mpi/covey/internal/base/progress"
)

// Special ranks and tags, with the values of the standard ABI.
const (
	AnySource = -1
	AnyTag    = -2
	ProcNull  = -3
)

// Status describes the message of a finished operation.
type Status struct {
	Source, Tag int32
	Bytes       int64
	Cancelled   bool
}

// Empty is the status of an operation that received nothing.
var Empty = Status{Source: AnySource, Tag: AnyTag}

// Driver is the part of an operation that does the work. It embeds the Request.
type Driver interface {
	// Cancel tries to withdraw the unfinished operation. It still completes, one way or the other.
	Cancel() error
	// Recycle takes back the finished operation.
	Recycle()
	// Watched says that a caller can tell that the operation has completed, though it has not finished it: after a
	// peek that says so, or from now on through a channel. The Request's own method serves a driver that does not care.
	Watched()
}

// Observer is told when a request completes, possibly from within a poll.
type Observer interface {
	Completed(r *Request)
}

// The optional interfaces are Composite, for an Observer, and DirectDriver, for a Driver.
// Leaving one out changes what a tool reports or how fast a wait is, and never what an operation does.

// Composite is an Observer whose own request depends on those that it observes. Any that embeds its
// Request is one. The deadlock report follows it to find who waits.
type Composite interface {
	Whole() *Request
}

// Request is an operation in flight. Requests are recycled; the generation tells their uses apart.
type Request struct {
	Status Status
	Err    error
	// Handle is for the C API, which numbers a request once and for all its uses.
	Handle uint32

	done        bool
	interrupted bool // see interrupt.go
	generation  uint32
	waiter      *progress.Waiter
	engine      *progress.Engine // beside the three above, since a scan of a set reads just those four
	observer    Observer
	driver      Driver
	direct      DirectDriver // the driver, if it is one
}

// Init prepares a new request.
func (r *Request) Init(engine *progress.Engine, driver Driver) {
	r.engine, r.driver, r.Status = engine, driver, Empty
	r.direct, _ = driver.(DirectDriver)
	r.generation = math.MaxUint32 - 2 // so that any test passes its wrap
}

// Watched does nothing.
func (*Request) Watched() {}

// Done reports whether the operation has completed.
func (r *Request) Done() bool { return r.done }

// Complete ends the operation. An observer may recycle r, so the driver does not touch it again.
func (r *Request) Complete() {
	r.CompleteDirect()
	if r.waiter != nil || r.observer != nil {
		r.notify()
	}
}

func (r *Request) notify() {
	if r.waiter != nil {
		r.engine.Signal(r.waiter)
	}
	if o := r.observer; o != nil {
		r.observer = nil
		o.Completed(r)
	}
}

// Fail ends the operation with an error.
func (r *Request) Fail(err error) {
	r.Err = err
	r.Complete()
}

// Then has o told when the request completes, which may be now.
func (r *Request) Then(o Observer) {
	if r.done {
		r.endInterrupted()
		o.Completed(r)
	} else {
		r.observer = o
	}
}

// Cancel asks the driver to withdraw the operation, unless it has completed.
func (r *Request) Cancel() error {
	r.Resume()
	if r.done {
		return nil
	}
	return r.driver.Cancel()
}

// Await makes progress until the operation completes. It lets go of the lock at times.
func (r *Request) Await() {
	if !r.done && !r.engine.Spin(&r.done) {
		r.awaitLong()
	}
}

func (r *Request) awaitLong() {
	for !r.done { // an interrupted request may have resumed
		r.waiter = r.engine.NewWaiter(1)
		r.engine.Wait(r.waiter)
		r.waiter = nil
	}
}

// Finish returns the outcome of a completed request, and recycles it.
func (r *Request) Finish() (Status, error) {
	status, err := r.Status, r.Err
	if err != nil {
		r.endInterrupted()
		r.Err = nil
	}
	r.reopen()
	r.generation++
	r.driver.Recycle()
	r.Status = Empty
	return status, err
}

func (r *Request) reopen() {
	if r.done {
		r.done = false
		r.engine.Completed--
	}
}

// Divert puts d in the place of the driver, and returns that. A tool does so to see the Status in
// Recycle, where it puts the driver back.
func (r *Request) Divert(d Driver) Driver {
	d, r.driver = r.driver, d
	return d
}

// Detach lets the operation run to its end unobserved, and makes every Ref to it stale.
func (r *Request) Detach() {
	if r.done {
		_, _ = r.Finish() // nobody is left to hear of an error
		return
	}
	r.generation++
	r.observer = detached{r.observer}
}

type detached struct{ earlier Observer }

func (d detached) Completed(r *Request) {
	if d.earlier != nil {
		d.earlier.Completed(r)
	}
	_, _ = r.Finish()
}

// Ref returns a claim on this use of the request.
func (r *Request) Ref() Ref { return Ref{r, r.generation} }
