package deadlock

import (
	"sync"
	"time"

	"github.com/covey-mpi/covey/internal/base/param"
)

// Action is the parameter that says what mpirun does about a deadlock.
var Action = &param.Param{
	Name: "mpi_deadlock", Type: param.Enum, Choices: []string{actionOff: "off", actionAbort: "abort", actionWarn: "warn"}, Default: "abort", Level: param.UserBasic,
	Help: "What mpirun does when no rank can ever move: end the job with a report, only warn, or not look at all.",
}

const (
	actionOff = iota
	actionAbort
	actionWarn
)

// ExitStatus is that of a job that was ended for a deadlock. It is EDEADLK.
const ExitStatus = 35

// InterruptGrace is how long interrupted ranks have to report their own errors.
const InterruptGrace = 3 * time.Second

const (
	samplePeriod  = time.Second            // between two requests to the sampled rank
	snapshotPause = 200 * time.Millisecond // between the two snapshots of a pair
	stalledPause  = 5 * time.Second        // between pairs, in a job that stays stalled
	// A rank that takes longer than these to reply is taken to be stopped.
	detectTimeout = 30 * time.Second
	reportTimeout = 3 * time.Second // for a user who waits
)

// Launcher is what a Monitor needs of mpirun. It calls these from any goroutine.
type Launcher struct {
	Program string // the name of the job's first
	Size    int
	Params  *param.Registry
	Checked bool // the job runs under --check

	// Send carries a request to the daemons of the ranks that it is for. It never waits.
	Send func(Request)
	// Warn prints a warning, unless the job is ending.
	Warn func(text string)
	// End ends the job.
	End func(report string)
	// Interrupting says that ranks are about to be interrupted. If one then just exits, the job
	// ends with this report.
	Interrupting func(report string)
	// OnlyExits says that the job stays stalled, and that only ranks that have exited might move it.
	OnlyExits func()
}

// Monitor is mpirun's side of the detector. Its methods run on any goroutine.
type Monitor struct {
	launcher Launcher

	mu     sync.Mutex // guards the rest
	rounds int
	open   map[int]chan Reply // the requests that wait for replies, by round
}

// Start watches a job that has been launched, and answers covey status, until the process exits.
func Start(launcher Launcher) *Monitor {
	m := &Monitor{launcher: launcher, open: map[int]chan Reply{}}
	go m.serveStatus()
	if launcher.Params.Int(Action) != actionOff {
		go m.detect()
		go m.watchSpinning()
	}
	return m
}

// Receive takes a reply. It never waits.
func (m *Monitor) Receive(r Reply) {
	m.mu.Lock()
	defer m.mu.Unlock()
	select {
	case m.open[r.State.Round] <- r:
	default: // it is late
	}
}

// Report describes the job as it is now.
func (m *Monitor) Report() string { return m.snapshot(AllRanks, true, reportTimeout).Report(nil) }

// snapshot asks all ranks, or just one. Those that do not reply in time are Silent.
func (m *Monitor) snapshot(rank int, full bool, timeout time.Duration) Snapshot {
	return m.ask(Request{Rank: rank, Timeout: timeout, Full: full})
}

// ask is snapshot for any request, to which it gives a Round.
func (m *Monitor) ask(request Request) Snapshot {
	lowest, count := request.Rank, 1
	if request.Rank == AllRanks {
		lowest, count = 0, m.launcher.Size
	}
	replies := make(chan Reply, count)
	m.mu.Lock()
	m.rounds++
	round := m.rounds
	m.open[round] = replies
	m.mu.Unlock()
	defer func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.open, round)
	}()

	request.Round = round
	m.launcher.Send(request)
	job, late := make(Snapshot, count), time.After(request.Timeout)
	for range count {
		select {
		case r := <-replies:
			job[r.Rank-lowest] = r.State
		case <-late:
			return job
		}
	}
	return job
}

func (m *Monitor) snapshotTwice(full bool) (before, after Snapshot) {
	before = m.snapshot(AllRanks, full, detectTimeout)
	time.Sleep(snapshotPause)
	return before, m.snapshot(AllRanks, full, detectTimeout)
}

// awaitStandstill is steps 1 and 2 of the package's comment: it returns once no rank seems to move.
// It samples rank 0 first, whose latest state is in last.
func (m *Monitor) awaitStandstill(last Snapshot) {
	for sampled := 0; ; {
		time.Sleep(samplePeriod)
		earlier := last
		last = m.snapshot(sampled, false, detectTimeout)
		if MovedRank(earlier, last) >= 0 {
			continue
		}
		before, after := m.snapshotTwice(false)
		sampled = MovedRank(before, after)
		if sampled < 0 {
			return
		}
		last = Snapshot{after[sampled]}
	}
}

// detect ends a job that cannot move, and warns once of one that might not.
func (m *Monitor) detect() {
	var stalled Snapshot // the previous one, if the job was stalled then
	rank0, warned := Snapshot{{}}, false
	for {
		m.awaitStandstill(rank0)
		before, after := m.snapshotTwice(true)
		verdict := Analyze(before, after)
		if verdict.Deadlocked() {
			m.deadlocked(after)
			return
		}
		lasting := stalled != nil && MovedRank(stalled, after) < 0
		if lasting && verdict.OnlyExits {
			m.launcher.OnlyExits()
		}
		if lasting && verdict.Stalled && !warned {
			m.launcher.Warn("this may be a deadlock: every rank is blocked in MPI\n" + m.explain(after, verdict.Reasons))
			warned = true
		}
		rank0, stalled = after[:1], nil
		if verdict.Stalled {
			stalled = after
		}
		if lasting || warned {
			time.Sleep(stalledPause)
		} else if verdict.Stalled {
			time.Sleep(samplePeriod) // a thread that works for three seconds is no cause for a warning
		}
	}
}

func (m *Monitor) deadlocked(job Snapshot) {
	report := job.Headline() + m.explain(job, nil)
	if m.launcher.Params.Int(Action) == actionWarn {
		m.launcher.Warn(report)
		return
	}
	if job.AnyDeferred() { // such a rank may have an error of its own, which is then the job's first
		m.launcher.Interrupting(report)
		m.launcher.Send(Request{Rank: AllRanks, Interrupt: true})
		time.Sleep(InterruptGrace)
	}
	m.launcher.End(report)
}

func (m *Monitor) explain(job Snapshot, reasons []string) string {
	report := job.Report(reasons)
	if m.launcher.Checked && job.mayRelyOnBuffering() {
		report += "\n  --check has sends and collectives wait for their peers, as MPI allows: if the program runs without it, it relies on buffering."
	}
	return report
}
