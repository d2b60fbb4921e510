package launch

import (
	"cmp"

	"github.com/covey-mpi/covey/internal/launch/daemon"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// round is the job's side of the rounds that daemon/rounds.go describes.
type round struct {
	number  int
	waiting int    // the hosts on which a rank waits for the next one
	hosts   int    // those that have ranks
	gone    int    // the hosts whose ranks have all exited
	absent  string // names a rank that has exited, if any has
}

// noteRoundEnded begins the next round once the present one has ended on every host, if a rank waits for it.
func (h *head) noteRoundEnded(ended daemon.RoundEnded) {
	r := &h.round
	r.absent = cmp.Or(r.absent, ended.Absent)
	if ended.Waiting {
		r.waiting++
	} else {
		r.gone++
	}
	if r.waiting == 0 || r.waiting+r.gone < r.hosts {
		return
	}
	r.number, r.waiting = r.number+1, 0
	h.joined, h.needsAll = nil, false
	if r.absent != "" {
		h.absent = &daemon.Failure{Status: 1, Reason: r.absent, Absent: true}
	}
	fresh := pmi.NewJob(0, false)
	h.losses.job = fresh.ID
	h.tell(daemon.Everyone, daemon.NextRound{Number: r.number, ID: fresh.ID, Secret: fresh.Secret})
}
