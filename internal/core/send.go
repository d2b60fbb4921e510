package core

import (
	"math"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// MaxTag is the greatest tag.
const MaxTag = math.MaxInt32

// Mode is one of MPI's send modes.
type Mode uint8

// The send modes. A ready send is a standard one: knowing that the receive is posted gains nothing.
const (
	Standard Mode = iota
	Synchronous
	Buffered  // within the attached buffer
	Automatic // buffered without limit
)

// CheckSend reports what is wrong with the envelope of a send.
func (c *Comm) CheckSend(dest, tag int) error {
	return c.checkEnvelope("dest", dest, tag)
}

// ordinary reports whether an envelope names a peer and a tag, and so needs no other check.
func (c *Comm) ordinary(rank, tag int) bool {
	return uint(rank) < uint(c.p.Peers.Size()) && uint(tag) <= MaxTag
}

func (c *Comm) checkEnvelope(role string, rank, tag int) error {
	if uint(rank) >= uint(c.p.Peers.Size()) && rank != request.ProcNull {
		return errs.New(errs.Rank, "%s %d is not a rank of the communicator, which has %d", role, rank, c.p.Peers.Size())
	}
	return checkTag(tag)
}

func checkTag(tag int) error {
	if uint(tag) > MaxTag {
		return errs.New(errs.Tag, "tag %d is not from 0 to %d", tag, MaxTag)
	}
	return nil
}

// Send returns when buf may be reused.
func (c *Comm) Send(buf datatype.Buffer, dest, tag int, mode Mode) error {
	in := c.instance
	in.engine.Lock()
	if mode == Standard && c.ordinary(dest, tag) && c.barred == nil && in.pml.TrySend(&c.p, buf, dest, tag) {
		in.engine.Unlock()
		return nil
	}
	r, err := c.isendLocked(buf, dest, tag, mode, pml.Attended)
	if err == nil {
		r.Await()
		_, err = r.Finish()
	}
	in.engine.Unlock()
	return err
}

// Isend starts a send.
func (c *Comm) Isend(buf datatype.Buffer, dest, tag int, mode Mode) (ref request.Ref, err error) {
	c.instance.engine.Lock()
	r, err := c.isendLocked(buf, dest, tag, mode, 0)
	if err == nil {
		ref = r.Ref()
	}
	c.unlock()
	return ref, err
}

func (c *Comm) isendLocked(buf datatype.Buffer, dest, tag int, mode Mode, flags pml.Mode) (*request.Request, error) {
	in := c.instance
	if !c.ordinary(dest, tag) {
		if err := c.CheckSend(dest, tag); err != nil {
			return nil, err
		}
	}
	switch {
	case c.barred != nil:
		return c.refuseLocked()
	case dest == request.ProcNull:
		return in.joins.Completed(request.Empty), nil
	case mode == Buffered:
		return c.sendBufferLocked().sendLocked(c, buf, dest, tag)
	case mode == Automatic:
		return in.automatic.sendLocked(c, buf, dest, tag)
	case mode == Synchronous:
		flags |= pml.Synchronous
	}
	return in.pml.Isend(&c.p, buf, dest, tag, flags), nil
}

// Exchange is a send and a receive that run together.
type Exchange struct {
	Send, Recv      datatype.Buffer
	Dest, SendTag   int
	Source, RecvTag int
	// Replace says that Recv is also what to send.
	Replace bool
	// Disjoint refuses buffers that visibly overlap. Without it only equal ones are refused, as in
	// other MPIs, where C programs get away with the rest.
	Disjoint bool
}

// Sendrecv runs an exchange, and returns the status of its receive.
func (c *Comm) Sendrecv(x *Exchange) (request.Status, error) {
	c.instance.engine.Lock()
	defer c.unlock()
	r, err := c.exchangeLocked(x, pml.Attended)
	if err != nil {
		return request.Empty, err
	}
	r.Await()
	return r.Finish()
}

// Isendrecv starts an exchange.
func (c *Comm) Isendrecv(x *Exchange) (request.Ref, error) {
	c.instance.engine.Lock()
	defer c.unlock()
	r, err := c.exchangeLocked(x, 0)
	if err != nil {
		return request.Ref{}, err
	}
	return r.Ref(), nil
}

// CheckExchange reports what is wrong with an exchange.
func (c *Comm) CheckExchange(x *Exchange) error {
	if err := c.CheckSend(x.Dest, x.SendTag); err != nil {
		return err
	}
	if err := c.CheckRecv(x.Source, x.RecvTag); err != nil {
		return err
	}
	switch {
	case x.Replace || x.Dest == request.ProcNull || x.Source == request.ProcNull || x.Send.Size() == 0 || x.Recv.Size() == 0:
	case x.Disjoint && (datatype.Overlap(x.Send, x.Recv) || x.Send.DeviceAddress() == 0 && x.Send.Address() == x.Recv.Address()):
		return errs.New(errs.Buffer, "the send and receive buffers overlap without being the same")
	case x.Send == x.Recv:
		return errs.New(errs.Buffer, "the send and receive buffers are the same; use the form that replaces")
	}
	return nil
}

func (c *Comm) exchangeLocked(x *Exchange, mode pml.Mode) (*request.Request, error) {
	if err := c.CheckExchange(x); err != nil {
		return nil, err
	}
	if c.barred != nil {
		return c.refuseLocked()
	}
	in, out := c.instance, x.Send
	if x.Replace {
		out = x.Recv
	}
	if x.Dest == request.ProcNull || in.pml.TrySend(&c.p, out, x.Dest, x.SendTag) {
		return c.IrecvLocked(x.Recv, x.Source, x.RecvTag), nil
	}
	var send *request.Request
	if x.Replace {
		data, err := in.copyLocked(out)
		if err != nil {
			return nil, err
		}
		send = c.sendCopyLocked(data, x.Dest, x.SendTag, mode, nil)
	} else {
		send = in.pml.Isend(&c.p, out, x.Dest, x.SendTag, mode)
	}
	return in.joins.Both(c.IrecvLocked(x.Recv, x.Source, x.RecvTag), send), nil
}
