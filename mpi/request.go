package mpi

import (
	"context"
	"errors"
	"runtime"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
)

// Request is an operation in flight. It is a small value that may be copied.
//
// A wait or a successful test gives its outcome once. The request and all its copies are then
// inactive, like the zero Request: waiting for one returns at once, with no error. One goroutine
// at a time may wait for a request.
type Request struct {
	ref  request.Ref
	comm *Comm
	size int // of an element
}

func (r Request) outcome(call string, status request.Status, err error) (Status, error) {
	if err == request.ErrStale { //nolint:errorlint // it is never wrapped, and this is the message path
		err = nil
	}
	return r.comm.outcome(call, status, r.size, err)
}

// Wait returns the outcome of the operation once it completes.
func (r Request) Wait() (Status, error) {
	if r.comm.limits() {
		return r.waitContext(r.comm.ctx, "Wait")
	}
	thread := r.comm.enter("Wait")
	status, err := r.ref.Wait()
	thread.Leave()
	return r.outcome("Wait", status, err)
}

// WaitContext is [Request.Wait], but it returns an error that wraps the context's cause if that ends first. The
// request is then still active and still owns its buffer: wait again, perhaps after
// [Request.Cancel].
func (r Request) WaitContext(ctx context.Context) (Status, error) {
	return r.waitContext(ctx, "WaitContext")
}

func (r Request) waitContext(ctx context.Context, call string) (Status, error) {
	defer r.comm.enter(call).Leave()
	if r.comm != nil {
		if err := r.comm.await(ctx, r); err != nil {
			return Status{}, r.comm.wrap(call, err)
		}
	}
	status, err := r.ref.Wait()
	return r.outcome(call, status, err)
}

// Test is [Request.Wait], but it reports false if the operation has not completed.
func (r Request) Test() (Status, bool, error) {
	thread := r.comm.enter("Test")
	done, s, err := r.ref.Test()
	thread.Leave()
	if !done {
		return Status{Source: AnySource, Tag: AnyTag}, false, nil
	}
	status, err := r.outcome("Test", s, err)
	return status, done, err
}

// Done returns a channel that is closed when the operation completes, for use in a select. The
// operation makes progress meanwhile. [Request.Wait] then gives the outcome at once.
func (r Request) Done() <-chan struct{} { return r.ref.Done() }

// Cancel withdraws the operation if nothing has matched it yet. Either way it completes, and its
// status says which way.
func (r Request) Cancel() error {
	defer r.comm.enter("Cancel").Leave()
	_, err := r.outcome("Cancel", request.Empty, r.ref.Cancel())
	return err
}

func setOf(requests []Request) request.Set {
	return request.Set{
		Len:  len(requests),
		At:   func(i int) request.Ref { return requests[i].ref },
		Skip: func(i int, locked *progress.Engine) int { return skipInactive(requests, i, locked) },
	}
}

func skipInactive(requests []Request, i int, locked *progress.Engine) int {
	for i < len(requests) && requests[i].ref.Inactive(locked) {
		i++
	}
	return i
}

// WaitAll waits for every request, and returns their errors joined.
func WaitAll(requests ...Request) error {
	owner := ownerOf(requests)
	thread := owner.enter("WaitAll")
	for i := 0; owner.limits() && i < len(requests); i++ {
		if err := owner.await(owner.ctx, requests[i]); err != nil {
			thread.Leave()
			return owner.wrap("WaitAll", err)
		}
	}
	var failures error
	setOf(requests).WaitAll(func(i int, status request.Status, err error) {
		// Most outcomes need no look: there is no error, and the size is a power of two that divides the bytes.
		if size := int64(requests[i].size); err != nil || (status.Bytes|size)&(size-1) != 0 {
			if _, err := requests[i].outcome("WaitAll", status, err); err != nil {
				failures = errors.Join(failures, err)
			}
		}
	})
	thread.Leave()
	return failures
}

// TestAll is [WaitAll] if every request has completed. Otherwise it reports false and leaves
// them all as they are.
func TestAll(requests ...Request) (bool, error) {
	thread := ownerOf(requests).enter("TestAll")
	var failures error
	counts, err := setOf(requests).Collect(request.All, request.Test, func(i int, status request.Status, err error) {
		_, err = requests[i].outcome("TestAll", status, err)
		failures = errors.Join(failures, err)
	})
	thread.Leave()
	return err == nil && counts.Done == counts.Live, errors.Join(err, failures)
}

