package mpi

import (
	"context"
	"slices"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/tools/deadlock/agent"
)

// WithContext returns the same communicator, but its calls stop waiting when ctx ends. They then return
// an error that wraps the context's cause, and leave things as follows.
//
//   - A receive or a probe is withdrawn, and no message is lost. One that has matched its message finishes.
//   - A send may or may not be received.
//   - A wait for a request that was started on the result leaves it active, as [Request.WaitContext] does.
//     A wait for several goes by the context of the first.
//   - A collective call is abandoned. The ranks no longer agree on which calls they have made, so later
//     blocking collective calls on the communicator fail on this rank with [ErrComm]. To carry on after a
//     timeout, make such calls on a [Comm.Dup].
//
// When a blocking call returns, its slices are the caller's again. For that, sends and collective calls
// work on copies, and the latter run on another goroutine, which costs some microseconds.
//
// Communicators, windows and files that are made from the result have no context.
func (c *Comm) WithContext(ctx context.Context) *Comm {
	if ctx.Done() == nil {
		ctx = nil // it never ends
	}
	return &Comm{c.inner, ctx, c.shared}
}

// WithContext returns the same window, but a call that waits for other ranks returns when ctx ends. The call is
// then abandoned: the accesses of its epoch still own their slices, and later such calls fail with [ErrComm].
// No lock is left behind: an abandoned Lock gives its lock back, and an Unlock that fails still takes effect.
func (w *Window[T]) WithContext(ctx context.Context) *Window[T] {
	limited := *w
	limited.comm = w.comm.WithContext(ctx)
	return &limited
}

// WithContext returns the same file, but its calls return when ctx ends. Such a call is abandoned: a write may
// still take effect, and later calls fail with [ErrComm]. Reads and writes work on copies of their slices.
func (f *File) WithContext(ctx context.Context) *File { return &File{f.inner, f.comm.WithContext(ctx)} }

// alsoUntil is WithContext, but a context that c already has still counts, until stop is called.
func (c *Comm) alsoUntil(ctx context.Context) (_ *Comm, stop func()) {
	if c.ctx == nil {
		return c.WithContext(ctx), func() {}
	}
	either, cancel := context.WithCancelCause(ctx)
	unwatch, done := context.AfterFunc(c.ctx, func() { cancel(context.Cause(c.ctx)) }), c.agent().WaitingWith(c.ctx)
	return c.WithContext(either), func() {
		unwatch()
		done()
		cancel(nil)
	}
}

// forObject returns the handle through which a window or a file makes its calls. It has no context, and
// is abandoned apart from c.
func (c *Comm) forObject() *Comm { return c.handle(c.inner) }

func (c *Comm) contextEnded() bool { return c.ctx != nil && c.ctx.Err() != nil }

func (c *Comm) agent() *agent.Agent { return agent.Of(c.inner.Instance()) }

func copiesOf(list []datatype.Buffer) []datatype.Buffer {
	copies := make([]datatype.Buffer, len(list))
	for i, b := range list {
		copies[i] = b.Clone()
	}
	return copies
}

// limitedCollective makes a collective call on copies of its buffers.
func (c *Comm) limitedCollective(name string, call coll.Call, d core.Describer, size int) error {
	staged := call
	staged.Send, staged.Recv = call.Send.Clone(), call.Recv.Clone()
	if b := call.Blocks; b != nil {
		staged.Blocks = &coll.Blocks{Send: copiesOf(b.Send), Recv: copiesOf(b.Recv), Sizes: slices.Clone(b.Sizes)}
	}
	err := c.run(name, func() error { return errs.InElements(c.typed().Collective(&staged, d), size) })
	if _, recvs, _ := c.inner.BlockCounts(call.Operation, call.Root); err != nil || recvs == 0 || call.Operation == coll.Bcast && c.isRoot(call.Root) {
		return err
	}
	datatype.Copy(call.Recv, staged.Recv)
	if call.Blocks != nil {
		for i, b := range call.Blocks.Recv {
			datatype.Copy(b, staged.Blocks.Recv[i])
		}
	}
	return nil
}

// limitedSend sends a copy of data, since only its receiver can withdraw a send that has been announced.
func (c *Comm) limitedSend(call string, data datatype.Buffer, d core.Describer, dest, tag int, mode core.Mode) error {
	defer c.enter(call).Leave()
	if c.contextEnded() {
		return c.wrap(call, context.Cause(c.ctx))
	}
	ref, err := c.typed().Isend(data.Clone(), d, dest, tag, mode)
	if err == nil {
		err = c.finishSend(ref)
	}
	return c.wrap(call, err)
}

// finishSend waits for the send of a copy, or gives it up when the context ends.
func (c *Comm) finishSend(ref request.Ref) error {
	if err := c.await(c.ctx, Request{ref: ref}); err != nil {
		_, _ = ref.Cancel(), ref.Free() // too late is no error
		return err
	}
	_, err := ref.Wait()
	return err
}

// limitedRecv receives, unless the context ends before a message has matched.
func (c *Comm) limitedRecv(buf datatype.Buffer, d core.Describer, source, tag int) (request.Status, error) {
	if c.contextEnded() {
		return request.Empty, context.Cause(c.ctx)
	}
	ref, err := c.typed().Irecv(buf, d, source, tag)
	if err != nil {
		return request.Empty, err
	}
	return c.waitOrWithdraw(ref)
}

// limitedSendrecv is a limitedSend and a limitedRecv that run together.
func (c *Comm) limitedSendrecv(x core.Exchange, d core.Describer) (request.Status, error) {
	if err := c.inner.CheckExchange(&x); err != nil {
		return request.Empty, err
	}
	if c.contextEnded() {
		return request.Empty, context.Cause(c.ctx)
	}
	send, err := c.typed().Isend(x.Send.Clone(), d, x.Dest, x.SendTag, core.Standard)
	if err != nil {
		return request.Empty, err
	}
	status, err := c.limitedRecv(x.Recv, d, x.Source, x.RecvTag)
	if sendErr := c.finishSend(send); err == nil {
		err = sendErr
	}
	return status, err
}

// limitedProbe is a probe that waits, unless the context ends first.
func (c *Comm) limitedProbe(source, tag int, take *core.Message) (bool, request.Status, error) {
	for c.ctx.Err() == nil {
		if found, status, err := c.typed().Probe(source, tag, false, take); found || err != nil {
			return found, status, err
		}
		arrival, err := c.inner.Arrival(source, tag)
		if err == nil {
			_, err = c.waitOrWithdraw(arrival)
		}
		if err != nil {
			return false, request.Empty, err
		}
	}
	return false, request.Empty, context.Cause(c.ctx)
}

// waitOrWithdraw waits for a receive or a probe, which it cancels when the context ends.
func (c *Comm) waitOrWithdraw(ref request.Ref) (request.Status, error) {
	ctx := c.ctx
	if ctx == nil {
		return ref.Wait()
	}
	defer c.agent().WaitingWith(ctx)()
	defer context.AfterFunc(ctx, func() { _ = ref.Cancel() })() // too late is no error
	status, err := ref.Wait()
	if status.Cancelled {
		return request.Empty, context.Cause(ctx)
	}
	return status, err
}

// await returns once one of the operations has completed, or else with the context's cause. It leaves
// them as they are.
func (c *Comm) await(ctx context.Context, requests ...Request) error {
	defer c.agent().WaitingWith(ctx)()
	return setOf(requests).Await(ctx)
}
