package ob1

import "github.com/covey-mpi/covey/internal/data/datatype"

// An eager message that is longer than one packet goes in several, so that the receiver copies one
// out while the sender copies the next in, with no handshake first.

// eagerFragmentFor cuts a message evenly. A transport may answer in the memory of the fragments that it has just
// read, which is quick only for the bytes that those have filled.
func (p *peer) eagerFragmentFor(buf datatype.Buffer) int64 {
	size, most := buf.Size(), p.fragmentFor(buf)
	pieces := (size + most - 1) / most
	return min(((size+pieces-1)/pieces+63)&^63, most)
}

// sendEagerFragments sends the pieces that fit, and reports whether they were the last.
func (m *module) sendEagerFragments(o *operation) bool {
	p, size := o.peer, o.buf.Size()
	step := p.eagerFragmentFor(o.buf)
	if o.state == queued {
		if !m.transmit(p, eagerFirstHeader{envelope: o.envelope, size: size}.pack(), o.buf.Slice(0, step)) {
			return false
		}
		p.credit -= size + eagerOverhead
		o.state, o.moved = sendingEager, step
	}
	for o.moved < size {
		n := min(step, size-o.moved)
		if !m.transmit(p, kindEagerMore.header(), o.buf.Slice(o.moved, n)) {
			return false
		}
		o.moved += n
	}
	m.end(o)
	return true
}

// startFilling begins to receive a message of which only the first bytes have arrived.
func (m *module) startFilling(o *operation, first []byte) {
	o.state = filling
	o.matched(o.envelope, o.size)
	o.store(first, 0)
	if err := o.peer.err; err != nil {
		o.Err = err
		m.end(o)
	}
}

// onEagerMore stores the next piece, in the receive's buffer if there is one by now.
func (m *module) onEagerMore(o *operation, piece []byte) {
	if o.state != filling {
		copy(o.payload[o.moved:], piece)
	} else if o.moved < o.buf.Size() {
		o.store(piece, o.moved)
	}
	o.moved += int64(len(piece))
	if o.moved < o.size {
		return
	}
	o.peer.partial = nil
	if o.state == filling {
		m.refund(o.peer, int(o.size))
		o.Complete()
	}
}