// WaitAny waits for one of the active requests, and returns its index and outcome. The index is
// -1 if none is active, so a loop can run until then.
func WaitAny(requests ...Request) (int, Status, error) {
	return collectOne("WaitAny", request.Wait, requests)
}

// TestAny is [WaitAny], but the index is also -1 if none has completed.
func TestAny(requests ...Request) (int, Status, error) {
	return collectOne("TestAny", request.Test, requests)
}

func collectOne(call string, how request.How, requests []Request) (index int, status Status, failure error) {
	index = -1
	err := collect(call, request.Any, how, requests, func(i int, s request.Status, err error) {
		index = i
		status, failure = requests[i].outcome(call, s, err)
	})
	return index, status, errors.Join(err, failure)
}

// WaitSome is [WaitAny], but it returns the indexes and the statuses of all the requests that have completed,
// and their errors joined. There are none if no request is active.
func WaitSome(requests ...Request) ([]int, []Status, error) {
	return collectSome("WaitSome", request.Wait, requests)
}

// TestSome is [WaitSome], but it does not wait for a first one.
func TestSome(requests ...Request) ([]int, []Status, error) {
	return collectSome("TestSome", request.Test, requests)
}

func collectSome(call string, how request.How, requests []Request) (indexes []int, statuses []Status, failures error) {
	err := collect(call, request.Some, how, requests, func(i int, s request.Status, err error) {
		status, err := requests[i].outcome(call, s, err)
		indexes, statuses, failures = append(indexes, i), append(statuses, status), errors.Join(failures, err)
	})
	return indexes, statuses, errors.Join(err, failures)
}

func collect(call string, goal request.Goal, how request.How, requests []Request, report func(int, request.Status, error)) (err error) {
	owner := ownerOf(requests)
	thread := owner.enter(call)
	if how == request.Wait && owner.limits() {
		err = owner.wrap(call, owner.await(owner.ctx, requests...))
	}
	if err == nil {
		_, err = setOf(requests).Collect(goal, how, report)
	}
	thread.Leave()
	return err
}

// Persistent is an operation that is described once and started many times. Starting it is not
// safe for concurrent use. It may still be started after its communicator has been freed.
type Persistent struct {
	inner  *core.Persistent
	latest Request // whose ref is zero before the first start
}

// SendInit describes an [Isend]. Each start sends what data holds then.
func SendInit[T any](c *Comm, data []T, dest, tag int) (*Persistent, error) {
	if err := checkElement[T](); err != nil {
		return nil, c.wrap("SendInit", err)
	}
	defer c.enter("SendInit").Leave()
	p, err := c.typed().SendInit(placed(datatype.Of(data)), elements[T](), dest, tag, core.Standard)
	return c.persistent("SendInit", p, sizeOf[T](), err)
}

// RecvInit describes an [Irecv].
func RecvInit[T any](c *Comm, buf []T, source, tag int) (*Persistent, error) {
	if err := checkElement[T](); err != nil {
		return nil, c.wrap("RecvInit", err)
	}
	defer c.enter("RecvInit").Leave()
	p, err := c.typed().RecvInit(placed(datatype.Of(buf)), elements[T](), source, tag)
	return c.persistent("RecvInit", p, sizeOf[T](), err)
}

func (c *Comm) persistent(call string, inner *core.Persistent, size int, err error) (*Persistent, error) {
	if err != nil {
		return nil, c.wrapSized(call, size, err)
	}
	p := &Persistent{inner, Request{comm: c, size: size}}
	runtime.AddCleanup(p, func(free func()) { free() }, inner.Free)
	return p, nil
}

// Start starts the operation. The request of its last start must have completed.
func (p *Persistent) Start() (Request, error) {
	c := p.latest.comm
	if done, _, _ := p.latest.ref.Peek(); !done {
		return Request{}, c.wrap("Start", errs.New(errs.Request, "the operation's last start has not completed"))
	}
	var err error
	thread := c.enter("Start")
	p.latest.ref, err = p.inner.Start()
	thread.Leave()
	return p.latest, c.wrap("Start", err)
}
