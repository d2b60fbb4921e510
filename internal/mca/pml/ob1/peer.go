package ob1

import (
	"bytes"
	"slices"
	"time"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

var errClosed = errs.New(errs.Other, "MPI has been finalized")

// peer is the state of the traffic with one process.
type peer struct {
	endpoint btl.Endpoint // nil until this rank first sends to it
	single   int64        // the longest message that is one packet; -1 without an endpoint or after a failure
	eager    int64        // the longest eager message
	credit   int64        // bytes that this rank may still send eagerly
	owed     int64        // credit that this rank has yet to give back; negative if it has lent some

	// These are the lender's.
	throttled   int // unexpected messages
	owedAtCheck int64
	borrows     bool // it is in the lender's list

	partial *operation // the multi-fragment eager message, or its receive, that the next eagerMore continues

	// Deferred work. Envelopes leave in order; controls and fragments may overtake them.
	outbound list
	controls []packet
	pushing  list
	copyable list
	isBusy   bool

	// heard is set by each fragment; quietSince is when a poll first found it unset, or 0.
	heard      bool
	quietSince time.Duration

	proc   pmi.Proc
	limits btl.Limits
	copier btl.Getter  // nil if the transport has none, or the kernel refused it
	rdma   btl.Fetcher // nil if the transport has none
	gpus   bool        // the fetcher is one of GPU memory
	err    error

	warned  bool // it has been told that this process may exit
	mayExit bool // it has said that of its own

	transport string // the name of the endpoint's
}

// known returns a peer of the job that has been used before, or nil. Unlike peer, it is inlined.
func (m *module) known(proc pmi.Proc) *peer {
	if proc.Job != m.job {
		return nil
	}
	return m.peers[proc.Rank]
}

func (m *module) peer(proc pmi.Proc) *peer {
	if proc.Job != m.job {
		return &m.guest(proc).peer
	}
	if m.peers[proc.Rank] == nil {
		m.peers[proc.Rank] = new(m.newPeer(proc))
	}
	return m.peers[proc.Rank]
}

func (m *module) newPeer(proc pmi.Proc) peer {
	return peer{proc: proc, single: -1, credit: int64(m.credit), err: m.failure}
}

func (m *module) Connect(proc pmi.Proc) error { return m.connect(m.peer(proc)) }

func (m *module) Transport(proc pmi.Proc) string { return m.peer(proc).transport }

// connect gives p an endpoint if it has none, and returns why nothing can be sent to it.
func (m *module) connect(p *peer) error {
	if p.endpoint != nil || p.err != nil {
		return p.err
	}
	endpoint, transport, err := m.reach(p.proc)
	if err != nil {
		m.postpone(p) // the next poll gives it up, and ends the receives that wait for it
		return errs.New(errs.ProcAborted, "cannot reach %s: %w", m.name(p.proc), err)
	}
	p.rdma, _ = endpoint.(btl.Fetcher)
	if extended, ok := endpoint.(btl.DeviceFetcher); ok {
		endpoint, p.gpus = extended.Packets(), true
	}
	p.endpoint, p.limits, p.transport = endpoint, endpoint.Limits(), transport
	p.eager = int64(min(p.limits.Eager, m.credit/4))
	p.single = min(p.eager, int64(p.limits.MinFragment))
	p.copier, _ = endpoint.(btl.Getter)
	return nil
}

// packet is a control packet that waits for room.
type packet struct {
	header  btl.Header
	payload []byte
}

// control sends a packet without payload, now or as soon as there is room.
func (m *module) control(p *peer, h btl.Header) { m.sendControl(p, h, nil) }

func (m *module) Notify(c *pml.Comm, dest int, notice []byte) {
	m.sendControl(m.peer(c.Peers.Proc(dest)), kindNotice.header(), notice)
}

func (m *module) sendControl(p *peer, h btl.Header, payload []byte) {
	if p.err != nil || len(p.controls) == 0 && p.endpoint != nil && p.endpoint.Send(h, payload) {
		return
	}
	p.controls = append(p.controls, packet{h, bytes.Clone(payload)})
	m.postpone(p)
}

// postpone has the engine poll ob1 until p has no deferred work.
func (m *module) postpone(p *peer) {
	if !p.isBusy {
		p.isBusy = true
		m.busy = append(m.busy, p)
	}
	if !m.source.Held() {
		m.source = m.engine.Enable(m)
	}
	m.keepMoving()
	m.engine.Nudge()
}

func (m *module) keepMoving() {
	if !m.need.Held() {
		m.need = m.engine.Need(false)
	}
}

func (m *module) rest() {
	if len(m.busy) == 0 && m.transfers.count() == 0 {
		m.need.Release()
	}
}

// Poll does deferred work. Completions may add more, to any peer.
func (m *module) Poll() bool {
	worked := false
	for i := 0; i < len(m.busy); i++ { //nolint:intrange // the length changes
		if m.serve(m.busy[i]) {
			worked = true
		}
	}
	m.busy = slices.DeleteFunc(m.busy, func(p *peer) bool {
		p.isBusy = len(p.controls) > 0 || p.outbound.first != nil || p.pushing.first != nil || p.copyable.first != nil
		return !p.isBusy
	})
	if len(m.busy) == 0 {
		m.source.Release()
		m.rest()
	}
	return worked
}

func (m *module) serve(p *peer) (worked bool) {
	if p.err != nil {
		return false
	}
	if err := m.connect(p); err != nil {
		m.lose(p, err)
		return true
	}
	sent := 0
	for sent < len(p.controls) && p.endpoint.Send(p.controls[sent].header, p.controls[sent].payload) {
		sent++
	}
	if sent == len(p.controls) {
		p.controls = p.controls[:0]
	} else {
		p.controls = p.controls[sent:]
	}
	for p.outbound.first != nil && m.startSend(p.outbound.first) {
		sent++
	}
	for p.pushing.first != nil && m.push(p.pushing.first) {
		sent++
	}
	return p.copyable.first != nil && m.copyIfStalled(p) || sent > 0
}

// Arm lets the engine sleep when only a transport can bring more work. The transports wake it
// when they have room, but a stalled sender would not.
func (m *module) Arm() bool {
	return !slices.ContainsFunc(m.busy, func(p *peer) bool { return p.copyable.first != nil })
}

func (m *module) Disarm() {}

func (m *module) Failed(proc pmi.Proc, err error) {
	m.lose(m.peer(proc), m.loss(proc, err))
}

func (m *module) Fail(err error) {
	if m.failure != nil {
		return
	}
	m.failure, m.wary = err, true
	m.engine.Nudge() // the lobby may have nothing left to wait for
	for _, p := range m.everyPeer() {
		if p != nil && p.err == nil {
			p.err, p.single = err, -1
		}
	}
	m.sweep()
}

func (m *module) lose(p *peer, err error) {
	if p.err == nil {
		p.err, p.single = err, -1
		m.lost, m.wary = append(m.lost, p), true
		m.sweep()
	}
}

// sweep fails every operation that depends on a failed peer. It gathers them first, because a
// completion may start and cancel others.
func (m *module) sweep() {
	type victim struct {
		*operation
		ref request.Ref
		err error
	}
	var victims []victim
	add := func(o *operation, err error) {
		if err != nil {
			victims = append(victims, victim{o, o.Ref(), err})
		}
	}
	for _, p := range m.busy {
		if p.err != nil {
			p.controls = nil
		}
		for o := p.outbound.first; o != nil; o = o.next {
			add(o, p.err)
		}
	}
	for _, p := range m.everyPeer() {
		if p != nil && p.partial != nil && p.partial.state == filling {
			add(p.partial, p.err)
		}
	}
	for _, o := range m.transfers.slots {
		if o != nil {
			add(o, o.peer.err)
		}
	}
	for _, o := range m.posted.all() {
		add(o, m.hopeless(o.envelope))
	}
	for _, v := range victims {
		if !v.Done() && v.Ref() == v.ref {
			v.Err = v.err
			m.end(v.operation)
		}
	}
}

// hopeless returns why a receive for e should not wait: one of its possible senders has failed,
// or all of them have left.
func (m *module) hopeless(e envelope) error {
	if m.failure != nil {
		return m.failure
	}
	peers, left := &m.contexts[e.context.Index()].comm.Peers, 0
	for _, p := range m.lost {
		if e.source() == request.AnySource && peers.Rank(p.proc) >= 0 {
			if left++; !p.left() || left == peers.Size() {
				return p.err
			}
		} else if e.source() >= 0 && e.source() < peers.Size() && peers.Proc(e.source()) == p.proc {
			return p.err
		}
	}
	return nil
}
