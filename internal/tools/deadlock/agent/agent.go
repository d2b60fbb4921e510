// Package agent is a rank's side of the deadlock detector: it answers requests for a snapshot.
// Package deadlock explains the method. This one is a tool above core, and costs a message nothing.
package agent

import (
	"encoding/json"
	"sync"
	"sync/atomic"
	"time"

	"github.com/covey-mpi/covey/internal/base/callsite"
	"github.com/covey-mpi/covey/internal/base/goruntime"
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/tools/deadlock"
	"github.com/covey-mpi/covey/internal/tools/deadlock/threads"
)

// Component is always on, since covey status needs it even where nothing looks for deadlocks.
var Component = &core.ToolComponent{Params: []*param.Param{deadlock.Action}, Open: open}

// Agent answers for one rank.
type Agent struct {
	rank     *core.Instance
	cCallers func() int // counts the threads of a C program that are in a call; nil in a Go program

	mu     sync.Mutex // held while it answers, and taken before the rank's lock; it guards closed
	closed bool
	// nextLook is when the goroutines of a rank that is outside MPI may be looked at again. The mutex guards it too.
	nextLook time.Time

	// comms has the last communicator to have each context, by its index. The rank's lock guards it.
	comms []*core.Comm

	closing     atomic.Int32                  // calls in CloseCollectively
	deadlines   atomic.Int32                  // calls that a context's deadline will end
	spinSite    atomic.Pointer[callsite.Site] // of a test or a probe that has found nothing
	deferred    atomic.Bool                   // the last full snapshot found a deferred call
	interrupted atomic.Bool
}

func open(rank *core.Instance, config *core.Config) (*core.Tool, error) {
	a := &Agent{rank: rank, cCallers: config.Callers}
	return &core.Tool{State: a, Started: a.listen, Close: a.close, CommCreatedLocked: a.addCommLocked}, nil
}

// Of returns the agent of a rank that was started with Component.
func Of(rank *core.Instance) *Agent { return core.ToolState[*Agent](rank) }

func (a *Agent) listen() {
	if mpirun, ok := a.rank.Launcher().(pmi.Mpirun); ok {
		mpirun.OnSnapshot(a.reply)
	}
}

// close returns once no request is using the engine.
func (a *Agent) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
}

// reply answers mpirun.
func (a *Agent) reply(text string) string {
	var request deadlock.Request
	_ = json.Unmarshal([]byte(text), &request) // mpirun ignores the reply to a round that it did not ask for
	state := a.answer(request, a.inspectProcess)
	if state.Phase == deadlock.Running && a.cCallers == nil {
		a.inspectOutside(&state, request.Full)
	}
	state.Round = request.Round
	reply, _ := json.Marshal(state) // it is numbers and strings
	return string(reply)
}

// Answer is for a rank that shares its process with others, as in a test, so it looks at no other goroutines.
func (a *Agent) Answer(request deadlock.Request) deadlock.State {
	return a.answer(request, func(state *deadlock.State, _ []int) {
		if a.deadlines.Load() > 0 {
			state.MayWake = "waits with a deadline"
		}
	})
}

// answer returns the rank's state. If a full snapshot finds it blocked, inspect adds what else might
// wake it. That gets the ids of the program's threads that wait, and runs without the rank's lock.
func (a *Agent) answer(request deadlock.Request, inspect func(state *deadlock.State, waiting []int)) deadlock.State {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		return deadlock.State{Phase: deadlock.Finalized}
	}
	if request.Interrupt {
		a.interrupt()
	}
	state, waiting := a.inspectRank(request)
	if request.Spin {
		a.addPolls(&state, request)
	}
	if request.Full && state.Phase == deadlock.Blocked {
		inspect(&state, waiting)
	}
	return state
}

// inspectRank returns the rank's state as far as MPI knows it, and the program's threads that wait.
func (a *Agent) inspectRank(request deadlock.Request) (state deadlock.State, waiting []int) {
	e := a.rank.Engine()
	e.Lock()
	defer e.Unlock()
	state = deadlock.State{Phase: deadlock.Running, Activity: e.Activity()}
	if e.Waiting() {
		state.Phase = deadlock.Blocked
	}
	if !request.Full {
		return state, nil
	}
	sites := map[*progress.Waiter]callsite.Site{}
	asleep := e.DescribeWaiters(request.Timeout/2, func(w *progress.Waiter) { // on the waiter's own thread
		sites[w] = a.rank.Caller()
		if sites[w].Call != "" {
			waiting = append(waiting, threads.Own())
		}
		if sites[w].InC {
			e.Unlock()
			site := a.rank.CallerInFull()
			e.Lock()
			sites[w] = site
		}
		if a.cCallers == nil && (a.closing.Load() > 0 || goruntime.Deferred(callsite.Library)) {
			state.Deferred = true
		}
	})
	a.deferred.Store(state.Deferred)

	queues := a.rank.DumpQueuesLocked()
	state.Sent, state.Received, state.Opaque, state.Throttling = queues.Sent, queues.Received, queues.Opaque, queues.Throttling
	state.External = a.rank.OutsideLocked()
	dump := dumper{Agent: a, state: &state, sites: sites}
	dump.addQueues(&queues)
	fenceShown := dump.addFence()

	// A waiter with no call site is a goroutine of the library's. Each may account for one Occupy.
	working := a.rank.Occupied() > len(sites)-len(waiting)
	if state.Phase == deadlock.Blocked && (!asleep || queues.Busy || working || !fenceShown) {
		state.Phase = deadlock.Busy
	}
	return state, waiting
}

// inspectOutside finds a Go rank that has no caller in MPI and can never move. A look at its goroutines stops them,
// so a light snapshot only says whether one is worth taking. After a look in vain it says no for a thousand times
// as long as that took, up to a minute.
func (a *Agent) inspectOutside(state *deadlock.State, full bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !full {
		if time.Now().After(a.nextLook) && threads.Idle() {
			state.Phase = deadlock.Blocked
		}
		return
	}
	start := time.Now()
	state.Goroutines = threads.Parked()
	a.nextLook = time.Now().Add(min(1000*time.Since(start), time.Minute))
	if state.Goroutines == nil || a.rank.Occupied() > 0 || threads.Debugged() {
		return
	}
	if others, _ := threads.Goroutines(0); !others.Active && !others.Timed && !others.Foreign {
		state.Phase, state.OutsideMPI, a.nextLook = deadlock.Blocked, true, time.Time{}
	}
}

// inspectProcess looks for whatever might wake a blocked rank, other than a message from its job.
func (a *Agent) inspectProcess(state *deadlock.State, waiting []int) {
	if a.cCallers == nil {
		inspectGoroutines(state, len(waiting))
	} else {
		inspectThreads(state, waiting, a.cCallers())
	}
	if threads.Debugged() {
		state.MayWake = "is under a debugger"
	}
}

func inspectGoroutines(state *deadlock.State, waiting int) {
	var others threads.Others
	others, state.Goroutines = threads.Goroutines(waiting)
	switch {
	case waiting == 0 && !others.Selecting: // the program has asked for a request's channel, and is doing something else
		state.Phase, state.Waits = deadlock.Running, nil
	case others.Active:
		state.MayWake = "has another goroutine that may call MPI"
	case others.Foreign:
		state.MayWake = deadlock.OtherThread
	case others.Timed:
		state.MayWake = "may have a timer pending"
	}
}
