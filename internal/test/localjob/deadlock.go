package localjob

import (
	"errors"
	"reflect"
	"time"

	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/tools/deadlock"
	"github.com/covey-mpi/covey/internal/tools/deadlock/agent"
	"github.com/covey-mpi/covey/internal/tools/deadlock/threads"
)

// A job must stand still for stillSnapshots in a row, since a timer that would move it cannot be
// told from those of package testing.
const (
	snapshotPause  = 500 * time.Millisecond
	stillSnapshots = 4
)

// watch ends a job that is deadlocked while a rank waits in a deferred call, which may hide its error.
func (j *job) watch(finished <-chan struct{}) {
	var before deadlock.Snapshot
	for still := 0; ; {
		select {
		case <-finished:
			return
		case <-time.After(snapshotPause):
		}
		j.mu.Lock()
		ranks := j.started()
		j.mu.Unlock()
		if len(ranks) < len(j.instances) {
			continue
		}
		after := ask(ranks, deadlock.Request{Full: still > 0, Timeout: 10 * time.Second})
		if before == nil || !stuck(before, after, still) {
			before, still = after, 0
			continue
		}
		before = after
		still++
		if still < stillSnapshots || !after.AnyDeferred() || threads.AnyGoroutineActive(reflect.TypeFor[job]().PkgPath()) {
			continue
		}
		if deadlock.MovedRank(after, ask(ranks, deadlock.Request{})) < 0 {
			j.interrupt(ranks, after, finished)
			return
		}
	}
}

func ask(ranks []*core.Instance, request deadlock.Request) (snapshot deadlock.Snapshot) {
	for _, rank := range ranks {
		snapshot = append(snapshot, agent.Of(rank).Answer(request))
	}
	return snapshot
}

// stuck compares two snapshots. They are full once the job has stood still for a while.
func stuck(before, after deadlock.Snapshot, still int) bool {
	if still < 2 {
		return deadlock.MovedRank(before, after) < 0
	}
	return deadlock.Analyze(before, after).Deadlocked()
}

func (j *job) interrupt(ranks []*core.Instance, snapshot deadlock.Snapshot, finished <-chan struct{}) {
	ask(ranks, deadlock.Request{Interrupt: true})
	select {
	case <-finished:
	case <-time.After(deadlock.InterruptGrace):
	}
	j.fail(errors.New(deadlock.Headline + snapshot.Report(nil)))
}
