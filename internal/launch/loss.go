package launch

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/covey-mpi/covey/internal/launch/daemon"
	"github.com/covey-mpi/covey/internal/launch/mapping"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/rte/ports"
)

// losses is mpirun's state for a job that goes on when it loses ranks and hosts.
type losses struct {
	tolerated  bool
	job        uint32           // the present round's
	ranks      map[int]bool     // those that have been reported
	first      *daemon.Failure  // the first of them
	unreported []daemon.Failure // ranks that exited with status 0 while none had started MPI
	tellParent func(ports.Loss) // nil unless the job was spawned
}

// setFaultTolerance takes the value of --with-ft.
func (o *options) setFaultTolerance(v string) error {
	switch {
	case mapping.Keyword(v, "ulfm mpi yes on true 1") != "":
		return o.setParam(pmi.FaultTolerance.Name, "1")
	case mapping.Keyword(v, "no off false 0") != "":
		return o.setParam(pmi.FaultTolerance.Name, "0")
	}
	return errors.New("it must be ulfm or no")
}

// reportLoss tells the user of a rank or a host that the job goes on without.
func (h *head) reportLoss(f daemon.Failure) {
	l := &h.losses
	if f.Absent && h.joined == nil { // the program may be one that does not use MPI
		l.unreported = append(l.unreported, f)
		return
	}
	if h.failure != nil {
		return
	}
	if l.ranks == nil {
		l.ranks = map[int]bool{}
	}
	for _, rank := range f.Lost {
		l.ranks[rank] = true
	}
	l.first = cmp.Or(l.first, &f)
	if h.quiet {
		return
	}
	where, sequel := "", "the job goes on"
	if h.spawned {
		where = "in spawned job " + h.style.Job + ": "
	}
	if len(l.ranks) == len(h.hostOf) {
		sequel = "the job has no rank left"
	}
	fmt.Fprintf(stderr, "mpirun: %s%s; %s\n", where, f.Reason, sequel)
}

// reportAbsent follows a rank's start of MPI.
func (h *head) reportAbsent() {
	for _, f := range h.losses.unreported {
		h.reportLoss(f)
	}
	h.losses.unreported = nil
}

// lossStatus returns what the losses make of the status of a job that has not failed otherwise. A
// spawned job may be a replacement, or have some, so only the first job can fail by losing every rank.
func (h *head) lossStatus() int {
	l := &h.losses
	switch {
	case l.first == nil:
		return 0
	case h.lossFails, h.spawned && h.joined == nil, !h.spawned && len(l.ranks) == len(h.hostOf) && !h.spawner.survived:
		return l.first.Status
	}
	return 0
}

// noteHostLost ends the job, or goes on without the ranks of a host.
func (h *head) noteHostLost(lost daemon.HostLost) {
	f := daemon.Failure{Status: 1, Reason: lost.Reason}
	loss := ports.Loss{Host: h.setup.Hosts[lost.Host].Name}
	for rank, host := range h.hostOf {
		if host == lost.Host {
			f.Lost = append(f.Lost, rank)
			loss.Procs = append(loss.Procs, pmi.Proc{Job: h.losses.job, Rank: uint32(rank)})
		}
	}
	if h.losses.tolerated {
		h.spreadLoss(loss, nil)
	}
	if !h.losses.tolerated || h.hostOf == nil { // before the launch, the list of hosts is at fault
		h.fail(f)
		return
	}
	if f.Lost != nil {
		f.Reason += fmt.Sprintf("; it had the ranks %v", f.Lost)
		h.noteRoundEnded(daemon.RoundEnded{})
	}
	h.reportLoss(f)
}

// spreadLoss tells this job's ranks of a loss, and the launchers of the jobs above and below it but the one
// that it came from. From is nil for the job's own, and parentLauncher stands for the one above.
func (h *head) spreadLoss(loss ports.Loss, from *ports.Launcher) {
	if loss.Procs != nil {
		h.tell(daemon.Everyone, daemon.Lost{Procs: loss.Procs})
	}
	if loss.Host != "" {
		h.spawner.universe.lose(loss.Host)
	}
	for launcher := range h.spawner.launchers {
		if launcher != from {
			go launcher.Tell(loss) // it may be stopped
		}
	}
	if h.losses.tellParent != nil && from != parentLauncher {
		h.losses.tellParent(loss)
	}
}

var parentLauncher = new(ports.Launcher)
