package ob1

import (
	"time"

	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// A peer's window is the credit that it has with this rank, spent or not. The windows of a job's ranks
// add up to no more than eagerTotal. Each starts as an even share of half of that, which both ends can
// work out. A peer that runs out gets a wider one from the other half, up to eagerCredit. Once that half
// is used up, the rank recalls unspent credit from the peers that were widened longest ago.
//
// No send depends on any of this. One without credit waits for its receive or for the lender (credit.go).

const (
	// A process of another job starts with the share of a job of this size, since it does not know ours.
	otherJobSize = 256
	// recallInterval keeps peers that are all busy from taking credit from each other at every message.
	recallInterval = time.Millisecond
)

type budget struct {
	share, otherShare int64   // the first window of a rank of this job, and of another
	spare             int64   // what is in no window
	widened           []*peer // those whose windows may be above their shares, oldest first
	recalled          time.Duration
}

func newBudget(total, widest int64, ranks int) budget {
	b := budget{share: min(total/2/int64(ranks), widest), otherShare: min(total/2/otherJobSize, widest)}
	b.spare = total - b.share*int64(ranks)
	return b
}

func (m *module) shareOf(proc pmi.Proc) int64 {
	if proc.Job != m.job {
		return m.budget.otherShare
	}
	return m.budget.share
}

func (p *peer) setWindow(bytes int64) { p.window, p.batch = bytes, min(creditBatch, bytes/2) }

// keepThrottled follows the arrival of an unexpected message whose sender lacks credit.
func (m *module) keepThrottled(message *operation) {
	if cost := message.size + eagerOverhead; m.widen(message.peer, message.size, cost) {
		message.peer.owed += cost // it is paid for, and so no loan
		m.buffer(message)
		return
	}
	message.throttled = true
	m.lender.add(message)
}

// widen gives more credit to a peer that had too little for a message, and reports whether it could. It
// keeps back the part that is spent already.
func (m *module) widen(p *peer, size, spent int64) bool {
	b := &m.budget
	more := min(max(p.window, 4*(size+eagerOverhead)), int64(m.credit)-p.window)
	if more > b.spare {
		m.recall()
	}
	if more <= spent || more > b.spare {
		return false
	}
	b.spare -= more
	p.setWindow(p.window + more)
	m.giveCredit(p, more-spent)
	m.noteWidened(p)
	return true
}

func (m *module) noteWidened(p *peer) {
	if !p.widened && p.window > m.shareOf(p.proc) {
		p.widened = true
		m.budget.widened = append(m.budget.widened, p)
	}
}

// recall starts to take the oldest widened window back to its share.
func (m *module) recall() {
	b, now := &m.budget, progress.Now()
	if len(b.widened) == 0 || b.recalled != 0 && now-b.recalled < recallInterval {
		return
	}
	p := b.widened[0]
	b.widened, b.recalled = b.widened[1:], now
	extra := p.window - m.shareOf(p.proc)
	if p.err != nil || p.closing || p.record.Finalizing { // it sends no more
		m.narrow(p, extra)
		return
	}
	held := min(max(p.owed, 0), extra)
	p.owed -= held
	m.control(p, creditHeader{extra - held}.packAs(kindRecall))
	b.spare += held
	p.setWindow(p.window - held)
}

func (m *module) onRecall(p *peer, bytes int64) {
	bytes = min(bytes, max(p.credit, 0))
	p.credit -= bytes
	m.control(p, creditHeader{bytes}.packAs(kindWaive))
}

// narrow ends a recall.
func (m *module) narrow(p *peer, bytes int64) {
	m.budget.spare += bytes
	p.setWindow(p.window - bytes)
	p.widened = false
	m.noteWidened(p)
	if p.owed > 0 && p.owed >= p.batch {
		m.repay(p)
	}
}
