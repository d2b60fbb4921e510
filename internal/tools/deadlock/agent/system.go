//go:build linux && !portable

package agent

import (
	"cmp"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/tools/deadlock"
	"github.com/covey-mpi/covey/internal/tools/deadlock/threads"
)

// inspectThreads ignores the thread level: a thread that never calls MPI can still be a watchdog.
func inspectThreads(state *deadlock.State, waiting []int, inCalls int) {
	parked, switches := threads.OthersParked(waiting)
	state.ThreadSwitches = switches
	switch signal := threads.AwaitedSignal(); {
	case len(waiting) == 0:
		state.Phase = deadlock.Running
	case threads.Alarmed():
		state.MayWake = "has a timer that will run a signal handler"
	case !parked || inCalls != len(waiting):
		state.MayWake = deadlock.OtherThread
	case signal != 0:
		state.MayWake = "has a handler for " + cmp.Or(unix.SignalName(signal), signal.String())
	case threads.HasChild():
		state.MayWake = "has a child process"
	}
}
