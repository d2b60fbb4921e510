package localjob

import (
	"errors"
	"flag"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/tools/deadlock"
	"github.com/covey-mpi/covey/internal/tools/deadlock/agent"
	"github.com/covey-mpi/covey/internal/tools/deadlock/threads"
)

// A job must stand still for stillSnapshots in a row before its goroutines are looked at.
const (
	snapshotPause  = 500 * time.Millisecond
	stillSnapshots = 4
	blindSnapshots = 20 // after which no timer is waited for, where they cannot be seen
)

// ErrDeadlock is the first word of the report of a deadlock.
var ErrDeadlock = errors.New("deadlock")

// looking lets one job's watcher work at a time, so that none takes another for a goroutine that could wake a rank.
var looking sync.Mutex

// watch returns when the job has finished, or when it has failed and what is left of its ranks can never move.
func (j *job) watch(finished <-chan struct{}) {
	var before deadlock.Snapshot
	pause := time.After // most jobs end within the first, and should leave no thread asleep
	for still := 0; ; pause = threads.After {
		select {
		case <-finished:
			return
		case <-pause(snapshotPause):
		}
		j.mu.Lock()
		ranks := j.started()
		j.mu.Unlock()
		if len(ranks) < len(j.instances) {
			continue
		}
		after := ask(ranks, deadlock.Request{})
		if before != nil && deadlock.MovedRank(before, after) < 0 {
			still++
		} else {
			still = 0
		}
		before = after
		if still < stillSnapshots {
			continue
		}
		if full, report := confirm(ranks, after, still >= blindSnapshots); report != "" && j.end(ranks, full, report, finished) {
			return
		}
	}
}

// confirm returns a full snapshot and the report of a job that stands still, or "" if a goroutine or a
// timer might move it. Long says that it has stood still for blindSnapshots.
func confirm(ranks []*core.Instance, light deadlock.Snapshot, long bool) (job deadlock.Snapshot, report string) {
	looking.Lock()
	defer looking.Unlock()
	if light.AnyOutsideMPI() && !threads.Idle() { // a rank that computes is left alone
		return nil, ""
	}
	full := deadlock.Request{Full: true, Timeout: 10 * time.Second}
	before := ask(ranks, full)
	job = ask(ranks, full)
	if !deadlock.Analyze(before, job).Deadlocked() {
		return nil, ""
	}
	horizon := testHorizon()
	// A deferred call may hide an error, which is worth more than the wait for a distant timer.
	deferred := job.AnyDeferred() && !job.AnyOutsideMPI()
	if deferred {
		horizon = min(horizon, time.Minute)
	}
	if (long || deferred) && !threads.SeesTimers() {
		horizon = 0
	}
	others, parked := threads.OfManyJobs(runner, horizon)
	if others.Active || others.Timed || deadlock.MovedRank(light, ask(ranks, deadlock.Request{})) >= 0 {
		return nil, ""
	}
	report = job.Headline() + job.Report(nil)
	if parked != nil {
		report += "\n  Goroutines that wait outside MPI:\n    " + strings.Join(parked, "\n    ")
	}
	return job, report
}

var (
	runner       = reflect.TypeFor[job]().PkgPath()
	processStart = time.Now()
)

// testHorizon returns a time a little short of that until go test gives up, whose timer can move no rank.
func testHorizon() time.Duration {
	if f := flag.Lookup("test.timeout"); f != nil {
		if timeout, _ := time.ParseDuration(f.Value.String()); timeout > 0 {
			return timeout - time.Since(processStart) - time.Second
		}
	}
	return threads.Forever
}

// ask takes a rank with no caller in MPI to be blocked. Only confirm can tell whether it is.
func ask(ranks []*core.Instance, request deadlock.Request) (snapshot deadlock.Snapshot) {
	for _, rank := range ranks {
		state := agent.Of(rank).Answer(request)
		if state.Phase == deadlock.Running || state.Phase == deadlock.Finalized { // as a killed rank is
			state.Phase, state.OutsideMPI = deadlock.Blocked, true
		}
		snapshot = append(snapshot, state)
	}
	return snapshot
}

// end fails a deadlocked job. It reports whether the job had failed before, so that its ranks are beyond help.
func (j *job) end(ranks []*core.Instance, snapshot deadlock.Snapshot, report string, finished <-chan struct{}) bool {
	j.mu.Lock()
	failed := j.failure != nil
	j.mu.Unlock()
	if !failed && snapshot.AnyDeferred() {
		ask(ranks, deadlock.Request{Interrupt: true})
		select {
		case <-finished:
		case <-time.After(deadlock.InterruptGrace):
		}
	}
	j.fail(fmt.Errorf("%w%s", ErrDeadlock, strings.TrimPrefix(report, ErrDeadlock.Error())))
	return failed
}
