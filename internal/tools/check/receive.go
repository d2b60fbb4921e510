package check

import (
	"github.com/covey-mpi/covey/internal/base/callsite"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
)

// arrival is a message on its way to a buffer of the program's.
type arrival struct {
	call   *Call
	buf    datatype.Buffer
	makes  func(size int64) datatype.Buffer // buf, if it is not nil
	before []byte                           // the start of what buf held when the receive began
	packet []byte
}

// maxBefore bounds what a receive remembers of its buffer.
const maxBefore = 1 << 20

func (c *Call) expect(buf datatype.Buffer, blocking bool) *arrival {
	a := &arrival{call: c, buf: buf}
	if !blocking && buf.Device() == nil && !c.rank.ignores("buffer") {
		a.before = peek(buf, c.rank.borrow(min(buf.Size(), maxBefore)))
	}
	return a
}

// peek fills data from buf. It returns nil on a fault, since a receive may name more room than it has.
func peek(buf datatype.Buffer, data []byte) []byte {
	defer func() { _ = recover() }()
	buf.Pack(data, 0)
	return data
}

// room needs the lock.
func (a *arrival) room(size int64) datatype.Buffer {
	a.packet = a.call.rank.pool.Get(int(size))
	return datatype.Bytes(a.packet)
}

// deliver compares the types, and stores the data as the core would have.
func (a *arrival) deliver(o *operation) datatype.Buffer {
	if len(a.packet) < labelSize || o.Err != nil {
		o.Status.Bytes = 0
		return datatype.Buffer{}
	}
	r, payload := a.call.rank, a.packet[labelSize:]
	defer r.pool.Put(a.packet)
	defer r.pool.Put(a.before)
	size := int64(len(payload))
	sender, sent := readLabel(a.packet)
	if expected := a.call.In.first(size); sent.clashes(expected) {
		sender.Did = "sends " + sent.Type
		r.report(messageType, sender, r.did(o.site, "receives "+expected.Type))
	}
	if a.makes != nil {
		a.buf = a.makes(size)
	}
	o.Err = a.buf.Fit(size, o.Status.Source)
	o.Status.Bytes = min(size, a.buf.Size())
	filled := a.buf.Slice(0, o.Status.Bytes)
	if n := min(int64(len(a.before)), filled.Size()); o.guards() && sum(datatype.Bytes(a.before[:n])) != sum(filled.Slice(0, n)) {
		o.changed()
	}
	filled.Unpack(payload, 0)
	return filled
}

// Recv implements Messenger.
func (c *Call) Recv(buf datatype.Buffer, source, tag int) (request.Status, error) {
	return wait(c.irecv(buf, source, tag, true))
}

// Irecv implements Messenger.
func (c *Call) Irecv(buf datatype.Buffer, source, tag int) (request.Ref, error) {
	return c.irecv(buf, source, tag, false)
}

func (c *Call) irecv(buf datatype.Buffer, source, tag int, blocking bool) (request.Ref, error) {
	if c.exempt(source) {
		return c.comm.Irecv(buf, source, tag)
	}
	return c.receive(c.expect(buf, blocking), source, tag, blocking)
}

// IrecvNew implements Messenger.
func (c *Call) IrecvNew(source, tag int, room func(size int64) datatype.Buffer) (request.Ref, error) {
	if c.exempt(source) {
		return c.comm.IrecvNew(source, tag, room)
	}
	return c.receive(&arrival{call: c, makes: room}, source, tag, false)
}

func (c *Call) receive(a *arrival, source, tag int, blocking bool) (request.Ref, error) {
	u := writing(a.buf)
	ref, err := c.comm.IrecvNew(source, tag, a.room)
	if err != nil {
		return ref, err
	}
	return c.own(ref, u, blocking, a.deliver), nil
}

// claim is a message that a probe has taken.
type claim struct {
	site callsite.Site
	size int64 // with its label
}

// Probe implements Messenger.
func (c *Call) Probe(source, tag int, wait bool, take *core.Message) (bool, request.Status, error) {
	exempt := c.exempt(source)
	found, status, err := c.comm.Probe(source, tag, wait, take)
	if !found || exempt {
		return found, status, err
	}
	if take != nil {
		c.rank.Engine.Lock()
		defer c.rank.Engine.Unlock()
		c.rank.claimed[take] = claim{c.site, status.Bytes}
	}
	status.Bytes -= labelSize
	return true, status, nil
}

// Imrecv starts to receive a message that Probe has taken.
func (c *Call) Imrecv(m *core.Message, buf datatype.Buffer) (request.Ref, error) {
	c.rank.Engine.Lock()
	taken, checked := c.rank.claimed[m]
	delete(c.rank.claimed, m)
	c.rank.Engine.Unlock()
	if !checked {
		return m.Irecv(buf)
	}
	a := c.expect(buf, false)
	a.packet = c.rank.borrow(taken.size)
	ref, err := m.Irecv(datatype.Bytes(a.packet))
	if err != nil {
		return ref, err
	}
	return c.own(ref, writing(buf), false, a.deliver), nil
}
