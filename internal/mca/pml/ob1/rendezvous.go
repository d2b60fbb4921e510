package ob1

import (
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// rendezvous answers an offer, whose key may be empty.
func (m *module) rendezvous(o *operation, key []byte) {
	p := o.peer
	o.matched(o.envelope, o.size)
	o.buf, o.moved, o.stage = o.buf.Slice(0, o.Status.Bytes), 0, receiving
	if err := m.connect(p); err != nil {
		o.Fail(err)
		return
	}
	if !o.buf.Contiguous() {
		o.exposed = 0
	}
	if o.buf.Size() == 0 || m.prefersGet(o) && m.get(o) {
		m.control(p, notice(kindFinished, o.partner))
		o.Complete()
		return
	}
	m.begin(o)
	if len(key) > 0 && o.fetch(key) {
		return
	}
	accept := btl.Header{A: uint64(kindAccept) | uint64(o.buf.Size())<<16, B: uint64(o.own), C: uint64(o.partner)}
	if o.mode&pml.Attended == 0 && o.exposed != 0 && p.getter != nil {
		if p.pulling.first == nil {
			p.quietSince = 0
		}
		o.stage, o.receipt = pulling, true
		p.pulling.push(o)
		m.postpone(p)
	}
	if o.receipt {
		accept.A |= flagReceipt
	}
	m.control(p, accept)
}

func (m *module) prefersGet(o *operation) bool {
	limits := &o.peer.limits
	return limits.PreferGet || m.transfers.offers > 0 && limits.MinExchanged > 0 && o.buf.Size() >= int64(limits.MinExchanged)
}

// get reads the rest of a message from its sender, if it can. After one refusal it stops asking.
func (m *module) get(o *operation) bool {
	p := o.peer
	if o.exposed == 0 || p.getter == nil {
		return false
	}
	if p.getter.Get(o.buf.Bytes()[o.moved:], o.exposed, o.moved) != nil {
		p.getter = nil
	}
	return p.getter != nil
}

// pullIfStalled gets the oldest message of a sender whose fragments have stopped.
func (m *module) pullIfStalled(p *peer) bool {
	now := progress.Now()
	if p.heard || p.quietSince == 0 {
		p.heard, p.quietSince = false, now
	}
	if now-p.quietSince < m.pullDelay {
		return false
	}
	if o := p.pulling.first; m.get(o) {
		m.received(o)
	} else {
		p.pulling.remove(o)
		o.stage = receiving
	}
	return true
}

// Landing lets a transport read a piece of a message straight into a contiguous buffer. A receive
// that is pulling may end at any poll, but a transport that can get fills a landing at once.
func (m *module) Landing(from pmi.Proc, h btl.Header, n int) []byte {
	var o *operation
	if kind(h.A) == kindFragment {
		o = m.transfers.find(transferID(h.C))
	} else if kind(h.A) == kindMore {
		o = m.peer(from).partial
	}
	if o == nil || o.stage != receiving && o.stage != pulling && o.stage != filling || !o.buf.Contiguous() || o.moved+int64(n) > o.buf.Size() {
		return nil
	}
	return o.buf.Bytes()[o.moved:][:n]
}

// store puts the next piece in the buffer, unless it has landed there.
func (o *operation) store(piece []byte) {
	if landed := o.buf.Contiguous() && &o.buf.Bytes()[o.moved] == &piece[0]; !landed {
		o.buf.Unpack(piece, o.moved)
	}
}

func (m *module) fragment(o *operation, payload []byte) {
	if o.buf.Device() != nil {
		m.upload(o, payload)
	} else {
		o.store(payload)
	}
	o.peer.heard = true
	if o.moved += int64(len(payload)); o.moved == o.buf.Size() {
		m.received(o)
	}
}

func (m *module) received(o *operation) {
	if o.receipt {
		m.control(o.peer, notice(kindFinished, o.partner))
	}
	m.end(o)
}
