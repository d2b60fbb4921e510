package ob1

import (
	"cmp"

	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

func (m *module) TrySend(c *pml.Comm, buf datatype.Buffer, dest, tag int) bool {
	p := m.known(c.Peers.Proc(dest))
	if p == nil {
		p = m.peer(c.Peers.Proc(dest))
	}
	if buf.Size() > p.single || !p.affords(buf.Size()) || !buf.Contiguous() ||
		!p.endpoint.Send(eagerHeader{envelopeOf(c.ContextOf(dest), c.Rank, tag)}.pack(), buf.Bytes()) {
		return false
	}
	m.pay(p, buf.Size())
	return true
}

// affords reports whether an eager message may go now.
func (p *peer) affords(size int64) bool {
	return size+eagerOverhead <= p.credit && p.outbound.first == nil
}

// pay accounts for an eager message that has gone at once.
func (m *module) pay(p *peer, size int64) {
	p.credit -= size + eagerOverhead
	m.Sent.Add(size)
}

func (m *module) Isend(c *pml.Comm, buf datatype.Buffer, dest, tag int, mode pml.Mode) *request.Request {
	if mode&pml.Synchronous == 0 && m.TrySend(c, buf, dest, tag) {
		o := m.newOperation()
		o.Complete()
		return &o.Request
	}
	p := m.peer(c.Peers.Proc(dest))
	if buf.Size() <= p.eager && buf.Size()+eagerOverhead > p.credit {
		m.engine.Poll() // a rank that only sends has not seen its credit come back
	}
	o := m.newOperation()
	connected := p.endpoint != nil || m.connect(p)
	if err := cmp.Or(c.Revoked, p.failure()); err != nil {
		o.Fail(err)
		return &o.Request
	}
	o.envelope, o.buf, o.mode = envelopeOf(c.ContextOf(dest), c.Rank, tag), buf, mode
	o.peer, o.state = p, queued
	m.Sent.Add(buf.Size())
	p.outbound.push(&o.entry)
	if !connected || p.outbound.first != &o.entry || !m.startSend(o) {
		m.postpone(p)
	}
	return &o.Request
}

// startSend sends the first packet of a queued send, if the transport has room.
func (m *module) startSend(o *operation) bool {
	p, size := o.peer, o.buf.Size()
	cost := size + eagerOverhead
	several := size > p.single || !o.buf.Contiguous() && size > int64(p.limits.MinFragment)
	if o.state == sendingEager || several && size <= p.eager && cost <= p.credit && o.mayBeEager() {
		return m.sendEagerFragments(o)
	}
	// Without credit, a message no longer than an RTS goes in its place, as a synchronous one.
	eager := size <= p.single && (cost <= p.credit || size <= rtsSize)
	if eager && cost <= p.credit && o.mode&pml.Synchronous == 0 {
		if !m.transmit(p, eagerHeader{o.envelope}.pack(), o.buf) {
			return false
		}
		p.credit -= cost
		m.end(o)
		return true
	}
	if !eager || !o.buf.Contiguous() {
		m.beginTransfer(o)
	} else if o.localID == 0 {
		m.transfers.name(o)
	}
	h := sendHeader{kind: kindEagerSync, envelope: o.envelope, send: o.localID}
	if size <= p.eager && cost > p.credit && o.mode&pml.Synchronous == 0 {
		h.flags = flagThrottled
	}
	if eager {
		if !m.transmit(p, h.pack(), o.buf) {
			return false
		}
		p.credit -= cost
	} else if !m.sendRTS(o, h.flags) {
		return false
	}
	p.outbound.remove(&o.entry)
	o.state = awaitingReply
	return true
}

// mayBeEager reports whether a send that is short enough may be a multi-fragment eager one.
// From GPU to GPU, one RDMA get beats two copies of each piece.
func (o *operation) mayBeEager() bool {
	return o.mode&pml.Synchronous == 0 && (o.buf.Contiguous() || o.peer.rdmaMemory(o) == nil)
}

func (m *module) sendRTS(o *operation, f flags) bool {
	if o.mode&pml.Attended == 0 {
		f |= flagUnattended
	}
	p, rts := o.peer, rtsPayload{size: o.buf.Size()}
	if p.copier != nil && o.buf.Contiguous() && o.buf.Size() > p.single {
		rts.exposed = p.copier.Expose(o.buf.Bytes())
	}
	if p.rdma != nil {
		rts.key = o.register()
	}
	h := sendHeader{kind: kindRTS, flags: f, envelope: o.envelope, send: o.localID}
	if !p.endpoint.Send(h.pack(), rts.pack(m.scratch[:])) {
		return false
	}
	o.sentRTS = true
	m.transfers.longSends++
	return true
}

// packer lets a transport pack a buffer straight into its own memory.
type packer struct{ buf datatype.Buffer }

func (p *packer) Pack(dst []byte) { p.buf.Pack(dst, 0) }

func (m *module) transmit(p *peer, h btl.Header, buf datatype.Buffer) bool {
	if buf.Contiguous() {
		return p.endpoint.Send(h, buf.Bytes())
	}
	m.packer.buf = buf
	sent := p.endpoint.SendPacked(h, int(buf.Size()), &m.packer)
	m.packer.buf = datatype.Buffer{}
	return sent
}

// onCTS starts to push the bytes that the receiver wants.
func (m *module) onCTS(o *operation, cts ctsHeader) {
	o.buf = o.buf.Slice(0, cts.size)
	o.remoteID, o.moved, o.state = cts.receive, 0, pushing
	o.needsFIN = cts.flags&flagFIN != 0
	p := o.peer
	p.pushing.push(&o.entry)
	if p.pushing.first == &o.entry {
		m.push(o)
	}
	if p.pushing.first != nil {
		m.postpone(p)
	}
}

// pipelineDepth is how many fragments strided data makes, within the transport's limits. The receiver
// unpacks one while the sender packs the next. A plain copy is too quick for that to pay.
const pipelineDepth = 32

func (p *peer) fragmentFor(buf datatype.Buffer) int64 {
	if buf.Contiguous() {
		return int64(p.limits.MaxFragment)
	}
	return min(max(buf.Size()/pipelineDepth&^4095, int64(p.limits.MinFragment)), int64(p.limits.MaxFragment))
}

// push sends fragments while there is room, and reports whether it sent any.
func (m *module) push(o *operation) bool {
	if o.buf.Device() != nil {
		return m.pushStaged(o)
	}
	p, size, before := o.peer, o.buf.Size(), o.moved
	step := p.fragmentFor(o.buf)
	for o.moved < size {
		n := min(step, size-o.moved)
		if !m.transmit(p, transferHeader{kindFragment, o.remoteID}.pack(), o.buf.Slice(o.moved, n)) {
			return o.moved > before
		}
		o.moved += n
	}
	m.sent(o)
	return true
}

// sent follows the last fragment.
func (m *module) sent(o *operation) {
	if !o.needsFIN {
		m.end(o)
		return
	}
	o.peer.pushing.remove(&o.entry)
	o.state = awaitingFIN
}
