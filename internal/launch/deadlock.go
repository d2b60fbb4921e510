package launch

import (
	"fmt"

	"github.com/covey-mpi/covey/internal/launch/daemon"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/tools/check/finding"
	"github.com/covey-mpi/covey/internal/tools/deadlock"
)

// startDetector connects the deadlock detector to a job that has been launched.
func (h *head) startDetector(job pmi.Job) {
	failure := func(report string) daemon.Failure { return daemon.Failure{Status: deadlock.ExitStatus, Reason: report} }
	h.detector.Store(deadlock.Start(deadlock.Launcher{
		Program: h.apps[0].argv[0], Size: job.Size, Params: h.mca, Checked: h.mca.Bool(finding.Enabled),
		Send: func(r deadlock.Request) {
			if r.Rank == deadlock.AllRanks {
				h.tell(daemon.Everyone, r)
			} else {
				h.tell(job.HostOf(r.Rank), r)
			}
		},
		Warn:         h.warn,
		End:          func(report string) { h.root.Do(func() { h.fail(failure(report)) }) },
		Interrupting: func(report string) { h.root.Do(func() { h.deadlock = new(failure(report)) }) },
		OnlyExits:    func() { h.root.Do(h.failIfLate) },
	}))
}

// failIfLate ends a job whose ranks wait in a session for one that has finalized and then failed.
func (h *head) failIfLate() {
	if h.late != nil {
		h.fail(*h.late)
	}
}

// warn says nothing in a job that is ending, where ranks are expected to wait for those that have gone.
func (h *head) warn(text string) {
	ending := make(chan bool)
	h.root.Do(func() { ending <- h.failure != nil })
	if !<-ending {
		fmt.Fprintln(stderr, "mpirun: warning:", text)
	}
}

// timeUp returns the reason for ending the job at its time limit.
func (h *head) timeUp() string {
	reason := fmt.Sprintf("ended the job at its time limit of %d s", h.timeout)
	if detector := h.detector.Load(); detector != nil {
		reason += "\n" + detector.Report()
	}
	return reason
}
