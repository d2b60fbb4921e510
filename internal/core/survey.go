package core

import (
	"cmp"
	"encoding/json"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/callsite"
	"github.com/covey-mpi/covey/internal/base/goruntime"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/tools/deadlock"
	"github.com/covey-mpi/covey/internal/tools/deadlock/threads"
)

// surveyor is what a rank keeps for mpirun's surveys.
type surveyor struct {
	answering sync.Mutex
	closed    bool       // needs that lock
	callers   func() int // nil in a Go program
	started   atomic.Bool
	occupied  atomic.Int32

	// These need the engine's lock.
	comms  []*Comm          // the last to have each context
	fence  *request.Request // the one that a caller waits in
	fences int
}

// Occupy says that a goroutine has work to do for the program, until done is called. Unless it
// waits for a message meanwhile, the rank is not blocked. It needs no lock.
func (in *Instance) Occupy() (done func()) {
	in.surveyor.occupied.Add(1)
	return func() { in.surveyor.occupied.Add(-1) }
}

func (in *Instance) acceptSurveys(callers func() int) {
	launcher, ok := in.pmi.(pmi.Mpirun)
	if !ok {
		return
	}
	in.surveyor.callers = callers
	launcher.OnSurvey(func(text string) string {
		in.surveyor.answering.Lock()
		defer in.surveyor.answering.Unlock()
		var question deadlock.Question
		_ = json.Unmarshal([]byte(text), &question) // mpirun ignores the answer to a round that it did not ask
		state := deadlock.State{Phase: deadlock.Starting}
		switch {
		case in.surveyor.closed:
			state.Phase = deadlock.Finalized
		case question.Interrupt:
			in.Interrupt()
		case in.surveyor.started.Load():
			state = in.survey(question)
		}
		state.Round = question.Round
		answer, _ := json.Marshal(state) // it is numbers and strings
		return string(answer)
	})
}

// stopSurveys returns once none is using the engine.
func (in *Instance) stopSurveys() {
	in.surveyor.answering.Lock()
	defer in.surveyor.answering.Unlock()
	in.surveyor.closed = true
}

// sleeper is a thread that waits.
type sleeper struct {
	site   callsite.Site
	thread int
}

func (in *Instance) survey(question deadlock.Question) deadlock.State {
	state, waiting := in.look(question)
	if question.Thorough && state.Phase == deadlock.Blocked {
		in.doubt(&state, waiting)
	}
	return state
}

// Survey answers for a rank that shares its process with others, so it looks at no other goroutines.
func (in *Instance) Survey(question deadlock.Question) deadlock.State {
	in.surveyor.answering.Lock()
	defer in.surveyor.answering.Unlock()
	if in.surveyor.closed {
		return deadlock.State{Phase: deadlock.Finalized}
	}
	state, _ := in.look(question)
	if in.deferral.deadlines.Load() > 0 {
		state.Doubt = "waits with a deadline"
	}
	return state
}

// look returns the rank's state as far as MPI knows it, and the program's threads that wait.
func (in *Instance) look(question deadlock.Question) (state deadlock.State, waiting []int) {
	e := in.engine
	e.Lock()
	defer e.Unlock()
	state = deadlock.State{Phase: deadlock.Running, Activity: e.Activity()}
	if e.Waiting() {
		state.Phase = deadlock.Blocked
	}
	if !question.Thorough {
		return state, nil
	}
	sleepers := map[*progress.Waiter]sleeper{}
	asleep := e.DescribeWaiters(question.Patience/2, func(w *progress.Waiter) {
		sleepers[w] = sleeper{in.Caller(), unix.Gettid()}
		state.Deferred = state.Deferred || in.surveyor.callers == nil && (in.deferral.closing.Load() > 0 || goruntime.Deferred(callsite.Library))
	})
	in.deferral.waiting.Store(state.Deferred)
	inventory := in.pml.DumpQueues()
	for _, s := range sleepers {
		if s.site.Call != "" {
			waiting = append(waiting, s.thread)
		}
	}
	if state.Phase == deadlock.Blocked && (!asleep || inventory.Busy || int(in.surveyor.occupied.Load()) > len(sleepers)-len(waiting)) {
		state.Phase = deadlock.Moving
	}
	state.Sent, state.Received, state.Opaque, state.Fences = inventory.Sent, inventory.Received, inventory.Opaque, in.surveyor.fences
	state.Throttling = inventory.Throttling
	state.Connected = in.Outside()
	in.portray(&state, sleepers, &inventory)
	return state, waiting
}

// doubt looks for whatever might wake a blocked rank, other than a message from its job.
func (in *Instance) doubt(state *deadlock.State, waiting []int) {
	if in.surveyor.callers == nil {
		doubtGoroutines(state, len(waiting))
	} else {
		doubtThreads(state, waiting, in.surveyor.callers())
	}
	if threads.Debugged() {
		state.Doubt = "is under a debugger"
	}
}

func doubtGoroutines(state *deadlock.State, waiting int) {
	switch outlook := threads.Goroutines(waiting); {
	case waiting == 0 && !outlook.Selecting: // it has asked for a channel, and is doing something else
		state.Phase, state.Waits = deadlock.Running, nil
	case outlook.Active:
		state.Doubt = "has another goroutine that may call MPI"
	case outlook.Timed:
		state.Doubt = "may have a timer pending"
	}
}

// doubtThreads ignores the thread level: a thread that never calls MPI can still be a watchdog.
func doubtThreads(state *deadlock.State, waiting []int, inCalls int) {
	inert, stirring := threads.Foreign(waiting)
	state.Stirring = stirring
	switch signal := threads.AwaitedSignal(); {
	case len(waiting) == 0:
		state.Phase = deadlock.Running
	case threads.Alarmed():
		state.Doubt = "has a timer that will run a signal handler"
	case !inert || inCalls != len(waiting):
		state.Doubt = deadlock.OtherThread
	case signal != 0:
		state.Doubt = "has a handler for " + cmp.Or(unix.SignalName(signal), signal.String())
	case threads.HasChild():
		state.Doubt = "has a child process"
	}
}
