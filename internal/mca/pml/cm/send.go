package cm

import (
	"errors"
	"slices"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/mca/mtl"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// peer is a rank that the library can reach.
type peer struct {
	proc    pmi.Proc
	rank    int
	sends   int // of the program's, deferred or in flight
	cancels int // that it has not answered
	history history
	backlog backlog
	loan    loan
	widened bool         // it is in the budget's list
	splits  []*split     // by number; nil where one is free
	queue   []*operation // sends that wait for room; later ones must not overtake them
	busy    bool         // it is in the module's list
	err     error        // set once it is lost, in a job that tolerates that
}

func (m *module) Connect(proc pmi.Proc) error {
	if m.failure != nil {
		return m.failure
	}
	if p := m.peers[proc.Rank]; p != nil {
		return p.err
	}
	if lost := m.table.Lost(new(group.Range(proc, 1))); lost != nil {
		return lost[0].Err
	}
	if err := m.network.Connect(int(proc.Rank)); err != nil && m.launcher.Job().FaultTolerant {
		return errs.New(errs.ProcAborted, "cannot reach %v: %v", proc, err) // it may have died before it gave its address
	} else if err != nil {
		return errs.New(errs.Other, "cannot reach %v: %v", proc, err)
	}
	m.peers[proc.Rank] = &peer{proc: proc, rank: int(proc.Rank), backlog: backlog{window: m.budget.share}}
	return nil
}

func (m *module) TrySend(c *pml.Comm, buf datatype.Buffer, dest, tag int) bool {
	p, context := m.peers[c.Peers.Proc(dest).Rank], c.ContextOf(dest)
	if p == nil || m.failure != nil || !buf.Contiguous() || !m.mayInject(p, context, buf.Size()) {
		return false
	}
	m.engine.Nudge()
	envelope := m.envelope(context, c.Rank, tag)
	if !m.network.Inject(p.rank, envelope, buf.Bytes()) {
		return false
	}
	m.injected(p, buf.Size())
	if p.sends > 0 {
		p.history.add(envelope)
	}
	return true
}

func (m *module) mayInject(p *peer, context pml.Context, size int64) bool {
	return len(p.queue)+p.cancels == 0 && size <= m.limits.MaxInject && context.Index() <= m.maxContext && !p.backlog.due(m.cost(size))
}

func (m *module) injected(p *peer, size int64) {
	m.Sent.Add(size)
	p.backlog.add(m.cost(size))
	m.given++
}

func (m *module) Isend(c *pml.Comm, buf datatype.Buffer, dest, tag int, mode pml.Mode) *request.Request {
	if mode&pml.Synchronous == 0 && m.TrySend(c, buf, dest, tag) {
		o := m.newOperation()
		o.Complete()
		return &o.Request
	}
	if err := m.checkContext(c.ContextOf(dest)); err != nil {
		return m.failed(err)
	}
	if buf.Size() > m.longest() {
		return m.failed(errs.New(errs.Count, "the message has %d bytes, but mtl %s carries at most %d", buf.Size(), m.limits.Name, m.longest()))
	}
	m.Sent.Add(buf.Size())
	return m.sendAs(c.Rank, c.Peers.Proc(dest), m.envelope(c.ContextOf(dest), c.Rank, tag), buf, mode)
}

// send starts one of the module's own messages.
func (m *module) send(to pmi.Proc, envelope uint64, buf datatype.Buffer) *request.Request {
	return m.sendAs(0, to, envelope, buf, 0)
}

func (m *module) sendAs(source int, to pmi.Proc, envelope uint64, buf datatype.Buffer, mode pml.Mode) *request.Request {
	if err := m.Connect(to); err != nil {
		return m.failed(err)
	}
	o, p := m.newOperation(), m.peers[to.Rank]
	head := buf
	if m.mayBeSplit(buf) && envelope&internal == 0 { // a piece is not split again
		head = o.head(buf, p)
	}
	if !o.setBuffer(head) {
		return &o.Request
	}
	o.source, o.covers = int32(source), 0
	if mode&pml.Synchronous == 0 && envelope&internal == 0 {
		o.covers = p.backlog.add(m.cost(buf.Size()))
	}
	o.synchronous = mode&pml.Synchronous != 0 || o.covers > 0
	if o.synchronous {
		envelope |= m.synchronous
	}
	o.pattern, o.state = mtl.Pattern{Tag: envelope}, deferred
	if o.packed != nil {
		head.Pack(o.packed, 0)
	}
	o.countSend(p)
	m.engine.Nudge()
	place := len(p.queue)
	for o.overtakes() && place > 0 && !p.queue[place-1].overtakes() {
		place--
	}
	if place == 0 {
		err := o.start()
		if !errors.Is(err, mtl.ErrAgain) {
			o.started(err)
			return &o.Request
		}
	}
	p.queue = slices.Insert(p.queue, place, o)
	if !p.busy {
		p.busy, m.busy = true, append(m.busy, p)
	}
	return &o.Request
}

// countSend makes o a send to p, which needs progress until it ends.
func (o *operation) countSend(p *peer) {
	o.peer = p
	if !o.isInternal() {
		p.sends++
	}
	o.module.addSend()
}

func (m *module) dropSend() {
	m.sends--
	if m.sends == 0 {
		m.need.Release()
	}
}

func (m *module) addSend() {
	m.sends++
	if m.sends == 1 {
		m.need = m.engine.Need(false)
	}
}

func (o *operation) isInternal() bool { return o.pattern.Tag&internal != 0 }

// overtakes reports whether o is a control message or the answer to a cancel, for which other sends may be waiting.
func (o *operation) overtakes() bool { return o.pattern.Tag&o.module.control == o.module.control }

// start gives the library a send.
func (o *operation) start() error {
	m := o.module
	switch {
	case o.peer.cancels > 0 && !o.overtakes():
		return mtl.ErrAgain
	case o.split != nil:
		return o.startSplit()
	case !o.synchronous || m.limits.SendSynchronous == nil:
		return m.network.Send(o.peer.rank, o.pattern.Tag, o.lend(), o.id)
	case o.covers > 0 && o.gpu == nil && o.buf.Size() <= maxCopy:
		return o.sendCopy()
	}
	return m.limits.SendSynchronous(o.peer.rank, o.pattern.Tag, o.lend(), o.id)
}

// started follows the library's answer to a send, if that was not to try again.
func (o *operation) started(err error) {
	m := o.module
	if err != nil {
		o.end(o.peer.lost(err))
		return
	}
	m.given++
	o.state, o.answered = sending, false
	if !o.isInternal() {
		o.number = o.peer.history.add(o.pattern.Tag &^ m.synchronous)
	}
	switch {
	case o.receipt != nil: // the library has a copy
		o.receipt.number = o.number
		o.onSent(mtl.Done)
	case o.synchronous && m.limits.SendSynchronous == nil:
		o.receipt = m.receiveInternal(m.receiptFor(o.pattern.Tag, o.peer.rank), nil)
		o.receipt.Then(o)
	}
}

func (p *peer) lost(err error) error {
	return errs.New(errs.ProcAborted, "cannot send to rank %d: %v", p.rank, err)
}

// Completed takes the receipt of a synchronous send.
func (o *operation) Completed(r *request.Request) {
	status, err := r.Finish()
	o.answered = !status.Cancelled && o.module.limits.SendSynchronous == nil
	o.receipt = nil
	if o.state != idle && o.Err == nil {
		o.Err = err
	}
	o.settle()
}

// onSent takes the library's word that it has finished with a send.
func (o *operation) onSent(outcome mtl.Outcome) {
	if outcome < mtl.Done {
		o.Err = o.peer.lost(o.module.network.Explain(outcome))
	}
	o.state = sent
	o.settle()
}

// settle ends a send once nothing more will be heard of it.
func (o *operation) settle() {
	switch {
	case o.state == idle:
	case o.split != nil:
		if o.Err != nil && o.split.clearance != nil {
			_ = o.split.clearance.Cancel() // it never fails
		}
	case o.receipt != nil:
		if o.Err != nil || o.Status.Cancelled {
			_ = o.receipt.Cancel() // it never fails
		} else if o.covers > 0 && o.state == sent && !o.cancelling {
			o.leaveReceipt()
		}
	case o.state == sent && !o.cancelling:
		if o.Status.Cancelled && o.answered {
			o.repeatReceipt()
		}
		if o.covers > 0 && o.Err == nil && !o.isInternal() {
			o.module.noteReceipt(o.peer)
		}
		o.end(o.Err)
	}
}

// repeatReceipt makes up for the receipt that a cancelled send has taken from a later one with its
// envelope. The rank can send it to itself, unless the library would match it by its real sender.
func (o *operation) repeatReceipt() {
	m := o.module
	if m.directed {
		m.sendControl(o.peer.proc, controlHeader{Kind: receiptControl, Cancel: cancelRequest{Envelope: o.pattern.Tag}}, nil)
		return
	}
	m.send(m.launcher.Self(), m.receiptFor(o.pattern.Tag, o.peer.rank).Tag, datatype.Buffer{}).Then(discard{})
}

// resume starts the deferred sends for which there is room, and reports whether there were any.
func (m *module) resume() (worked bool) {
	for i := 0; i < len(m.busy); {
		p := m.busy[i]
		if len(p.queue) == 0 {
			last := len(m.busy) - 1
			p.busy, m.busy[i], m.busy = false, m.busy[last], m.busy[:last]
			continue
		}
		o := p.queue[0]
		err := o.start()
		if errors.Is(err, mtl.ErrAgain) {
			i++
			continue
		}
		remove(&p.queue, o)
		o.started(err)
		worked = true
	}
	return worked
}
