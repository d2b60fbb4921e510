package agent

import (
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/tools/deadlock"
)

// addPolls says nothing of a rank with a window, whose accesses to shared memory no count shows. Nor of one whose
// tests may be for a generalized request or a file, which no peer has to complete.
func (a *Agent) addPolls(state *deadlock.State, request deadlock.Request) {
	e := a.rank.Engine()
	e.Lock()
	defer e.Unlock()
	if a.rank.AnyGeneralizedLocked() {
		return
	}
	traffic := a.rank.PMLLocked().Counted()
	polls := deadlock.Polls{Progress: traffic.Sent.Messages + traffic.Received.Messages}
	for _, c := range a.comms {
		if c == nil || c.FreedLocked() {
			continue
		}
		if c.OwnerLocked() == pml.OwnedByWindow {
			return
		}
		polls.Progress += c.CollectivesLocked()
	}
	polls.Misses = e.Misses()
	if request.Rank == deadlock.AllRanks {
		e.OnNextMiss(func() {
			site := a.rank.CallerInFull()
			a.spinSite.Store(&site)
		})
	}
	state.Polls = &polls
	if site := a.spinSite.Load(); request.Full && site != nil && state.Phase == deadlock.Running {
		state.Waits = append(state.Waits, deadlock.Wait{Call: site.Call, Where: site.Place(), From: site.From(), Spins: true})
	}
}
