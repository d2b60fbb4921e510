package mpi

import (
	"context"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
)

// Status describes a received message.
type Status struct {
	Source int
	Tag    int
	// Count is the number of elements received. From a probe, which knows no type, it is bytes.
	Count int
	// Cancelled says that [Request.Cancel] withdrew the operation.
	Cancelled bool
}

// outcome turns the result of an operation on elements of a size into the caller's terms.
func (c *Comm) outcome(call string, s request.Status, size int, err error) (Status, error) {
	status := Status{Source: int(s.Source), Tag: int(s.Tag), Count: int(s.Bytes), Cancelled: s.Cancelled}
	if size > 1 {
		status.Count /= size
		if status.Count*size != int(s.Bytes) && err == nil {
			err = errs.New(errs.Type, "the %d bytes from rank %d are no whole number of %d-byte elements", s.Bytes, s.Source, size)
		}
	}
	return status, c.wrapSized(call, size, err)
}

// Recv waits for a message from source with this tag, and stores it at the start of buf.
// Messages from one rank arrive in the order of their sends. A message longer than buf fills it
// and gives [ErrTruncate].
func Recv[T any](c *Comm, buf []T, source, tag int) (Status, error) {
	if !knownPlain((*T)(nil)) {
		if err := checkElement[T](); err != nil {
			return Status{}, c.wrap("Recv", err)
		}
	}
	var status request.Status
	var err error
	thread := c.enter("Recv")
	if c.ctx == nil {
		status, err = c.typed().Recv(placed(datatype.Of(buf)), elements[T](), source, tag)
	} else {
		status, err = c.limitedRecv(placed(datatype.Of(buf)), elements[T](), source, tag)
	}
	thread.Leave()
	return c.outcome("Recv", status, sizeOf[T](), err)
}

// Irecv starts a [Recv]. The request owns buf until it completes.
func Irecv[T any](c *Comm, buf []T, source, tag int) (Request, error) {
	if !knownPlain((*T)(nil)) {
		if err := checkElement[T](); err != nil {
			return Request{}, c.wrap("Irecv", err)
		}
	}
	thread := c.enter("Irecv")
	ref, err := c.typed().Irecv(placed(datatype.Of(buf)), elements[T](), source, tag)
	thread.Leave()
	return Request{ref, c, sizeOf[T]()}, c.wrap("Irecv", err)
}

// RecvNew is [Recv] for a message of unknown length, which it returns in a new slice.
func RecvNew[T any](c *Comm, source, tag int) ([]T, Status, error) {
	defer c.enter("RecvNew").Leave()
	if err := checkElement[T](); err != nil {
		return nil, Status{}, c.wrap("RecvNew", err)
	}
	if c.contextEnded() {
		return nil, Status{}, c.wrap("RecvNew", context.Cause(c.ctx))
	}
	data := []T{}
	ref, err := c.typed().IrecvNew(elements[T](), source, tag, into(&data))
	if err != nil {
		return nil, Status{}, c.wrap("RecvNew", err)
	}
	result, err := c.waitOrWithdraw(ref)
	status, err := c.outcome("RecvNew", result, sizeOf[T](), err)
	return data, status, err
}

// into returns the function with which a receive of unknown length makes room in *data.
func into[T any](data *[]T) func(bytes int64) datatype.Buffer {
	return func(bytes int64) datatype.Buffer {
		size := max(sizeOf[T](), 1)
		*data = make([]T, (int(bytes)+size-1)/size)
		return datatype.Of(*data)
	}
}

func (c *Comm) probe(source, tag int, wait bool, take *core.Message) (bool, request.Status, error) {
	if wait && c.ctx != nil {
		return c.limitedProbe(source, tag, take)
	}
	return c.typed().Probe(source, tag, wait, take)
}

// Probe waits until a receive from source with this tag would match, and describes the message
// without receiving it. Where several goroutines receive, use [Comm.Mprobe].
func (c *Comm) Probe(source, tag int) (Status, error) {
	defer c.enter("Probe").Leave()
	_, status, err := c.probe(source, tag, true, nil)
	return c.outcome("Probe", status, 1, err)
}

// Iprobe is [Comm.Probe], but it reports false if there is no message yet.
func (c *Comm) Iprobe(source, tag int) (Status, bool, error) {
	thread := c.enter("Iprobe")
	found, s, err := c.typed().Probe(source, tag, false, nil)
	thread.Leave()
	status, err := c.outcome("Iprobe", s, 1, err)
	return status, found, err
}

// Message is a message that a probe has claimed. Only [Mrecv] or [Imrecv] can receive it, once.
type Message struct {
	// Status describes the message, with its Count in bytes.
	Status  Status
	comm    *Comm
	message core.Message
}

// Mprobe waits for a message from source with this tag, and claims it.
func (c *Comm) Mprobe(source, tag int) (*Message, error) { return c.claim("Mprobe", source, tag, true) }

// Improbe is [Comm.Mprobe], but it returns nil if there is no message yet.
func (c *Comm) Improbe(source, tag int) (*Message, error) {
	return c.claim("Improbe", source, tag, false)
}

func (c *Comm) claim(call string, source, tag int, wait bool) (*Message, error) {
	defer c.enter(call).Leave()
	m := &Message{comm: c}
	found, status, err := c.probe(source, tag, wait, &m.message)
	m.Status, err = c.outcome(call, status, 1, err)
	if !found {
		return nil, err
	}
	return m, nil
}

// Mrecv receives a claimed message into a new slice.
func Mrecv[T any](m *Message) ([]T, Status, error) {
	defer m.comm.enter("Mrecv").Leave()
	size := max(sizeOf[T](), 1)
	buf := make([]T, (m.Status.Count+size-1)/size)
	r, err := Imrecv(m, buf)
	if err != nil {
		return nil, Status{}, err
	}
	result, err := r.ref.Wait() // a receive that has matched finishes, whatever the context
	status, err := r.outcome("Mrecv", result, err)
	return buf, status, err
}

// Imrecv starts to receive a claimed message. The request owns buf until it completes.
func Imrecv[T any](m *Message, buf []T) (Request, error) {
	defer m.comm.enter("Imrecv").Leave()
	if err := checkElement[T](); err != nil {
		return Request{}, m.comm.wrap("Imrecv", err)
	}
	ref, err := m.comm.typed().Imrecv(&m.message, placed(datatype.Of(buf)), elements[T]())
	return Request{ref, m.comm, sizeOf[T]()}, m.comm.wrap("Imrecv", err)
}
