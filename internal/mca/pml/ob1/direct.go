package ob1

import (
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/goruntime"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// This file implements pml.Direct for eager messages of one packet within the job. It works on the
// same tables and operations as the rest, so either path can go on with what the other has begun.

// awaited is the receive of a RecvDirect. It is newer than every posted receive, and lives only while
// its caller holds the lock, so it needs no place in the table.
type awaited struct {
	envelope
	start       *byte // the caller keeps its buffer alive
	least, most int
	open, done  bool
	status      request.Status
}

func (m *module) SendDirect(c *pml.Comm, data []byte, dest, tag int) bool {
	p, size := m.known(c.Peers.Proc(dest)), int64(len(data))
	if p == nil || p.direct == nil || size > p.single || size+eagerOverhead > p.credit || p.outbound.first != nil {
		return false
	}
	if !p.direct.SendDirect(eagerHeader{envelopeOf(c.ContextOf(dest), c.Rank, tag)}.pack(), data) {
		return false
	}
	p.credit -= size + eagerOverhead
	m.Sent.Add(size)
	return true
}

func (m *module) RecvDirect(c *pml.Comm, into []byte, least, source, tag int) (request.Status, bool) {
	e := envelopeOf(c.Context, source, tag)
	if m.contexts[c.Context.Index()].arrivals.first != nil {
		if message := m.findMessage(e); message != nil {
			status := message.asStatus()
			return status, status.Bytes >= int64(least) && m.receiveKept(message, into)
		}
	}
	if !m.mayWaitDirect(c) {
		return request.Empty, false
	}
	a := &m.awaited
	a.envelope, a.least, a.most, a.open, a.done = e, least, len(into), true, false
	goruntime.StoreRooted(&a.start, unsafe.SliceData(into))
	m.engine.SpinDirect(&a.done)
	a.open = false
	goruntime.StoreRooted(&a.start, nil)
	return a.status, a.done
}

// mayWaitDirect reports false where post would look for failures.
func (m *module) mayWaitDirect(c *pml.Comm) bool {
	return !m.wary || !c.Spans && len(m.lost) == 0 && m.failure == nil
}

// receiveKept receives an unexpected message if it lies in its operation's inline buffer, and recycles that.
func (m *module) receiveKept(message *operation, into []byte) bool {
	if !message.isInline() || message.size > int64(len(into)) || !m.settle(message.peer, int(message.size)) {
		return false
	}
	copy(into, message.kept())
	m.unlinkMessage(message)
	message.RecycleDirect()
	return true
}

// settle accounts for an eager message that is being received, unless its credit is due and cannot go back now.
func (m *module) settle(p *peer, size int) bool {
	owed := p.owed + int64(size) + eagerOverhead
	if owed >= creditBatch {
		if p.direct == nil || p.err != nil || !p.direct.SendDirect(creditHeader{bytes: owed}.pack(), nil) {
			return false
		}
		owed = 0
	}
	p.owed = owed
	m.Received.Add(int64(size))
	return true
}

func (m *module) ProbeDirect(c *pml.Comm, source, tag int, wait bool) (status request.Status, found, ok bool) {
	e := envelopeOf(c.Context, source, tag)
	message := m.findMessage(e)
	if message == nil && m.mayWaitDirect(c) {
		m.anyKept = false
		if wait {
			m.engine.SpinDirect(&m.anyKept)
		} else if m.engine.DrainDirect(&m.anyKept) && !m.anyKept {
			return request.Empty, false, true
		}
		message = m.findMessage(e)
	}
	if message == nil {
		return request.Empty, false, false
	}
	return message.asStatus(), true, true
}

func (m *module) SpareDirect() *request.Request {
	if m.free == nil {
		return nil
	}
	return &m.free.Request
}

func (m *module) CompleteDirect(status request.Status) {
	o := m.takeFree()
	o.Status = status
	o.CompleteDirect()
}

func (m *module) IsendDirect(c *pml.Comm, data []byte, dest, tag int) bool {
	o := m.takeFree() // first, since a message to the rank itself may take one too
	if !m.SendDirect(c, data, dest, tag) {
		o.RecycleDirect()
		return false
	}
	o.CompleteDirect()
	return true
}

func (m *module) IrecvDirect(c *pml.Comm, into []byte, source, tag int) bool {
	e := envelopeOf(c.Context, source, tag)
	var message *operation
	if m.contexts[c.Context.Index()].arrivals.first != nil {
		message = m.findMessage(e)
	}
	if message == nil && (m.posted.crowded() || !m.mayWaitDirect(c)) {
		return false
	}
	o := m.takeFree()
	switch {
	case message == nil:
		o.envelope, o.state = e, posted
		o.buf.SetRooted(into)
		m.enterPosted(o)
	case m.receiveKept(message, into):
		o.Status = message.asStatus()
		o.CompleteDirect()
	default:
		o.RecycleDirect()
		return false
	}
	return true
}

// DeliverDirect is Deliver for credit, and for an eager message that nobody must be woken for.
func (m *module) DeliverDirect(from pmi.Proc, h btl.Header, payload []byte, expected bool) bool {
	p := m.known(from)
	switch {
	case p == nil || p.err != nil:
		return false
	case kindOf(h) == kindCredit:
		p.credit += unpackCredit(h).bytes
		return true
	case kindOf(h) != kindEager:
		return false
	}
	e, size := envelopeIn(h), len(payload)
	ctx := m.contextOf(e)
	if ctx == nil || ctx.detached {
		return false
	}
	status := request.Status{Source: int32(e.source()), Tag: int32(e.tag()), Bytes: int64(size)}
	if ctx.posted > 0 {
		link := m.findPosted(e)
		if o := *link; o != nil {
			if o.state != posted || !o.Unwatched() || !o.buf.Contiguous() || status.Bytes > o.buf.Size() || !m.settle(p, size) {
				return false
			}
			copy(o.buf.Bytes(), payload)
			m.posted.pop(link)
			ctx.uncount(o)
			o.Status = status
			o.CompleteDirect()
			return true
		}
	}
	if a := &m.awaited; a.open && a.context == e.context && a.covers(e) {
		if size < a.least || size > a.most || !m.settle(p, size) {
			a.open = false // a later message must not overtake this one
			return false
		}
		copy(unsafe.Slice(a.start, a.most), payload)
		a.status, a.open, a.done = status, false, true
		return true
	}
	return !expected && m.keepDirect(ctx, p, e, payload)
}

// keepDirect has a message wait for its receive, if the next free operation has an inline buffer.
func (m *module) keepDirect(ctx *context, p *peer, e envelope, payload []byte) bool {
	if m.free == nil || len(payload) > inlineSize || m.free.inline == nil || m.unexpected.crowded() {
		return false
	}
	o := m.takeFree()
	o.envelope, o.kind, o.size, o.remoteID = e, kindEager, int64(len(payload)), 0
	goruntime.StoreRooted(&o.peer, p)
	copy(o.inline[:], payload)
	m.linkMessage(ctx, o)
	m.anyKept = true
	return true
}
