package ob1

import (
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/simd"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// DeliverDirect is Deliver for credit, and for the packets of eager messages that nobody must be woken for.
// Each common case ends in its only call, so that its values stay in registers.
func (m *module) DeliverDirect(from pmi.Proc, h btl.Header, payload []byte, expected bool) bool {
	p := m.known(from)
	if p == nil || p.err != nil {
		return false
	}
	if kindOf(h) != kindEager {
		return m.deliverOther(p, h, payload)
	}
	e, size := envelopeIn(h), len(payload)
	ctx := m.contextOf(e)
	if ctx == nil || ctx.detached || !p.repayFor(size) {
		return false
	}
	if ctx.posted > 0 {
		slot := m.posted.find(e)
		if ctx.wildcards > 0 {
			slot = m.olderWildcard(slot, e)
		}
		if o := (*slot).operation(); o != nil {
			if o.state != posted || !o.Unwatched() || !fitsDirect(o.buf, int64(size)) {
				return false
			}
			m.account(p, size)
			m.posted.pop(slot)
			ctx.uncount(o)
			o.setStatus(e, int64(size))
			o.CompleteDirect()
			if o.buf.Contiguous() && size < simd.LeastString {
				copy(unsafe.Slice((*byte)(o.buf.Start()), size), payload)
			} else {
				m.storeLong(o.buf, payload)
			}
			return true
		}
	}
	if a := &m.awaited; a.open && (a.envelope == e || a.wants(e)) {
		a.open = false // if it refuses this message, a later one must not overtake it
		if !a.takes(size) {
			return false
		}
		m.account(p, size)
		a.envelope, a.size, a.done = e, int64(size), true
		if size < simd.LeastString {
			copy(unsafe.Slice(a.start, size), payload)
		} else {
			simd.Copy(unsafe.Slice(a.start, size), payload, m.byString)
		}
		return true
	}
	return !expected && m.keepDirect(ctx, p, e, payload)
}

func (m *module) storeLong(buf datatype.Buffer, payload []byte) {
	if buf.Contiguous() {
		simd.Copy(buf.Bytes(), payload, m.byString)
	} else {
		buf.CopyDirect(payload, false)
	}
}

func (m *module) keepDirect(ctx *context, p *peer, e envelope, payload []byte) bool {
	if !m.messages.hasRoom(len(payload)) || m.unexpected.crowded() {
		return false
	}
	m.linkMessage(ctx, m.messages.take(p, e, payload))
	m.anyKept = true
	return true
}

// fitsDirect declines a message that fills only a part of a strided buffer, since it may end inside an element.
func fitsDirect(buf datatype.Buffer, size int64) bool {
	return size <= buf.Size() && (buf.Contiguous() || fillsDirect(buf, size))
}

//go:noinline
func fillsDirect(buf datatype.Buffer, size int64) bool {
	return size == buf.Size() && buf.Direct()
}

func (a *awaited) wants(message envelope) bool {
	return a.open && a.context == message.context && a.covers(message)
}

func (a *awaited) takes(size int) bool { return size >= a.least && size <= a.most }

func (m *module) deliverOther(p *peer, h btl.Header, payload []byte) bool {
	switch kindOf(h) {
	case kindCredit:
		p.credit += unpackCredit(h).bytes
		return true
	case kindEagerFirst, kindEagerSync:
		return m.deliverFirst(p, h, payload)
	case kindEagerMore:
		return m.deliverMore(p, payload)
	case kindFIN:
		o := m.findTransfer(transferIn(h))
		if o == nil || o.moving || !o.Unwatched() {
			return false
		}
		o.localID = 0
		o.CompleteDirect()
		return true
	default:
		return false
	}
}

// deliverFirst takes a synchronous message, or the start of a multi-fragment one, if its receive is there.
func (m *module) deliverFirst(p *peer, h btl.Header, payload []byte) bool {
	e, size := envelopeIn(h), int64(len(payload))
	ctx := m.contextOf(e)
	if ctx == nil || ctx.detached {
		return false
	}
	slot := m.findPosted(e)
	o := (*slot).operation()
	if a := &m.awaited; o == nil && a.wants(e) {
		a.open = false
		if kindOf(h) != kindEagerSync || !a.takes(len(payload)) || !m.acknowledge(p, h, len(payload)) {
			return false
		}
		a.envelope, a.size, a.done = e, size, true
		simd.Copy(unsafe.Slice(a.start, size), payload, m.byString)
		return true
	}
	if kindOf(h) == kindEagerFirst {
		size = unpackEagerFirst(h).size
	}
	if o == nil || o.state != posted || !o.Unwatched() || !o.buf.Contiguous() || size > o.buf.Size() ||
		kindOf(h) == kindEagerSync && !m.acknowledge(p, h, len(payload)) {
		return false
	}
	m.posted.pop(slot)
	ctx.uncount(o)
	o.setStatus(e, size)
	simd.Copy(o.buf.Bytes(), payload, m.byString)
	if kindOf(h) == kindEagerSync {
		o.CompleteDirect()
		return true
	}
	m.Received.Add(size)
	o.state, o.size, o.moved = filling, size, int64(len(payload))
	link(&o.peer, p)
	link(&p.partial, o)
	return true
}

// acknowledge sends the FIN of a synchronous message and accounts for it, or does neither.
func (m *module) acknowledge(p *peer, h btl.Header, size int) bool {
	if p.direct == nil || !p.repayFor(size) || !p.direct.SendDirect(transferHeader{kindFIN, unpackSend(h).send}.pack(), nil) {
		return false
	}
	m.account(p, size)
	return true
}

func (m *module) deliverMore(p *peer, piece []byte) bool {
	o := p.partial
	last := o.moved+int64(len(piece)) == o.size
	if o.state != filling || !o.Unwatched() || !o.buf.Contiguous() || o.size > o.buf.Size() || last && !p.repayFor(int(o.size)) {
		return false
	}
	simd.Copy(o.buf.Bytes()[o.moved:], piece, m.byString)
	o.moved += int64(len(piece))
	if last {
		p.owed += o.size + eagerOverhead
		link(&p.partial, nil)
		o.CompleteDirect()
	}
	return true
}

func (m *module) CopyByStringDirect(on bool) { m.byString = on }

// account follows repayFor, once the message is sure to be received.
func (m *module) account(p *peer, size int) {
	p.owed += int64(size) + eagerOverhead
	m.Received.Add(int64(size))
}

// repayFor gives credit back if a message of this size makes that due. It reports false if it cannot.
// If the message is not received after all, its credit is a loan.
func (p *peer) repayFor(size int) bool {
	return p.owed+int64(size) < p.batch-eagerOverhead || p.repayDirect(size)
}

// repayDirect leaves owed such that it is zero once the message has been added.
func (p *peer) repayDirect(size int) bool {
	due := p.owed + int64(size) + eagerOverhead
	if p.direct == nil || p.err != nil || !p.direct.SendDirect(creditHeader{bytes: due}.pack(), nil) {
		return false
	}
	p.owed -= due
	return true
}
