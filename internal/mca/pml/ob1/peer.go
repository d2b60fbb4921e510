package ob1

import (
	"bytes"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/mca/bml"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

var errClosed = errs.New(errs.Other, "MPI has been finalized")

// peer is the state of the traffic with one process.
type peer struct {
	endpoint btl.Sender       // nil until this rank first needs to send to it, and the table has connected
	direct   btl.DirectSender // nil unless the endpoint is one
	single   int64            // the longest message that is one packet; -1 without an endpoint or after a failure
	eager    int64            // the longest eager message
	credit   int64            // bytes that this rank may still send eagerly
	owed     int64            // credit that this rank has yet to give back; negative if it has lent some
	batch    int64            // owed goes back once it has come to this
	window   int64            // all the credit that the peer has with this rank, but for loans (budget.go)
	widened  bool             // it is in budget.widened, or has yet to answer a recall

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

	module *module
	proc   pmi.Proc
	record *bml.Peer
	limits btl.Limits
	copier btl.SingleCopy // nil if the transport has none, or the kernel refused it
	rdma   btl.RDMA       // nil if the transport has none
	err    error          // record.Err once the table has announced it, or the module's failure

	// These are for shutdown.go.
	warned                    bool // it has been told that this process may exit
	closing                   bool // the handshake has begun
	sentShutdown, gotShutdown bool
	farewell                  pml.Farewell
	sentJobEnd                bool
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
		if m.others[proc] == nil {
			m.others[proc] = m.newPeer(proc)
		}
		return m.others[proc]
	}
	if m.peers[proc.Rank] == nil {
		m.peers[proc.Rank] = m.newPeer(proc)
	}
	return m.peers[proc.Rank]
}

func (m *module) newPeer(proc pmi.Proc) *peer {
	p := &peer{module: m, proc: proc, record: m.table.Peer(proc), single: -1, credit: m.shareOf(proc), err: m.failure}
	p.setWindow(p.credit)
	if m.table.Leaving && m.table.External(proc) {
		m.startClosing(p)
	}
	return p
}

// eachPeer yields the peers of every job.
func (m *module) eachPeer(yield func(*peer) bool) {
	for _, p := range m.peers {
		if p != nil && !yield(p) {
			return
		}
	}
	maps.Values(m.others)(yield)
}

func (m *module) Forget(record *bml.Peer) {
	delete(m.others, record.Proc)
	m.lost = slices.DeleteFunc(m.lost, func(p *peer) bool { return p.record == record })
}

func (m *module) Connect(proc pmi.Proc) error {
	p := m.peer(proc)
	m.connect(p)
	return p.failure()
}

func (m *module) Transport(proc pmi.Proc) string { return m.peer(proc).record.Transport }

// connect reports whether packets can be sent to p, and starts to connect if that is yet to do.
func (m *module) connect(p *peer) bool {
	if p.endpoint != nil || p.err != nil {
		return p.err == nil
	}
	m.table.Connect(p.record)
	if !p.record.Connected() {
		return false
	}
	e := &p.record.Endpoint
	p.endpoint, p.direct, p.limits, p.copier, p.rdma = e.Sender, e.Direct, e.Limits, e.SingleCopy, e.RDMA
	p.eager = int64(min(p.limits.Eager, m.credit/4))
	p.single = min(p.eager, int64(p.limits.MaxFragment))
	return true
}

// failure returns why nothing will pass to or from p, even if the table is yet to announce it.
func (p *peer) failure() error {
	if p.err != nil {
		return p.err
	}
	return p.record.Err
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
	if len(m.busy) == 0 && m.transfers.moving == 0 {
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
		p.isBusy = p.hasDeferred() || p.inHandshake()
		return !p.isBusy
	})
	if len(m.busy) == 0 {
		m.source.Release()
		m.rest()
	}
	return worked
}

func (p *peer) hasDeferred() bool {
	return len(p.controls) > 0 || p.outbound.first != nil || p.pushing.first != nil || p.copyable.first != nil
}

// serve does what it can of the deferred work of p. The table has the engine poll again once p is connected.
func (m *module) serve(p *peer) (worked bool) {
	if !m.connect(p) {
		return false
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
	for p.outbound.first != nil && m.startSend(p.outbound.first.operation()) {
		sent++
	}
	for p.pushing.first != nil && m.push(p.pushing.first.operation()) {
		sent++
	}
	worked = p.copyable.first != nil && m.copyIfStalled(p) || sent > 0
	if p.closing && p.err == nil {
		m.shutDown(p)
	}
	return worked
}

// Arm lets the engine sleep when only a transport can bring more work. The transports wake it
// when they have room, but a stalled sender would not.
func (m *module) Arm() bool {
	return !slices.ContainsFunc(m.busy, func(p *peer) bool { return p.copyable.first != nil })
}

func (m *module) Disarm() {}

func (m *module) Failed(record *bml.Peer) {
	if p := m.peer(record.Proc); p.err == nil {
		p.err, p.single = record.Err, -1
		m.lost, m.wary = append(m.lost, p), true
		m.losses++
		m.sweep()
	}
}

func (m *module) Fail(err error) {
	if m.failure != nil {
		return
	}
	m.failure, m.wary = err, true
	for p := range m.eachPeer {
		if p.err == nil {
			p.err, p.single = err, -1
		}
	}
	m.sweep()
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
			add(o.operation(), p.err)
		}
	}
	for p := range m.eachPeer {
		if p.partial != nil && p.partial.state == filling {
			add(p.partial, p.err)
		}
	}
	for o := range m.eachTransfer {
		add(o, o.peer.err)
	}
	for _, o := range m.posted.all() {
		o.operation().resume()
		add(o.operation(), m.hopeless(o.envelope))
	}
	for _, v := range victims {
		if !v.Done() && v.Ref() == v.ref {
			m.giveUp(v.operation, v.err)
		}
	}
}

// hopeless returns why a receive for e should not wait: one of its possible senders has failed and is
// not acknowledged, all of them have finalized, or the communicator is revoked.
func (m *module) hopeless(e envelope) error {
	if m.failure != nil {
		return m.failure
	}
	ctx := &m.contexts[e.context.Index()]
	if ctx.comm.Revoked != nil || m.unharmed(ctx) {
		return ctx.comm.Revoked
	}
	peers, left := &ctx.comm.Peers, 0
	for _, p := range m.lost {
		if e.source() == request.AnySource && peers.Rank(p.proc) >= 0 && !slices.Contains(ctx.comm.Acked, p.proc) {
			left++
			if !errors.Is(p.err, bml.ErrFinalized) || left == peers.Size() {
				return p.err
			}
		} else if e.source() >= 0 && e.source() < peers.Size() && peers.Proc(e.source()) == p.proc {
			return p.err
		}
	}
	return nil
}

// watch makes sure that the end of any process that a receive for e waits for will be noticed.
func (m *module) watch(e envelope) {
	ctx := &m.contexts[e.context.Index()]
	switch {
	case !ctx.comm.Spans:
	case e.source() != request.AnySource:
		m.table.Watch(ctx.comm.Peers.Proc(e.source()))
	case !ctx.watched:
		ctx.watched = true
		for _, proc := range ctx.comm.Peers.Procs() {
			m.table.Watch(proc)
		}
	}
}
