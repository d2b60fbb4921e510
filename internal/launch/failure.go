package launch

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"syscall"

	"github.com/covey-mpi/covey/internal/launch/daemon"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// noteJoin follows a rank's start of MPI.
func (h *head) noteJoin(j daemon.Joined) {
	h.joined = cmp.Or(h.joined, &j)
	h.needsAll = h.needsAll || !j.Session
	h.failOn(pmi.CheckDialects(h.joined.Rank, h.joined.Dialect, j.Rank, j.Dialect))
	h.reportAbsent()
	h.failIfAbsent()
}

// noteFailure takes a daemon's report of a failure, which may or may not end the job.
func (h *head) noteFailure(f daemon.Failure) {
	switch {
	case f.Lost != nil:
		h.reportLoss(f)
	case f.Absent:
		h.absent = cmp.Or(h.absent, &f)
		h.failIfAbsent()
	case !f.Late:
		h.fail(f)
	case h.failure == nil:
		h.late = cmp.Or(h.late, &f)
	}
}

// failIfAbsent ends a job in which one rank waits for all to start MPI, and another never will.
func (h *head) failIfAbsent() {
	if h.needsAll && h.absent != nil && !h.losses.tolerated {
		h.fail(*h.absent)
	}
}

// fail ends the job. Only the first failure counts: the others tend to follow from it.
func (h *head) fail(f daemon.Failure) {
	if h.deadlock != nil && f.Exit { // a rank has exited because it was interrupted
		f = *h.deadlock
	}
	if h.failure == nil {
		h.failure = &f
		h.spawner.stop()
		h.tell(daemon.Everyone, daemon.Stop{})
	}
}

func (h *head) failOn(err error) {
	if err != nil {
		h.fail(daemon.Failure{Status: 1, Reason: err.Error()})
	}
}

// outputFailure says nothing of a reader that has gone, like any program that is piped to head(1).
func outputFailure(err error) daemon.Failure {
	if errors.Is(err, syscall.EPIPE) {
		return daemon.Failure{Status: 128 + int(syscall.SIGPIPE)}
	}
	return daemon.Failure{Status: 1, Reason: err.Error()}
}

// outcome returns the status and the message of a job that has ended.
func (h *head) outcome() daemon.Failure {
	f := *cmp.Or(h.failure, h.late, &daemon.Failure{})
	if h.failure == nil && h.late == nil && !h.ownStatusOnly {
		f.Status = h.spawner.status
	}
	if h.failure == nil && h.late == nil {
		f.Status = cmp.Or(f.Status, h.lossStatus())
	}
	if h.late != nil && f.Reason != h.late.Reason && f.Reason != "" {
		f.Reason, f.Exit = h.late.Reason+"\nmpirun: "+f.Reason, f.Exit && h.late.Exit
	}
	return f
}

// printExitCodes prints each rank's wait status after its host, as Hydra does.
func (h *head) printExitCodes() {
	if !h.exitCodes || h.exits == nil {
		return
	}
	byHost := make([][]string, len(h.hosts))
	for rank, status := range h.exits {
		byHost[h.hostOf[rank]] = append(byHost[h.hostOf[rank]], strconv.Itoa(int(status)))
	}
	line := "[mpiexec@" + h.setup.Hosts[0].Name + "] Exit codes:"
	for host, statuses := range byHost {
		if statuses != nil {
			line += " [" + h.hosts[host].Name + "] " + strings.Join(statuses, ",")
		}
	}
	fmt.Fprintln(stdout, line)
}
