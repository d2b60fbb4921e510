package ob1

// A message that is eager but longer than one packet spills over several, so that the receiver
// copies one out while the sender copies the next in, with no handshake first.

// spill sends the pieces that fit, and reports whether they were the last.
func (m *module) spill(o *operation) bool {
	p, size := o.peer, o.buf.Size()
	step := p.fragmentFor(o.buf)
	if o.stage == queued {
		if !m.transmit(p, o.header(kindEagerFirst, transferID(size)), o.buf.Slice(0, p.single)) {
			return false
		}
		p.credit -= size + eagerOverhead
		o.stage, o.moved = spilling, p.single
	}
	for o.moved < size {
		n := min(step, size-o.moved)
		if !m.transmit(p, notice(kindMore, 0), o.buf.Slice(o.moved, n)) {
			return false
		}
		o.moved += n
	}
	m.end(o)
	return true
}

// startFilling begins to receive a message of which only the first bytes have arrived.
func (m *module) startFilling(o *operation, first []byte) {
	o.stage = filling
	o.matched(o.envelope, o.size)
	o.buf.Unpack(first, 0)
	if err := o.peer.err; err != nil {
		o.Err = err
		m.end(o)
	}
}

// more stores the next piece, in the receive's buffer if there is one by now.
func (m *module) more(o *operation, piece []byte) {
	if o.stage != filling {
		copy(o.payload[o.moved:], piece)
	} else if o.moved < o.buf.Size() {
		o.store(piece)
	}
	if o.moved += int64(len(piece)); o.moved < o.size {
		return
	}
	if o.peer.partial = nil; o.stage == filling {
		m.refund(o.peer, int(o.size))
		o.Complete()
	}
}
