package cm

import (
	"math"
	"math/bits"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

var eagerTotal = &param.Param{
	Name: "pml_cm_eager_total", Type: param.Size, Default: "256m", Min: 64 << 10, Max: math.MaxInt, Level: param.TunerDetail, Scope: param.AllEqual,
	Help: "Bytes of unreceived messages that all ranks of a job together may leave in one rank's network library. " +
		"They share half evenly, and the rest follows those that are busy.",
}

// A sender's window is what it may leave unreceived with one rank. It starts as an even share of half of
// eagerTotal, which both ends can work out. In a large job that is narrow, and the other half makes wide
// windows for busy senders. Once those are all given out, a sender that asks has the oldest recalled.
const (
	maxWindow  = 4 << 20
	wideWindow = 4 * maxStretch
)

type budget struct {
	share    int64
	spare    int     // wide windows that nobody has
	narrowed int     // those that have been given back, but whose messages may still be unreceived
	widened  []*peer // those who have the others and have not been recalled, oldest first
}

func newBudget(total int64, ranks int) budget {
	return budget{share: min(total/2/int64(ranks), maxWindow), spare: int(total / 2 / wideWindow)}
}

// noteReceipt follows the receipt of a sample. A sender with a narrow window asks for a wide one, and ever more rarely again.
func (m *module) noteReceipt(p *peer) {
	b := &p.backlog
	b.receipts++
	if b.window < wideWindow && b.receipts >= 4 && (bits.OnesCount(uint(b.receipts)) == 1 || b.receipts%1024 == 0) {
		m.sendControl(p.proc, controlHeader{Kind: widenControl}, nil)
	}
}

func (m *module) onWiden(sender pmi.Proc) {
	if m.Connect(sender) != nil || m.peers[sender.Rank].widened {
		return
	}
	b, p := &m.budget, m.peers[sender.Rank]
	if b.spare == 0 && b.narrowed > 0 && m.isDrained() {
		b.spare, b.narrowed = b.narrowed, 0
	}
	switch {
	case b.spare > 0:
		b.spare--
		p.widened, b.widened = true, append(b.widened, p)
		m.sendControl(sender, controlHeader{Kind: windowControl, Bytes: wideWindow}, nil)
	case b.narrowed == 0 && len(b.widened) > 0:
		oldest := b.widened[0]
		oldest.widened, b.widened = false, b.widened[1:]
		m.sendControl(oldest.proc, controlHeader{Kind: windowControl, Bytes: b.share}, nil)
	}
}

func (m *module) onWindow(p *peer, window int64) {
	p.backlog.window, p.backlog.receipts = window, 0
	if window < wideWindow {
		m.sendControl(p.proc, controlHeader{Kind: narrowedControl}, nil)
	}
	m.settleSends(p)
}
