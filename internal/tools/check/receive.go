package check

import (
	"cmp"

	"github.com/covey-mpi/covey/internal/base/callsite"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
)

// arrival is a receive of the program's. The message lands in packet, and deliverLocked then copies
// its data to the program's buffer.
type arrival struct {
	call   *checkedCall
	buf    datatype.Buffer
	makes  func(size int64) datatype.Buffer // if it is not nil, it makes buf once the size is known
	before []byte                           // the start of what buf held when the receive began
	packet []byte
	match  match
	noRoom error // why there is no packet for a message that has matched
}

// maxBefore bounds what a receive remembers of its buffer.
const maxBefore = 1 << 20

func (c *checkedCall) expect(buf datatype.Buffer, blocking bool) *arrival {
	a := &arrival{call: c, buf: buf}
	if !blocking && buf.Device() == nil && !c.checker.ignores("buffer") {
		room, _ := c.checker.borrow(min(buf.Size(), maxBefore)) // so little is never refused
		a.before = peek(buf, room)
	}
	return a
}

// peek fills data from buf. It returns nil on a fault, since a receive may name more room than it has.
func peek(buf datatype.Buffer, data []byte) []byte {
	defer func() { _ = recover() }()
	buf.Pack(data, 0)
	return data
}

// allocateLocked follows the match, and returns where to receive the message.
func (a *arrival) allocateLocked(size int64) datatype.Buffer {
	a.call.checker.wildcards.stamp(&a.match)
	a.packet, a.noRoom = a.call.checker.pool.TryGet(int(size))
	return datatype.Bytes(a.packet)
}

// deliverLocked compares the types, and stores the data as core would have. It returns what it filled.
func (a *arrival) deliverLocked(o *operation) []datatype.Buffer {
	k := a.call.checker
	defer k.pool.Put(a.packet)
	defer k.pool.Put(a.before)
	o.Err = cmp.Or(a.noRoom, o.Err)
	if len(a.packet) < headerSize || o.Err != nil {
		o.Status.Bytes = 0
		return nil
	}
	payload := a.packet[headerSize:]
	size := int64(len(payload))
	sender, sent := readHeader(a.packet)
	if expected := signatureOf(a.call.types.Recv, size); sent.clashes(expected) {
		sender.Did = "sends " + sent.Type
		k.reportLocked(messageType, sender, k.party(o.site, "receives "+expected.Type))
	}
	k.noteMatchLocked(a.match, o.Status, a.packet)
	if a.makes != nil {
		a.buf = a.makes(size)
	}
	o.Err = a.buf.Fit(size, o.Status.Source)
	o.Status.Bytes = min(size, a.buf.Size())
	filled := a.buf.Slice(0, o.Status.Bytes)
	n := min(int64(len(a.before)), filled.Size())
	if o.guards() && sum(datatype.Bytes(a.before[:n])) != sum(filled.Slice(0, n)) {
		o.reportChanged()
	}
	filled.Unpack(payload, 0)
	return []datatype.Buffer{filled}
}

// Recv implements core.CheckedCall.
func (c *checkedCall) Recv(buf datatype.Buffer, source, tag int) (request.Status, error) {
	return wait(c.irecv(buf, source, tag, true))
}

// Irecv implements core.CheckedCall.
func (c *checkedCall) Irecv(buf datatype.Buffer, source, tag int) (request.Ref, error) {
	return c.irecv(buf, source, tag, false)
}

func (c *checkedCall) irecv(buf datatype.Buffer, source, tag int, blocking bool) (request.Ref, error) {
	if source == request.ProcNull || c.exempt() {
		return c.comm.Irecv(buf, source, tag)
	}
	return c.receive(c.expect(buf, blocking), source, tag, blocking)
}

// IrecvNew implements core.CheckedCall.
func (c *checkedCall) IrecvNew(source, tag int, allocate func(size int64) datatype.Buffer) (request.Ref, error) {
	if source == request.ProcNull || c.exempt() {
		return c.comm.IrecvNew(source, tag, allocate)
	}
	return c.receive(&arrival{call: c, makes: allocate}, source, tag, false)
}

func (c *checkedCall) receive(a *arrival, source, tag int, blocking bool) (request.Ref, error) {
	u := writing(a.buf)
	ref, err := a.post(source, tag, blocking)
	if err != nil {
		return ref, err
	}
	return c.own(ref, u, blocking, a.deliverLocked), nil
}

// post starts the receive of the packet.
func (a *arrival) post(source, tag int, blocking bool) (request.Ref, error) {
	c := a.call
	a.match = c.newMatch(source, tag)
	var m core.Message
	found, status := c.choose(source, tag, blocking, &m)
	if !found {
		return c.comm.IrecvNew(source, tag, a.allocateLocked)
	}
	c.checker.engine.Lock()
	packet := a.allocateLocked(status.Bytes)
	c.checker.engine.Unlock()
	return m.Irecv(packet)
}

// probedMessage is a message that a matched probe has taken, and that has yet to be received.
type probedMessage struct {
	site  callsite.Site
	size  int64 // with its header
	match match
}

// Probe implements core.CheckedCall.
func (c *checkedCall) Probe(source, tag int, wait bool, take *core.Message) (bool, request.Status, error) {
	if source == request.ProcNull || c.exempt() {
		return c.comm.Probe(source, tag, wait, take)
	}
	m := c.newMatch(source, tag)
	found, status := c.choose(source, tag, wait, take)
	if !found {
		var err error
		found, status, err = c.comm.Probe(source, tag, wait, take)
		if !found {
			return false, status, err
		}
	}
	k := c.checker
	k.engine.Lock()
	defer k.engine.Unlock()
	k.wildcards.stamp(&m)
	k.wildcards.remember(m, status)
	if take != nil {
		k.probed[take] = probedMessage{c.site, status.Bytes, m}
	}
	status.Bytes -= headerSize
	return true, status, nil
}

// Imrecv implements core.CheckedCall.
func (c *checkedCall) Imrecv(m *core.Message, buf datatype.Buffer) (request.Ref, error) {
	c.checker.engine.Lock()
	taken, checked := c.checker.probed[m]
	delete(c.checker.probed, m)
	c.checker.engine.Unlock()
	if !checked {
		return m.Irecv(buf)
	}
	a := c.expect(buf, false)
	a.match = taken.match
	a.packet, a.noRoom = c.checker.borrow(taken.size)
	ref, err := m.Irecv(datatype.Bytes(a.packet))
	if err != nil {
		return ref, err
	}
	return c.own(ref, writing(buf), false, a.deliverLocked), nil
}
