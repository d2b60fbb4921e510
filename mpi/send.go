package mpi

import (
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
)

// Special ranks and tags.
const (
	AnySource = request.AnySource // a receive from it matches any rank
	AnyTag    = request.AnyTag    // a receive of it matches any tag
	ProcNull  = request.ProcNull  // sends to it and receives from it succeed at once and move nothing
	MaxTag    = core.MaxTag       // tags run from 0 to this
)

// Send sends data to the rank dest, and returns when data may be changed. That may be before the
// receive starts or only after, so two ranks that swap data should use [Sendrecv] or [Isend].
func Send[T any](c *Comm, data []T, dest, tag int) error {
	return send(c, "Send", data, dest, tag, core.Standard)
}

// Ssend is [Send], but it returns only once a receive has matched the message.
func Ssend[T any](c *Comm, data []T, dest, tag int) error {
	return send(c, "Ssend", data, dest, tag, core.Synchronous)
}

// Bsend is [Send], but it copies the data if need be and never waits for the receiver. Nothing
// limits the memory that the copies take.
func Bsend[T any](c *Comm, data []T, dest, tag int) error {
	return send(c, "Bsend", data, dest, tag, core.Automatic)
}

func send[T any](c *Comm, call string, data []T, dest, tag int, mode core.Mode) error {
	if !knownPlain((*T)(nil)) {
		if err := checkElement[T](); err != nil {
			return c.wrap(call, err)
		}
	}
	if c.ctx != nil {
		return c.limitedSend(call, placed(datatype.Of(data)), elements[T](), dest, tag, mode)
	}
	thread := c.enter(call)
	err := c.typed().Send(placed(datatype.Of(data)), elements[T](), dest, tag, mode)
	thread.Leave()
	return c.wrap(call, err)
}

// Isend starts a [Send]. The request owns data until it completes.
func Isend[T any](c *Comm, data []T, dest, tag int) (Request, error) {
	return isend(c, "Isend", data, dest, tag, core.Standard)
}

// Issend starts an [Ssend]. The request owns data until it completes.
func Issend[T any](c *Comm, data []T, dest, tag int) (Request, error) {
	return isend(c, "Issend", data, dest, tag, core.Synchronous)
}

func isend[T any](c *Comm, call string, data []T, dest, tag int, mode core.Mode) (Request, error) {
	if err := checkElement[T](); err != nil {
		return Request{}, c.wrap(call, err)
	}
	thread := c.enter(call)
	ref, err := c.typed().Isend(placed(datatype.Of(data)), elements[T](), dest, tag, mode)
	thread.Leave()
	return Request{ref, c, sizeOf[T]()}, c.wrap(call, err)
}

// Sendrecv sends out to dest while it receives in from source, so it cannot deadlock against its
// like. If out and in are the same slice, what arrives replaces what was sent.
func Sendrecv[T any](c *Comm, out []T, dest, sendTag int, in []T, source, recvTag int) (Status, error) {
	if err := checkElement[T](); err != nil {
		return Status{}, c.wrap("Sendrecv", err)
	}
	x := core.Exchange{Send: placed(datatype.Of(out)), Dest: dest, SendTag: sendTag, Recv: placed(datatype.Of(in)), Source: source, RecvTag: recvTag}
	x.Replace, x.Disjoint = x.Send == x.Recv, true
	return c.sendrecv("Sendrecv", &x, elements[T](), sizeOf[T]())
}

func (c *Comm) sendrecv(call string, x *core.Exchange, d core.Describer, size int) (_ Status, err error) {
	var status request.Status
	thread := c.enter(call)
	if c.ctx == nil {
		status, err = c.typed().Sendrecv(x, d)
	} else {
		status, err = c.limitedSendrecv(*x, d)
	}
	thread.Leave()
	return c.outcome(call, status, size, err)
}
