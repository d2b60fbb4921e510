package core

import (
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/coll"
)

// Persistent is an operation that is described once and started many times. Until Free it keeps its
// communicator usable, even if the program has freed that. A checker gets the types and the site
// of the call that described it, and not those of each start.
type Persistent struct {
	// Start starts the operation. Its last start must have completed.
	Start func() (request.Ref, error)
	// Free is called once, perhaps after the rank has closed. It holds no reference to the buffers,
	// so it can be the cleanup of an object that they are part of.
	Free func()
	// Collective is for Direct.Restart. It is nil unless the operation is such a call, and unchecked.
	Collective *coll.Persistent
}

// SendInit describes a [Typed.Isend].
func (t *Typed) SendInit(buf datatype.Buffer, d Describer, dest, tag int, mode Mode) (*Persistent, error) {
	if err := (*Comm)(t).CheckSend(dest, tag); err != nil {
		return nil, err
	}
	via := t.starter(d)
	return (*Comm)(t).persistent(func() (request.Ref, error) { return via.Isend(buf, dest, tag, mode) })
}

// RecvInit describes a [Typed.Irecv].
func (t *Typed) RecvInit(buf datatype.Buffer, d Describer, source, tag int) (*Persistent, error) {
	if err := (*Comm)(t).CheckRecv(source, tag); err != nil {
		return nil, err
	}
	via := t.starter(d)
	return (*Comm)(t).persistent(func() (request.Ref, error) { return via.Irecv(buf, source, tag) })
}

func (t *Typed) starter(d Describer) Starter {
	if t.instance.checker != nil {
		return t.checked(d, nil)
	}
	return (*Comm)(t)
}

// CollectiveInit describes a [Typed.Collective]. All ranks do so in the same order.
func (t *Typed) CollectiveInit(call *coll.Call, d Describer) (*Persistent, error) {
	var start func() (request.Ref, error)
	var prepared *coll.Persistent
	var err error
	if t.instance.checker != nil {
		start, err = t.checked(d, call.Blocks).CollectiveInit(*call)
	} else {
		prepared, start, err = (*Comm)(t).initCollective(call)
	}
	if err != nil {
		return nil, err
	}
	p, err := (*Comm)(t).persistent(start)
	if err == nil {
		p.Collective = prepared
	}
	return p, err
}

func (c *Comm) persistent(start func() (request.Ref, error)) (*Persistent, error) {
	if err := c.lock(); err != nil {
		return nil, err
	}
	defer c.unlock()
	c.pins++
	c.holds++
	return &Persistent{Start: start, Free: c.unpin}, nil
}

func (c *Comm) unpin() {
	c.instance.engine.Lock()
	defer c.unlock()
	if c.pins > 0 && !c.instance.stopped {
		c.pins--
		c.releaseLocked()
	}
}
