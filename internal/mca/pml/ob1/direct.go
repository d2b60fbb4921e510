package ob1

import (
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// This file and direct_deliver.go implement pml.Direct for eager messages within the job. They work on
// the same tables and operations as the rest, so either path can go on with what the other has begun.

// awaited is the receive of a RecvDirect. It is newer than every posted receive, and lives only while
// its caller holds the lock, so it needs no place in the table.
type awaited struct {
	envelope          // once it is done, the message's
	start       *byte // the caller keeps its buffer alive
	least, most int
	size        int64
	open, done  bool
}

// maxPacked is the longest strided message that a direct call sends. It is copied once more than in a general call.
const maxPacked = 2 << 10

func (m *module) SendDirect(c *pml.Comm, data []byte, dest, tag int) bool {
	p, size := m.known(c.Peers.Proc(dest)), int64(len(data))
	if p == nil || p.direct == nil || !p.affords(size) {
		return false
	}
	e := envelopeOf(c.ContextOf(dest), c.Rank, tag)
	if size > p.single {
		return m.sendFragmentsDirect(p, e, data)
	}
	if !p.direct.SendDirect(eagerHeader{e}.pack(), data) {
		return false
	}
	m.pay(p, size)
	return true
}

// sendFragmentsDirect is sendEagerFragments, if there is room for them all.
func (m *module) sendFragmentsDirect(p *peer, e envelope, data []byte) bool {
	size := int64(len(data))
	if size > p.eager || p.single < 0 {
		return false
	}
	step := p.eagerFragmentFor(datatype.Bytes(data))
	if !p.direct.HasRoomDirect(int(size/step)+2, len(data)) {
		return false
	}
	p.direct.SendDirect(eagerFirstHeader{envelope: e, size: size}.pack(), data[:step])
	for at := step; at < size; at += step {
		p.direct.SendDirect(kindEagerMore.header(), data[at:min(at+step, size)])
	}
	m.pay(p, size)
	return true
}

// MaxRecvDirect is about the longest message that is one packet.
func (*module) MaxRecvDirect() int { return 32 << 10 }

func (m *module) RecvDirect(c *pml.Comm, into []byte, least, source, tag int) (request.Status, bool) {
	e := envelopeOf(c.Context, source, tag)
	if m.contexts[c.Context.Index()].arrivals.first != nil {
		if x := m.findMessage(e); x != nil {
			return x.statusOf(int64(x.size)), int(x.size) >= least && m.receiveShort(x, datatype.Bytes(into))
		}
	}
	if !m.mayWaitDirect(c) {
		return request.Empty, false
	}
	a := &m.awaited
	a.envelope, a.least, a.most, a.open, a.done = e, least, len(into), true, false
	link(&a.start, unsafe.SliceData(into))
	done := m.engine.SpinDirect(&a.done)
	a.open = false
	link(&a.start, nil)
	return a.statusOf(a.size), done
}

// mayWaitDirect reports false where post would look for failures.
func (m *module) mayWaitDirect(c *pml.Comm) bool {
	return !m.wary || !c.Spans && m.contexts[c.Context.Index()].spared == m.losses && m.failure == nil
}

// receiveShort receives an unexpected message if it is a short one that fits, and recycles it.
func (m *module) receiveShort(x *message, into datatype.Buffer) bool {
	if x.rest != nil || !fitsDirect(into, int64(x.size)) || !x.peer.repayFor(int(x.size)) {
		return false
	}
	m.account(x.peer, int(x.size))
	into.CopyDirect(x.data(), false)
	m.unlinkMessage(x)
	m.messages.recycle(x)
	return true
}

func (m *module) ProbeDirect(c *pml.Comm, source, tag int, wait bool) (status request.Status, found, ok bool) {
	e := envelopeOf(c.Context, source, tag)
	var x *message
	if m.contexts[c.Context.Index()].arrivals.first != nil {
		x = m.findMessage(e)
	}
	if x == nil && m.mayWaitDirect(c) {
		m.anyKept = false
		if wait {
			m.engine.SpinDirect(&m.anyKept)
		} else if m.engine.DrainDirect(&m.anyKept) && !m.anyKept {
			return request.Empty, false, true
		}
		x = m.findMessage(e)
	}
	if x == nil {
		return request.Empty, false, false
	}
	return x.status(), true, true
}

func (m *module) SpareDirect(*pml.Comm, int) *request.Request {
	if m.free == nil {
		return nil
	}
	return &m.free.operation().Request
}

func (m *module) CompleteDirect(status request.Status) {
	o := m.takeFree()
	o.Status = status
	o.CompleteDirect()
}

func (m *module) IsendDirect(c *pml.Comm, buf datatype.Buffer, dest, tag int, mode pml.Mode) bool {
	switch {
	case !buf.Contiguous():
		return m.isendPackedDirect(c, buf, dest, tag, mode)
	case mode&pml.Synchronous != 0:
		return m.issendDirect(c, buf.Bytes(), dest, tag)
	case !m.SendDirect(c, buf.Bytes(), dest, tag):
		return false
	}
	m.takeFree().CompleteDirect()
	return true
}

func (m *module) isendPackedDirect(c *pml.Comm, buf datatype.Buffer, dest, tag int, mode pml.Mode) bool {
	if p := m.known(c.Peers.Proc(dest)); p == nil || p.direct == nil || buf.Size() > min(p.single, maxPacked) {
		return false
	}
	data := m.packed[:buf.Size()]
	buf.CopyDirect(data, true)
	return m.IsendDirect(c, datatype.Bytes(data), dest, tag, mode)
}

// issendDirect starts a synchronous send of one packet.
func (m *module) issendDirect(c *pml.Comm, data []byte, dest, tag int) bool {
	p, size := m.known(c.Peers.Proc(dest)), int64(len(data))
	if p == nil || p.direct == nil || size > p.single || !p.affords(size) {
		return false
	}
	o := m.takeFree()
	o.envelope, o.state = envelopeOf(c.ContextOf(dest), c.Rank, tag), awaitingReply
	link(&o.peer, p)
	m.transfers.name(o)
	if !p.direct.SendDirect(sendHeader{kind: kindEagerSync, envelope: o.envelope, send: o.localID}.pack(), data) {
		o.localID = 0
		o.RecycleDirect()
		return false
	}
	m.pay(p, size)
	return true
}

func (m *module) IrecvDirect(c *pml.Comm, into datatype.Buffer, source, tag int) bool {
	e, ctx := envelopeOf(c.Context, source, tag), &m.contexts[c.Context.Index()]
	if ctx.arrivals.first != nil {
		if x := m.findMessage(e); x != nil {
			status := x.statusOf(int64(x.size))
			if !m.receiveShort(x, into) {
				return false
			}
			m.CompleteDirect(status)
			return true
		}
	}
	if m.posted.crowded() || !m.mayWaitDirect(c) {
		return false
	}
	o := m.takeFree()
	o.envelope, o.state = e, posted
	o.buf.StoreRooted(into)
	m.count(ctx, o)
	m.posted.add(&o.entry)
	return true
}
