package core

import (
	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// fromProcNull is the status of a receive from ProcNull.
var fromProcNull = request.Status{Source: request.ProcNull, Tag: request.AnyTag}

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
	if c.instance.direct != nil && buf.Contiguous() && c.instance.maxRecvDirect >= 0 {
		if status, ok := c.Direct().Recv(buf.Bytes(), source, tag); ok {
			c.unlock()
			return status, nil
		}
	}
	status, source, ok := c.Direct().RecvDivided(buf, source, tag)
	if ok {
		c.unlock()
		return status, nil
	}
	r, err := c.startRecvLocked(buf, source, tag)
	if err != nil {
		c.unlock()
		return request.Empty, err
	}
	r.Await()
	status, err = r.Finish()
	c.unlock()
	return status, err
}

// Irecv starts a receive.
func (c *Comm) Irecv(buf datatype.Buffer, source, tag int) (ref request.Ref, err error) {
	c.instance.engine.Lock()
	r, err := c.startRecvLocked(buf, source, tag)
	if err == nil {
		ref = r.Ref()
	}
	c.unlock()
	return ref, err
}

// startRecvLocked checks a receive, and starts it.
func (c *Comm) startRecvLocked(buf datatype.Buffer, source, tag int) (*request.Request, error) {
	if c.barred != nil {
		return c.refuseLocked()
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

	// A message from NewMessage has been received into held already, by Direct.Take.
	held   []byte
	status request.Status
}

// NewMessage returns room for one short message after another.
func (in *Instance) NewMessage() *Message {
	return &Message{instance: in, received: true, held: make([]byte, 1<<10)}
}

// Probe returns the status of the next message that a receive would match. Unless wait is set,
// it reports false if there is none yet. If take is not nil, the message leaves matching and
// only take can receive it.
func (c *Comm) Probe(source, tag int, wait bool, take *Message) (found bool, status request.Status, err error) {
	if err := c.CheckRecv(source, tag); err != nil {
		return false, request.Empty, err
	}
	if err := c.lockUnbarred(); err != nil {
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
		return true, fromProcNull, nil
	}
	r := in.pml.Iprobe(&c.p, source, tag, slot)
	if wait {
		r.Await()
	} else if !r.Done() {
		in.engine.Poll()
		_ = r.Cancel() // a probe can always be cancelled
	}
	status, err = r.Finish()
	if status.Cancelled {
		in.engine.UnlockAfterMiss()
		return false, request.Empty, nil
	}
	c.unlock()
	return err == nil, status, err
}

// Arrival starts a probe that leaves the message where it is, and that can be cancelled. The envelope
// has been checked, and names no ProcNull.
func (c *Comm) Arrival(source, tag int) (request.Ref, error) {
	if err := c.lockUnbarred(); err != nil {
		return request.Ref{}, err
	}
	defer c.unlock()
	return c.instance.pml.Iprobe(&c.p, source, tag, nil).Ref(), nil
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
	m.received = true
	if m.held != nil {
		r := in.joins.Completed(m.status)
		r.Status.Bytes, r.Err = min(m.status.Bytes, buf.Size()), buf.Fit(m.status.Bytes, m.status.Source)
		buf.Unpack(m.held[:r.Status.Bytes], 0)
		return r.Ref(), nil
	}
	if m.message == nil {
		return in.joins.Completed(fromProcNull).Ref(), nil
	}
	return m.message.Receive(buf).Ref(), nil
}

// IrecvNew starts a receive of unknown length. It has its place in matching as any receive does.
// Allocate returns the buffer for the message; it runs with the lock held.
func (c *Comm) IrecvNew(source, tag int, allocate func(size int64) datatype.Buffer) (request.Ref, error) {
	if err := c.CheckRecv(source, tag); err != nil {
		return request.Ref{}, err
	}
	if err := c.lockUnbarred(); err != nil {
		return request.Ref{}, err
	}
	defer c.unlock()
	if source == request.ProcNull {
		return c.instance.joins.Completed(fromProcNull).Ref(), nil
	}
	return c.IrecvNewLocked(source, tag, allocate).Ref(), nil
}

// unsizedReceive is a probe that takes a message, and then the receive of that message.
type unsizedReceive struct {
	request.Request
	part     *request.Request // whichever of the two is in flight
	message  pml.Message
	allocate func(size int64) datatype.Buffer
}

// IrecvNewLocked is IrecvNew with no checks, for the packages that are built on core.
func (c *Comm) IrecvNewLocked(source, tag int, allocate func(size int64) datatype.Buffer) *request.Request {
	o := &unsizedReceive{allocate: allocate}
	o.Init(c.instance.engine, o)
	o.part = c.instance.pml.Iprobe(&c.p, source, tag, &o.message)
	o.part.Then(o)
	return &o.Request
}

func (o *unsizedReceive) Completed(part *request.Request) {
	status, err := part.Finish()
	if message := o.message; message != nil {
		o.message = nil
		o.part = message.Receive(o.allocate(status.Bytes))
		o.part.Then(o)
		return
	}
	o.Status = status
	o.Fail(err)
}

func (o *unsizedReceive) Cancel() error { return o.part.Cancel() }
func (o *unsizedReceive) Recycle()      {}
