package cm

import (
	"encoding/binary"
	"slices"

	"github.com/covey-mpi/covey/internal/base/request"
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
)

// backlog estimates what a peer has been sent and has not received.
type backlog struct {
	unsampled int64
	samples   int  // that have no receipt
	extra     int  // how many the receiver has allowed beyond window
	asked     bool // for more, and has had no answer
}

func cost(size int64) int64 { return min(size, maxCost) + overhead }

// due reports whether a message would be the next sample.
func (b *backlog) due(size int64) bool { return b.unsampled+cost(size) > stretch }

// add counts a message, and reports whether it is a sample.
func (b *backlog) add(size int64) bool {
	if b.due(size) {
		b.unsampled = 0
		return true
	}
	b.unsampled += cost(size)
	return false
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
		o.module.sendControl(o.peer.proc, throttledControl, binary.LittleEndian.AppendUint64(nil, uint64(b.samples)))
	}
}

func (b *backlog) Completed(r *request.Request) {
	_, _ = r.Finish() // the send has ended, so there is nobody to tell
	b.samples--
	b.extra = min(b.extra, b.samples)
}

// goOn takes a receiver's leave to send more.
func (m *module) goOn(p *peer) {
	p.backlog.extra, p.backlog.asked = p.backlog.samples, false
	for _, o := range m.operations {
		if o.peer == p && o.stage == sent {
			o.settle()
		}
	}
}

// loan is what a receiver knows of a sender that has been throttled.
type loan struct {
	samples int64 // that the sender may have beyond its window, less those received since
	wanted  int64 // what that would be if it were allowed to go on; 0 unless it waits
	heard   bool  // a message of its has been received since the last check
}

func (m *module) noteThrottled(sender pmi.Proc, samples int64) {
	if m.Connect(sender) != nil {
		return
	}
	p := m.peers[sender.Rank]
	if !slices.Contains(m.borrowers, p) {
		m.borrowers = append(m.borrowers, p)
	}
	p.loan.wanted, p.loan.heard = samples, true
}

// noteReceived counts a message against its sender's loan. Any synchronous one may be a sample.
func (m *module) noteReceived(sender pmi.Proc, envelope uint64) {
	p := m.peers[sender.Rank]
	if p == nil {
		return
	}
	p.loan.heard = true
	if envelope&synchronous != 0 {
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
			m.sendControl(p.proc, allowControl, nil)
		}
		l.heard = false
	}
	return worked
}
