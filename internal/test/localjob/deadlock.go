package localjob

import (
	"fmt"
	"reflect"
	"time"

	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/tools/deadlock"
	"github.com/covey-mpi/covey/internal/tools/deadlock/threads"
)

// A job must stand still for stillSurveys in a row, since a timer that would move it cannot be
// told from those of package testing.
const (
	surveyPause  = 500 * time.Millisecond
	stillSurveys = 4
)

// watch ends a job that is deadlocked while a rank waits in a deferred call, which may hide its error.
func (j *job) watch(finished <-chan struct{}) {
	var before []deadlock.State
	for still := 0; ; {
		select {
		case <-finished:
			return
		case <-time.After(surveyPause):
		}
		j.mu.Lock()
		ranks := j.started()
		j.mu.Unlock()
		if len(ranks) < len(j.instances) {
			continue
		}
		after := ask(ranks, still > 0)
		if before == nil || !stuck(before, after, still) {
			before, still = after, 0
			continue
		}
		before = after
		still++
		if still >= stillSurveys && deadlock.AnyDeferred(after) && !threads.AnyGoroutineActive(reflect.TypeFor[job]().PkgPath()) && deadlock.Mover(after, ask(ranks, false)) < 0 {
			j.interrupt(ranks, after, finished)
			return
		}
	}
}

func ask(ranks []*core.Instance, thorough bool) (states []deadlock.State) {
	for _, rank := range ranks {
		states = append(states, rank.Survey(deadlock.Question{Patience: 10 * time.Second, Thorough: thorough}))
	}
	return states
}

// stuck compares two surveys. They are thorough once the job has stood still for a while.
func stuck(before, after []deadlock.State, still int) bool {
	if still < 2 {
		return deadlock.Mover(before, after) < 0
	}
	verdict := deadlock.Judge(before, after)
	return verdict.Stuck && verdict.Doubts == nil
}

func (j *job) interrupt(ranks []*core.Instance, states []deadlock.State, finished <-chan struct{}) {
	for _, rank := range ranks {
		rank.Interrupt()
	}
	select {
	case <-finished:
	case <-time.After(deadlock.InterruptPatience):
	}
	j.fail(fmt.Errorf("deadlock: every rank is blocked in MPI, and no message is on its way\n%s", deadlock.Picture(states, nil)))
}
