//go:build linux && !portable

package threads

import (
	"runtime/metrics"
	"time"

	"github.com/covey-mpi/covey/internal/base/goruntime"
	"github.com/covey-mpi/covey/internal/base/progress"
)

// timerDue calls look, which reports whether a goroutine is active. If none is, it calls it again, and reports
// whether one of Go's timers may be due within the horizon.
//
// No stack shows a timer of time.AfterFunc or of a context. There is none if the runtime's poller sleeps with a
// time limit beyond the horizon, from before the second look until after it.
func timerDue(horizon time.Duration, look func() (active bool)) bool {
	if look() || horizon <= 0 {
		return false
	}
	before, found := findPoller()
	look()
	if !found {
		return true
	}
	after := inspect(before.id)
	polling, limit := goruntime.PollerWait(after.call)
	return !polling || after.switches != before.switches || limit >= 0 && limit < horizon
}

// findPoller looks for the thread on which Go's runtime waits for timers and the network.
func findPoller() (poller thread, found bool) {
	for range 40 {
		progress.Nap(25 * time.Millisecond) // the runtime starts the wait once it has seen that this goroutine is in a system call
		for _, t := range all() {
			if polling, _ := goruntime.PollerWait(t.call); polling {
				return t, true
			}
		}
	}
	return thread{}, false
}

// hasForeignThread reports whether the process has a thread that Go has not started, which may call into Go.
func hasForeignThread() bool {
	own := []metrics.Sample{{Name: "/sched/threads/total:threads"}}
	threads := len(all())
	metrics.Read(own)
	return uint64(threads) > own[0].Value.Uint64()+progress.OwnCThreads.Load()
}

// SeesTimers reports whether the runtime's poller can be found. Under an emulator it cannot, and a timer may always be due.
func SeesTimers() bool {
	_, found := findPoller()
	return found
}
