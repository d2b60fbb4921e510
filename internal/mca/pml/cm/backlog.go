package cm

import (
	"slices"

	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/mca/mtl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// The libraries buffer short messages without limit, and never say when one has been received. So
// a sender samples: after each stretch of traffic, one standard send asks for a receipt. It waits
// for that only if many earlier samples have none, so a program that keeps up never blocks, even
// if both sides send before they receive. A sender that has to wait tells its receiver, which allows
// more samples if it is blocked itself.
const (
	stretch = 256 << 10
	window  = 16 // samples with no receipt that a sender may have unasked, and that each allowance adds

	overhead = 256      // what a message costs its receiver, beside its bytes
	maxCost  = 64 << 10 // longer messages mostly stay with their sender

	// A library's own synchronous send holds its buffer until the match, so a sample goes from a
	// copy. Long messages then count for less, which keeps such copies rare.
	maxCopiedCost = 8 << 10
	maxCopy       = 1 << 20 // a longer sample waits for its match, as it would in any case
)

// backlog estimates what a peer has been sent and has not received.
type backlog struct {
	sampler
	samples int  // that have no receipt
	extra   int  // how many the receiver has allowed beyond window
	asked   bool // for more, and has had no answer
}

// cost returns what a message adds to a backlog.
func (m *module) cost(size int64) int64 {
	if m.limits.SendSynchronous != nil {
		return min(size, maxCopiedCost) + overhead
	}
	return min(size, maxCost) + overhead
}

// sampler picks one message in each stretch.
type sampler struct{ unsampled int64 }

// due reports whether a message would be the next sample.
func (s *sampler) due(cost int64) bool { return s.unsampled+cost > stretch }

// add counts a message, and reports whether it is a sample.
func (s *sampler) add(cost int64) bool {
	if s.due(cost) {
		s.unsampled = 0
		return true
	}
	s.unsampled += cost
	return false
}

// sendCopy starts a sample as the library's synchronous send of a copy. The end of that is the receipt.
func (o *operation) sendCopy() error {
	m := o.module
	c := m.newOperation()
	c.pattern, c.state = mtl.Pattern{Tag: receipt}, sending
	c.packed = m.pool.Get(int(o.buf.Size()))
	copy(c.packed, o.lend())
	c.countSend(o.peer)
	if err := m.limits.SendSynchronous(o.peer.rank, o.pattern.Tag&^synchronous, c.packed, c.id); err != nil {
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
	b := &o.peer.backlog
	switch {
	case b.samples < window+b.extra:
		b.samples++
		o.receipt.Then(b)
		o.receipt = nil
		o.end(nil)
	case !b.asked:
		b.asked = true
		o.module.sendControl(o.peer.proc, controlHeader{Kind: throttledControl, Samples: int64(b.samples)}, nil)
	}
}

func (b *backlog) Completed(r *request.Request) {
	_, _ = r.Finish() // the send has ended, so there is nobody to tell
	b.samples--
	b.extra = min(b.extra, b.samples)
}

// onAllow takes a receiver's permission to send more.
func (m *module) onAllow(p *peer) {
	p.backlog.extra, p.backlog.asked = p.backlog.samples, false
	for _, o := range m.operations {
		if o.peer == p && o.state == sent {
			o.settle()
		}
	}
}

// loan is what a receiver knows of a sender that has been throttled.
type loan struct {
	sampler       // estimates which of the received messages were samples
	samples int64 // that the sender may have beyond its window, less those received since
	wanted  int64 // what that would be if it were allowed to go on; 0 unless it waits
	heard   bool  // a message of its has been received since the last check
}

func (m *module) onThrottled(sender pmi.Proc, samples int64) {
	if m.Connect(sender) != nil {
		return
	}
	p := m.peers[sender.Rank]
	if !slices.Contains(m.borrowers, p) {
		m.borrowers = append(m.borrowers, p)
	}
	p.loan.wanted, p.loan.heard = samples, true
}

// noteReceived counts a message against its sender's loan.
func (m *module) noteReceived(sender pmi.Proc, size int64) {
	p := m.peers[sender.Rank]
	if p == nil {
		return
	}
	p.loan.heard = true
	sample := p.loan.add(m.cost(size))
	if sample {
		p.loan.samples = max(p.loan.samples-1, 0)
		p.loan.wanted = max(p.loan.wanted-1, min(p.loan.wanted, 1))
	}
}

// lend lets throttled senders go on, as far as the limit allows, and reports whether it let any.
// Unless the rank is about to sleep, it passes over those whose messages it is receiving.
func (m *module) lend(sleeping bool) (worked bool) {
	if len(m.borrowers) == 0 {
		return false
	}
	room := m.limit()
	m.borrowers = slices.DeleteFunc(m.borrowers, func(p *peer) bool {
		room -= p.loan.samples * stretch
		return p.loan.samples+p.loan.wanted == 0
	})
	for _, p := range m.borrowers {
		l := &p.loan
		if l.wanted > 0 && room > 0 && (sleeping || !l.heard) {
			room -= (l.wanted - l.samples) * stretch
			l.samples, l.wanted, worked = l.wanted, 0, true
			m.sendControl(p.proc, controlHeader{Kind: allowControl}, nil)
		}
		l.heard = false
	}
	return worked
}
