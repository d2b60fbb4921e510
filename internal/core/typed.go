package core

import (
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/coll"
)

// Typed is a communicator as the APIs send, receive and run collectives on it. Each method is the
// one of Comm with the same name, except that its buffers come with their types, and that it goes
// through the rank's Checker if there is one (tool.go).
//
// The library's own messages use the methods of Comm, which no checker sees. A checked message has
// another form, so the two ends of a message must use the same kind of method.
type Typed Comm

// Typed returns that view of c.
func (c *Comm) Typed() *Typed { return (*Typed)(c) }

// checked returns the checker's version of the call that this thread is in. The rank has a checker.
func (t *Typed) checked(d Describer, blocks *coll.Blocks) CheckedCall {
	var types Types
	if d != nil {
		types = d.Describe(blocks)
	}
	return t.instance.checker.Call((*Comm)(t), types)
}

// Send is [Comm.Send].
func (t *Typed) Send(buf datatype.Buffer, d Describer, dest, tag int, mode Mode) error {
	if t.instance.checker != nil {
		return t.checked(d, nil).Send(buf, dest, tag, mode)
	}
	return (*Comm)(t).Send(buf, dest, tag, mode)
}

// Isend is [Comm.Isend].
func (t *Typed) Isend(buf datatype.Buffer, d Describer, dest, tag int, mode Mode) (request.Ref, error) {
	if t.instance.checker != nil {
		return t.checked(d, nil).Isend(buf, dest, tag, mode)
	}
	return (*Comm)(t).Isend(buf, dest, tag, mode)
}

// Recv is [Comm.Recv].
func (t *Typed) Recv(buf datatype.Buffer, d Describer, source, tag int) (request.Status, error) {
	if t.instance.checker != nil {
		return t.checked(d, nil).Recv(buf, source, tag)
	}
	return (*Comm)(t).Recv(buf, source, tag)
}

// Irecv is [Comm.Irecv].
func (t *Typed) Irecv(buf datatype.Buffer, d Describer, source, tag int) (request.Ref, error) {
	if t.instance.checker != nil {
		return t.checked(d, nil).Irecv(buf, source, tag)
	}
	return (*Comm)(t).Irecv(buf, source, tag)
}

// IrecvNew is [Comm.IrecvNew].
func (t *Typed) IrecvNew(d Describer, source, tag int, allocate func(size int64) datatype.Buffer) (request.Ref, error) {
	if t.instance.checker != nil {
		return t.checked(d, nil).IrecvNew(source, tag, allocate)
	}
	return (*Comm)(t).IrecvNew(source, tag, allocate)
}

// Probe is [Comm.Probe].
func (t *Typed) Probe(source, tag int, wait bool, take *Message) (bool, request.Status, error) {
	if t.instance.checker != nil {
		return t.checked(nil, nil).Probe(source, tag, wait, take)
	}
	return (*Comm)(t).Probe(source, tag, wait, take)
}

// Imrecv is [Message.Irecv], for a message that Probe has taken.
func (t *Typed) Imrecv(m *Message, buf datatype.Buffer, d Describer) (request.Ref, error) {
	if t.instance.checker != nil {
		return t.checked(d, nil).Imrecv(m, buf)
	}
	return m.Irecv(buf)
}

// Sendrecv is [Comm.Sendrecv].
func (t *Typed) Sendrecv(x *Exchange, d Describer) (request.Status, error) {
	if t.instance.checker != nil {
		return t.checked(d, nil).Sendrecv(*x)
	}
	return (*Comm)(t).Sendrecv(x)
}

// Isendrecv is [Comm.Isendrecv].
func (t *Typed) Isendrecv(x *Exchange, d Describer) (request.Ref, error) {
	if t.instance.checker != nil {
		return t.checked(d, nil).Isendrecv(*x)
	}
	return (*Comm)(t).Isendrecv(x)
}

// Collective is [Comm.Collective].
func (t *Typed) Collective(call *coll.Call, d Describer) error {
	if t.instance.checker != nil {
		return t.checked(d, call.Blocks).Collective(*call)
	}
	return (*Comm)(t).Collective(call)
}

// Icollective is [Comm.Icollective].
func (t *Typed) Icollective(call *coll.Call, d Describer) (request.Ref, error) {
	if t.instance.checker != nil {
		return t.checked(d, call.Blocks).Icollective(*call)
	}
	return (*Comm)(t).Icollective(call)
}
