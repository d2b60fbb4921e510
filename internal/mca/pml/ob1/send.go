package ob1

import (
	"encoding/binary"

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
	cost := buf.Size() + eagerOverhead
	if buf.Size() > p.single || cost > p.credit || p.outbound.first != nil || !buf.Contiguous() {
		return false
	}
	if !p.endpoint.Send(envelopeOf(c.ContextOf(dest), c.Rank, tag).header(kindEager, 0), buf.Bytes()) {
		return false
	}
	p.credit -= cost
	m.Sent.Add(buf.Size())
	return true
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
	if err := m.connect(p); err != nil {
		o.Fail(err)
		return &o.Request
	}
	o.envelope, o.buf, o.mode = envelopeOf(c.ContextOf(dest), c.Rank, tag), buf, mode
	o.peer, o.stage = p, queued
	m.Sent.Add(buf.Size())
	p.outbound.push(o)
	if p.outbound.first != o || !m.announce(o) {
		m.postpone(p)
	}
	return &o.Request
}

// announce sends the first packet of a queued send, if the transport has room.
func (m *module) announce(o *operation) bool {
	p, size := o.peer, o.buf.Size()
	cost := size + eagerOverhead
	if o.stage == spilling || size > p.single && size <= p.eager && cost <= p.credit && o.spills() {
		return m.spill(o)
	}
	// Without credit, a message no longer than an offer goes in its place, as a synchronous one.
	eager := size <= p.single && (cost <= p.credit || size <= offerSize)
	if eager && cost <= p.credit && o.mode&pml.Synchronous == 0 {
		if !m.transmit(p, o.header(kindEager, 0), o.buf) {
			return false
		}
		p.credit -= cost
		m.end(o)
		return true
	}
	if o.own == 0 {
		m.begin(o)
	}
	var flags uint64
	if size <= p.eager && cost > p.credit && o.mode&pml.Synchronous == 0 {
		flags = flagThrottled
	}
	if eager {
		h := o.header(kindEagerSync, o.own)
		h.A |= flags
		if !m.transmit(p, h, o.buf) {
			return false
		}
		p.credit -= cost
	} else if !m.offer(o, flags) {
		return false
	}
	p.outbound.remove(o)
	o.stage = announced
	return true
}

// spills reports whether a send that is short enough may be a long eager one. From GPU to GPU, one
// fetch beats two copies of each piece.
func (o *operation) spills() bool {
	return o.mode&pml.Synchronous == 0 && (o.buf.Contiguous() || o.peer.fetchable(o) == nil)
}

func (m *module) offer(o *operation, flags uint64) bool {
	p, h := o.peer, o.header(kindOffer, o.own)
	h.A |= flags
	if o.mode&pml.Attended == 0 {
		h.A |= flagUnattended
	}
	var exposed uint64
	if p.getter != nil && o.buf.Contiguous() && o.buf.Size() > p.single {
		exposed = p.getter.Expose(o.buf.Bytes())
	}
	binary.LittleEndian.PutUint64(m.scratch[:], uint64(o.buf.Size()))
	binary.LittleEndian.PutUint64(m.scratch[8:], exposed)
	n := offerSize
	if p.fetcher != nil {
		n += copy(m.scratch[offerSize:], o.register())
	}
	if o.offered = p.endpoint.Send(h, m.scratch[:n]); o.offered {
		m.transfers.offers++
	}
	return o.offered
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

// accepted starts to push the bytes that the receiver wants.
func (m *module) accepted(o *operation, h btl.Header) {
	o.buf = o.buf.Slice(0, int64(h.A>>16))
	o.partner, o.moved, o.stage = transferID(h.B), 0, pushing
	o.receipt = h.A&flagReceipt != 0
	p := o.peer
	p.pushing.push(o)
	if p.pushing.first == o {
		m.push(o)
	}
	if p.pushing.first != nil {
		m.postpone(p)
	}
}

// pipelineDepth is how many fragments a message makes, within the transport's limits. The
// receiver copies one out while the sender copies the next in.
const pipelineDepth = 4

func (p *peer) fragmentFor(buf datatype.Buffer) int64 {
	size := buf.Size() / pipelineDepth
	if !buf.Contiguous() {
		size /= 8 // packing is slower, so each fragment's fixed cost matters less
	}
	return min(max(size&^4095, int64(p.limits.MinFragment)), int64(p.limits.MaxFragment))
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
		if !m.transmit(p, notice(kindFragment, o.partner), o.buf.Slice(o.moved, n)) {
			return o.moved > before
		}
		o.moved += n
	}
	m.sent(o)
	return true
}

// sent follows the last fragment.
func (m *module) sent(o *operation) {
	if !o.receipt {
		m.end(o)
		return
	}
	o.peer.pushing.remove(o)
	o.stage = pushed
}
