package deadlock

import (
	"fmt"
	"time"
)

// A rank spins if it does little but test or probe in vain. It could stop at any time, so a job in which
// every rank spins or is blocked only gets a warning.
const (
	spinSample = 2 * time.Second // between two requests to the sampled rank
	spinWatch  = 5 * time.Second // for which the whole job must stay so
	spinRate   = 2000            // the fewest misses in a second
)

// Polls is what a rank says in reply to a Request with Spin.
type Polls struct {
	Misses   uint64 // tests and probes that have found nothing
	Progress uint64 // messages and collective calls
}

// spinning returns a rank that has done something between two snapshots, or else -1 and whether any rank has spun.
func spinning(before, after Snapshot, apart time.Duration) (moved int, spun bool) {
	for rank := range after {
		b, a := before[rank].Polls, after[rank].Polls
		spins := a != nil && b != nil && a.Progress == b.Progress && float64(a.Misses-b.Misses) >= spinRate*apart.Seconds()
		if !spins && MovedRank(before[rank:rank+1], after[rank:rank+1]) >= 0 {
			return rank, false
		}
		spun = spun || spins
	}
	return -1, spun
}

// watchSpinning warns once. While one rank is known to move, it leaves the others alone.
func (m *Monitor) watchSpinning() {
	ask := func(rank int) Snapshot { return m.ask(Request{Rank: rank, Timeout: detectTimeout, Spin: true}) }
	for sampled, last := 0, (Snapshot{{}}); ; {
		time.Sleep(spinSample)
		earlier := last
		last = ask(sampled)
		if moved, _ := spinning(earlier, last, spinSample); moved >= 0 {
			continue
		}
		before := ask(AllRanks)
		time.Sleep(spinWatch)
		after := ask(AllRanks)
		moved, spun := spinning(before, after, spinWatch)
		if spun {
			job := m.ask(Request{Rank: AllRanks, Timeout: reportTimeout, Full: true, Spin: true})
			m.launcher.Warn(fmt.Sprintf("this may be a deadlock: for %v, every rank has been blocked or has tested in vain\n%s", spinWatch, m.explain(job, nil)))
			return
		}
		sampled = max(moved, 0)
		last = Snapshot{after[sampled]}
	}
}
