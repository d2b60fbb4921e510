package ob1

import (
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/simd"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// rendezvous answers an RTS, whose key may be empty.
func (m *module) rendezvous(o *operation, key []byte) {
	p := o.peer
	o.matched(o.envelope, o.size)
	o.buf, o.moved, o.state = o.buf.Slice(0, o.Status.Bytes), 0, receiving
	m.connect(p) // until it is connected, p offers no way but fragments
	if err := p.failure(); err != nil {
		o.Fail(err)
		return
	}
	if !o.buf.Contiguous() {
		o.exposed = 0
	}
	if o.buf.Size() == 0 || m.prefersSingleCopy(o) && m.singleCopy(o) {
		m.control(p, transferHeader{kindFIN, o.remoteID}.pack())
		o.Complete()
		return
	}
	m.beginTransfer(o)
	if len(key) > 0 && o.rdmaGet(key) {
		return
	}
	cts := ctsHeader{size: o.buf.Size(), receive: o.localID, send: o.remoteID}
	if o.mode&pml.Attended == 0 && o.exposed != 0 && p.copier != nil {
		if p.copyable.first == nil {
			p.quietSince = 0
		}
		o.state, o.needsFIN = copyable, true
		p.copyable.push(&o.entry)
		m.postpone(p)
	}
	if o.needsFIN {
		cts.flags = flagFIN
	}
	m.control(p, cts.pack())
}

func (m *module) prefersSingleCopy(o *operation) bool {
	p := o.peer
	return p.limits.PreferSingleCopy || m.transfers.longSends > 0 && p.copier != nil && p.copier.SuitsExchange(o.buf.Size())
}

// singleCopy reads the rest of a message from its sender, if it can. After one refusal it stops asking.
func (m *module) singleCopy(o *operation) bool {
	p := o.peer
	if o.exposed == 0 || p.copier == nil {
		return false
	}
	if p.copier.Copy(o.buf.Bytes()[o.moved:], o.exposed, o.moved) != nil {
		p.copier = nil
	}
	return p.copier != nil
}

// copyIfStalled finishes, by a single copy, the oldest receive from a sender whose fragments have stopped.
func (m *module) copyIfStalled(p *peer) bool {
	now := progress.Now()
	if p.heard || p.quietSince == 0 {
		p.heard, p.quietSince = false, now
	}
	if now-p.quietSince < m.copyDelay {
		return false
	}
	if o := p.copyable.first.operation(); m.singleCopy(o) {
		m.received(o)
	} else {
		p.copyable.remove(&o.entry)
		o.state = receiving
	}
	return true
}

// Landing lets a transport read a piece of a message straight into a contiguous buffer. A receive
// that is copyable may end at any poll, but a transport that can get fills a landing at once.
func (m *module) Landing(from pmi.Proc, h btl.Header, n int) []byte {
	var o *operation
	if kindOf(h) == kindFragment {
		o = m.findTransfer(transferIn(h))
	} else if kindOf(h) == kindEagerMore {
		o = m.peer(from).partial
	}
	if o == nil || o.state != receiving && o.state != copyable && o.state != filling || !o.buf.Contiguous() || o.moved+int64(n) > o.buf.Size() {
		return nil
	}
	return o.buf.Bytes()[o.moved:][:n]
}

// store puts what fits of a piece in the buffer, unless it has landed there.
func (o *operation) store(piece []byte, offset int64) {
	if !o.buf.Contiguous() {
		o.buf.Unpack(piece, offset)
	} else if place := o.buf.Bytes()[offset:]; unsafe.SliceData(place) != unsafe.SliceData(piece) {
		simd.Copy(place, piece, o.module.byString)
	}
}

func (m *module) onFragment(o *operation, payload []byte) {
	if o.buf.Device() != nil {
		m.upload(o, payload)
	} else {
		o.store(payload, o.moved)
	}
	o.peer.heard = true
	o.moved += int64(len(payload))
	if o.moved == o.buf.Size() {
		m.received(o)
	}
}

func (m *module) received(o *operation) {
	if o.needsFIN {
		m.control(o.peer, transferHeader{kindFIN, o.remoteID}.pack())
	}
	m.end(o)
}
