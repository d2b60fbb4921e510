package core

import (
	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// fromNobody is the status of a receive from ProcNull.
var fromNobody = request.Status{Source: request.ProcNull, Tag: request.AnyTag}

// CheckRecv reports what is wrong with the envelope of a receive or a probe.
func (c *Comm) CheckRecv(source, tag int) error {
	if source == request.AnySource {
		source = request.ProcNull
	}
	if tag == request.AnyTag {
		tag = 0
	}
	return c.checkEnvelope("source", source, tag)
}

// Recv waits for a message and stores it in buf.
func (c *Comm) Recv(buf datatype.Buffer, source, tag int) (request.Status, error) {
	c.instance.engine.Lock()
	r, err := c.checkedIrecv(buf, source, tag)
	if err != nil {
		c.unlock()
		return request.Empty, err
	}
	r.Await()
	status, err := r.Finish()
	c.unlock()
	return status, err
}

// Irecv starts a receive.
func (c *Comm) Irecv(buf datatype.Buffer, source, tag int) (ref request.Ref, err error) {
	c.instance.engine.Lock()
	r, err := c.checkedIrecv(buf, source, tag)
	if err == nil {
		ref = r.Ref()
	}
	c.unlock()
	return ref, err
}

// checkedIrecv needs the lock.
func (c *Comm) checkedIrecv(buf datatype.Buffer, source, tag int) (*request.Request, error) {
	if c.freed {
		return nil, errFreed
	}
	if c.ordinary(source, tag) {
		return c.instance.pml.Irecv(&c.p, buf, source, tag), nil
	}
	if err := c.CheckRecv(source, tag); err != nil {
		return nil, err
	}
	return c.IrecvLocked(buf, source, tag), nil
}

// Message is a message that a probe has taken out of matching.
type Message struct {
	instance *Instance
	message  pml.Message // nil for the message from ProcNull
	received bool
}

// Probe returns the status of the next message that a receive would match. Unless wait is set,
// it reports false if there is none yet. If take is not nil, the message leaves matching and
// only take can receive it.
func (c *Comm) Probe(source, tag int, wait bool, take *Message) (found bool, status request.Status, err error) {
	if err := c.CheckRecv(source, tag); err != nil {
		return false, request.Empty, err
	}
	if err := c.lock(); err != nil {
		return false, request.Empty, err
	}
	in := c.instance
	var slot *pml.Message
	if take != nil {
		*take = Message{instance: in}
		slot = &take.message
	}
	if source == request.ProcNull {
		c.unlock()
		return true, fromNobody, nil
	}
	r := in.pml.Iprobe(&c.p, source, tag, slot)
	if wait {
		r.Await()
	} else if !r.Done() {
		in.engine.Poll()
		_ = r.Cancel() // a probe always can be
	}
	if status, err = r.Finish(); status.Cancelled {
		in.engine.UnlockAfterMiss()
		return false, request.Empty, nil
	}
	c.unlock()
	return err == nil, status, err
}

// Irecv starts to receive the message.
func (m *Message) Irecv(buf datatype.Buffer) (request.Ref, error) {
	in := m.instance
	if in == nil {
		return request.Ref{}, errs.New(errs.Request, "the message did not come from a probe")
	}
	in.engine.Lock()
	defer in.engine.Unlock()
	if m.received {
		return request.Ref{}, errs.New(errs.Request, "the message has already been received")
	}
	if m.received = true; m.message == nil {
		return in.joins.Completed(fromNobody).Ref(), nil
	}
	return m.message.Receive(buf).Ref(), nil
}

// IrecvNew starts a receive of unknown length. It has its place in matching as any receive does.
// Room returns the buffer for the message; it runs with the lock held.
func (c *Comm) IrecvNew(source, tag int, room func(size int64) datatype.Buffer) (request.Ref, error) {
	if err := c.CheckRecv(source, tag); err != nil {
		return request.Ref{}, err
	}
	if err := c.lock(); err != nil {
		return request.Ref{}, err
	}
	defer c.unlock()
	if source == request.ProcNull {
		return c.instance.joins.Completed(fromNobody).Ref(), nil
	}
	return c.IrecvNewLocked(source, tag, room).Ref(), nil
}

// openReceive is a probe that takes a message, and then the receive of that message.
type openReceive struct {
	request.Request
	part    *request.Request // whichever of the two is in flight
	message pml.Message
	room    func(size int64) datatype.Buffer
}

// IrecvNewLocked is IrecvNew with no checks, for the packages that are built on core.
func (c *Comm) IrecvNewLocked(source, tag int, room func(size int64) datatype.Buffer) *request.Request {
	o := &openReceive{room: room}
	o.Init(c.instance.engine, o)
	o.part = c.instance.pml.Iprobe(&c.p, source, tag, &o.message)
	o.part.Then(o)
	return &o.Request
}

func (o *openReceive) Completed(part *request.Request) {
	status, err := part.Finish()
	if message := o.message; message != nil {
		o.message = nil
		o.part = message.Receive(o.room(status.Bytes))
		o.part.Then(o)
		return
	}
	o.Status = status
	o.Fail(err)
}

func (o *openReceive) Cancel() error { return o.part.Cancel() }
func (o *openReceive) Recycle()      {}
