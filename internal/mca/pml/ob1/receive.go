package ob1

import (
	"errors"

	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

func (*module) Wildcards(*pml.Comm) []int { return []int{request.AnySource} }

func (m *module) Irecv(c *pml.Comm, buf datatype.Buffer, source, tag int) *request.Request {
	e := envelopeOf(c.Context, source, tag)
	if m.contexts[c.Context.Index()].arrivals.first != nil {
		if message := m.findMessage(e); message != nil {
			m.takeMessage(message)
			return message.Receive(buf)
		}
	}
	o := m.newOperation()
	o.envelope, o.buf, o.state = e, buf, posted
	m.post(o)
	return &o.Request
}

func (m *module) Iprobe(c *pml.Comm, source, tag int, take *pml.Message) *request.Request {
	o := m.newOperation()
	o.envelope, o.take, o.state = envelopeOf(c.Context, source, tag), take, probing
	message := m.findMessage(o.envelope)
	if message == nil {
		m.post(o)
		return &o.Request
	}
	if take != nil {
		m.takeMessage(message)
	}
	o.found(message, message.status())
	return &o.Request
}

// found completes a probe.
func (o *operation) found(x *message, status request.Status) {
	if o.take != nil {
		*o.take, o.take = x, nil
	}
	o.Status = status
	o.Complete()
}

func (e envelope) statusOf(size int64) request.Status {
	return request.Status{Source: int32(e.source()), Tag: int32(e.tag()), Bytes: size}
}

// Deliver takes a packet from a transport.
func (m *module) Deliver(from pmi.Proc, h btl.Header, payload []byte) {
	p := m.known(from)
	if p == nil {
		p = m.peer(from)
	}
	k := kindOf(h)
	switch {
	case p.err != nil && k != kindJobEnd:
	case k == kindEager:
		e := envelopeIn(h)
		o := m.takePosted(e)
		if o == nil || o.state != posted {
			m.arrive(o, p, h, payload)
			return
		}
		m.fill(o, p, e, payload)
		o.Complete()
	case k == kindEagerMore:
		m.onEagerMore(p.partial, payload)
	case k == kindEagerFirst || k == kindEagerSync || k == kindRTS:
		m.arrive(m.takePosted(envelopeIn(h)), p, h, payload)
	case k == kindCancel:
		m.onCancel(p, unpackSend(h))
	case k == kindCredit:
		p.credit += unpackCredit(h).bytes
	case k == kindRecall:
		m.onRecall(p, unpackCredit(h).bytes)
	case k == kindWaive:
		m.narrow(p, unpackCredit(h).bytes)
	case k == kindMayExit || k == kindResumed:
		p.record.Finalizing = k == kindMayExit
	case k == kindNotice:
		m.notices(from, payload)
	case k == kindShutdown:
		m.onShutdown(p)
	case k == kindJobEnd:
		m.onJobEnd(p)
	case k == kindJobEndAck:
		m.table.Fail(from, nil)
	case k == kindWatch: // newPeer has dealt with it
	default:
		if o := m.findTransfer(transferIn(h)); o != nil {
			m.advance(o, h, payload)
		} else if k == kindFragment {
			p.heard = true // the rest of that message was taken by a single copy, but its sender is back
		}
	}
}

func (m *module) advance(o *operation, h btl.Header, payload []byte) {
	switch kindOf(h) {
	case kindCTS:
		m.onCTS(o, unpackCTS(h))
	case kindFragment:
		m.onFragment(o, payload)
	case kindCancelled:
		o.Status.Cancelled = o.Err == nil // or else it has been recalled
		m.end(o)
	case kindAbandoned:
		o.Err = errAbandoned
		m.end(o)
	case kindFIN:
		m.end(o)
	default:
		m.table.Fail(o.peer.proc, errors.New("it sent a packet of an unknown kind"))
	}
}

// arrive handles the first packet of a message. Match is the first that was posted for it, or nil.
func (m *module) arrive(match *operation, p *peer, h btl.Header, payload []byte) {
	// Probes complete only after the message has found its place, where their callers will look.
	var probes list
	for match != nil && match.state == probing {
		probes.push(&match.entry)
		if match.take != nil {
			match = nil
			break
		}
		match = m.takePosted(envelopeIn(h))
	}
	var x *message
	var status request.Status
	if match != nil {
		match.resume()
		match.describe(p, h, payload)
		status = match.statusOf(match.size)
	} else {
		x = m.newMessage(p, h, payload)
		status = x.status()
	}
	if x != nil && (probes.final == nil || probes.final.operation().take == nil) {
		m.keepMessage(x)
		if flagsOf(h)&flagThrottled != 0 {
			m.keepThrottled(x.rest)
		}
	} else if flagsOf(h)&flagThrottled != 0 {
		m.widen(p, status.Bytes, 0)
	}
	for probes.first != nil {
		probe := probes.first.operation()
		probes.remove(&probe.entry)
		probe.found(x, status)
	}
	if match != nil {
		m.start(match, payload)
	}
}

// describe records what the first packet says of a message.
func (o *operation) describe(p *peer, h btl.Header, payload []byte) {
	o.envelope, o.peer, o.kind = envelopeIn(h), p, kindOf(h)
	o.size, o.remoteID = int64(len(payload)), 0
	switch o.kind {
	case kindEagerFirst:
		o.size, o.moved = unpackEagerFirst(h).size, int64(len(payload))
		p.partial = o
	case kindEagerSync:
		o.remoteID = unpackSend(h).send
	case kindRTS:
		rts := unpackRTS(payload)
		o.remoteID, o.size, o.exposed = unpackSend(h).send, rts.size, rts.exposed
		o.mode, o.needsFIN = pml.Attended, false
		if flagsOf(h)&flagUnattended != 0 {
			o.mode = 0
		}
	default:
	}
}

// receive turns the rest of an unexpected message into its receive.
func (o *operation) receive(buf datatype.Buffer) *request.Request {
	if o.kind == kindBuffering {
		return o.receiveLater(buf)
	}
	payload := o.payload
	o.buf, o.payload = buf, nil
	o.module.start(o, payload)
	o.module.pool.Put(payload)
	return &o.Request
}

// start begins to receive the message that o describes.
func (m *module) start(o *operation, payload []byte) {
	if o.kind == kindRTS || o.peer.partial == o {
		m.Received.Add(min(o.size, o.buf.Size()))
	}
	if o.kind == kindRTS {
		m.rendezvous(o, payload[min(len(payload), rtsSize):])
		return
	}
	if o.peer.partial == o {
		m.startFilling(o, payload[:o.moved])
		return
	}
	m.fill(o, o.peer, o.envelope, payload)
	if o.kind == kindEagerSync {
		m.control(o.peer, transferHeader{kindFIN, o.remoteID}.pack())
	}
	o.Complete()
}

// fill stores an eager message, and gives back its credit.
func (m *module) fill(o *operation, p *peer, e envelope, payload []byte) {
	o.matched(e, int64(len(payload)))
	m.Received.Add(o.Status.Bytes)
	o.store(payload, 0)
	m.refund(p, len(payload))
}

func (o *operation) matched(e envelope, size int64) {
	o.setStatus(e, size)
	if size > o.buf.Size() || !o.buf.Contiguous() {
		o.checkFit()
	}
}

func (o *operation) setStatus(e envelope, size int64) {
	o.Status.Source, o.Status.Tag, o.Status.Bytes = int32(e.source()), int32(e.tag()), size
}

func (o *operation) checkFit() {
	s := &o.Status
	o.Err = o.buf.Fit(s.Bytes, s.Source)
	s.Bytes = min(s.Bytes, o.buf.Size())
}

// onCancel drops a message that its sender has cancelled, unless a receive has matched it.
func (m *module) onCancel(p *peer, h sendHeader) {
	x := m.findSend(p, h.envelope, h.send)
	if x == nil {
		return
	}
	o := x.rest
	m.takeMessage(x)
	m.messages.recycle(x)
	m.control(p, transferHeader{kindCancelled, h.send}.pack())
	if o.kind == kindEagerSync {
		m.refund(p, len(o.payload))
	}
	m.pool.Put(o.payload)
	o.payload = nil
	o.Recycle()
}
