package cm

import (
	"math"
	"slices"

	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/mca/mtl"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// The libraries buffer short messages without limit, and never say when one has been received. So
// a sender samples: after each stretch of traffic, one standard send asks for a receipt. It waits
// for that only if the stretches that have none fill its window (budget.go), so a program that keeps up
// never blocks, even if both sides send before they receive. A sender that has to wait tells its
// receiver, which lets it go on if it is blocked itself.
const (
	maxStretch = 256 << 10

	overhead = 256      // what a message costs its receiver, beside its bytes
	maxCost  = 64 << 10 // longer messages mostly stay with their sender

	// A library's own synchronous send holds its buffer until the match, so a sample goes from a
	// copy. Long messages then count for less, which keeps such copies rare.
	maxCopiedCost = 8 << 10
	maxCopy       = 1 << 20 // a longer sample waits for its match, as it would in any case
)

// backlog estimates what a peer has been sent and has not received.
type backlog struct {
	window     int64 // what it may be sent unasked
	unsampled  int64 // since the last sample
	unreceived int64 // what the samples cover that have ended with no receipt
	extra      int64 // what the receiver has allowed beyond the window
	asked      int64 // the backlog of which it has been told, until it answers
	receipts   int   // since the window last changed
}

// cost returns what a message adds to a backlog.
func (m *module) cost(size int64) int64 {
	if m.limits.SendSynchronous != nil {
		return min(size, maxCopiedCost) + overhead
	}
	return min(size, maxCost) + overhead
}

func (b *backlog) stretch() int64 { return min(b.window/4, maxStretch) }

// due reports whether a message would be the next sample.
func (b *backlog) due(cost int64) bool { return b.unsampled+cost > b.stretch() }

// add counts a message. If that is a sample, it returns the cost of the stretch that ends with it.
func (b *backlog) add(cost int64) (covered int64) {
	if b.due(cost) {
		covered, b.unsampled = b.unsampled+cost, 0
		return covered
	}
	b.unsampled += cost
	return 0
}

// sendCopy starts a sample as the library's synchronous send of a copy. The end of that is the receipt.
func (o *operation) sendCopy() error {
	m := o.module
	c := m.newOperation()
	c.pattern, c.state = mtl.Pattern{Tag: internal}, sending
	c.packed = m.pool.Get(int(o.buf.Size()))
	copy(c.packed, o.lend())
	c.countSend(o.peer)
	if err := m.limits.SendSynchronous(o.peer.rank, o.pattern.Tag, c.packed, c.id); err != nil {
		c.Then(discard{})
		c.end(nil)
		return err
	}
	o.receipt = c
	c.Then(o)
	return nil
}

// leaveReceipt ends a sample and has the backlog wait for its receipt, unless the peer is too far behind.
func (o *operation) leaveReceipt() {
	b, r := &o.peer.backlog, o.receipt
	switch {
	case b.unreceived+o.covers+b.stretch() <= b.window+b.extra:
		b.unreceived += o.covers
		o.receipt, r.sampled, r.covers = nil, o.peer, o.covers
		r.Then((*leftReceipt)(r))
		o.end(nil)
	case b.asked == 0:
		b.asked = b.unreceived + o.covers
		o.module.sendControl(o.peer.proc, controlHeader{Kind: throttledControl, Bytes: b.asked}, nil)
	}
}

// leftReceipt is the receipt of a sample that has ended.
type leftReceipt operation

func (l *leftReceipt) Completed(r *request.Request) {
	p := l.sampled
	p.backlog.unreceived -= l.covers
	p.backlog.extra = min(p.backlog.extra, p.backlog.unreceived)
	if _, err := r.Finish(); err == nil { // the send has ended, so there is nobody to tell of an error
		l.module.noteReceipt(p)
	}
}

// loanFor returns what a throttled sender is allowed beyond its window, given its backlog. Where
// windows are narrow that doubles, so that the sender need not ask for each message.
func (m *module) loanFor(backlog int64) int64 {
	return backlog + min(backlog, maxWindow-m.budget.share)
}

// onAllow takes a receiver's permission to send more.
func (m *module) onAllow(p *peer) {
	p.backlog.extra, p.backlog.asked = m.loanFor(p.backlog.asked), 0
	m.settleSends(p)
}

// settleSends ends the throttled samples for which there is room now.
func (m *module) settleSends(p *peer) {
	for _, o := range m.operations {
		if o.peer == p && o.state == sent {
			o.settle()
		}
	}
}

// loan is what a receiver knows of a sender that has been throttled.
type loan struct {
	allowed int64 // the backlog at which it was last let go on, less what has been received since
	wanted  int64 // the same for its present request; 0 unless it waits
	heard   bool  // a message of its has been received since the last check
	listed  bool  // among the module's borrowers
}

func (m *module) onThrottled(sender pmi.Proc, backlog int64) {
	if m.Connect(sender) != nil {
		return
	}
	p := m.peers[sender.Rank]
	if !p.loan.listed {
		m.borrowers = append(m.borrowers, p)
	}
	p.loan.wanted, p.loan.heard, p.loan.listed = backlog, true, true
}

// noteReceived counts a message against its sender's loan.
func (m *module) noteReceived(c *pml.Comm, s request.Status) {
	if len(m.borrowers) == 0 {
		return
	}
	if p := m.peers[c.Peers.Proc(int(s.Source)).Rank]; p != nil {
		l, cost := &p.loan, m.cost(s.Bytes)
		l.allowed, l.wanted, l.heard = max(l.allowed-cost, 0), max(l.wanted-cost, min(l.wanted, 1)), true
	}
}

// isDrained reports whether every message of the program's that has arrived has been received.
func (m *module) isDrained() bool {
	return !m.holds(mtl.Pattern{Ignore: math.MaxUint64 >> (64 - m.limits.TagBits) &^ internal})
}

// lend lets throttled senders go on, as far as the limit allows, and reports whether it let any.
// Unless the rank is about to sleep, it passes over those whose messages it is receiving.
func (m *module) lend(sleeping bool) (worked bool) {
	if len(m.borrowers) == 0 {
		return false
	}
	room, drained := m.limit(), m.isDrained()
	m.borrowers = slices.DeleteFunc(m.borrowers, func(p *peer) bool {
		l := &p.loan
		if drained { // a backlog may count messages that were received while the request travelled
			l.allowed = 0
		}
		room -= m.loanFor(l.allowed)
		l.listed = l.allowed+l.wanted > 0
		return !l.listed
	})
	for _, p := range m.borrowers {
		l := &p.loan
		if l.wanted > 0 && room > 0 && (sleeping || !l.heard) {
			room -= m.loanFor(l.wanted) - m.loanFor(l.allowed)
			l.allowed, l.wanted, worked = l.wanted, 0, true
			m.sendControl(p.proc, controlHeader{Kind: allowControl}, nil)
		}
		l.heard = false
	}
	return worked
}
