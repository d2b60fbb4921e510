package threads

import (
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/callsite"
	"github.com/covey-mpi/covey/internal/base/goruntime"
	"github.com/covey-mpi/covey/internal/base/progress"
)

// Others is what a Go program's goroutines can do, other than those that wait in MPI.
type Others struct {
	Active    bool // one runs, or waits for something other than a goroutine
	Timed     bool // a timer is pending, or may be
	Selecting bool // one waits on a channel
}

// Goroutines looks at all goroutines at one instant, for which it stops them. Waiting is how many
// of the program's are known to wait in MPI.
func Goroutines(waiting int) Others {
	look := func() Others {
		others, inMPI := classify(goruntime.Goroutines(), callsite.Internal)
		others.Active = others.Active || inMPI != waiting
		return others
	}
	if others := look(); others.Active {
		return others
	}
	// No stack shows a timer of time.AfterFunc or of a context. There is none if the runtime's poller
	// sleeps with no time limit from before the second look until after it.
	before, unlimited := findPoller()
	others := look()
	if unlimited {
		after := inspect(before.id)
		_, unlimited = goruntime.PollerWait(after.call)
		unlimited = unlimited && after.switches == before.switches
	}
	others.Timed = !unlimited
	return others
}

// AnyGoroutineActive is Others.Active for a process whose goroutines are the ranks of any number of
// jobs. The package with the import path runner starts them, so it counts as part of the program.
func AnyGoroutineActive(runner string) bool {
	others, _ := classify(goruntime.Goroutines(), func(function string) bool {
		return callsite.Internal(function) && !strings.HasPrefix(function, runner+".")
	})
	return others.Active
}

// findPoller looks for the thread on which Go's runtime waits for timers and the network.
func findPoller() (poller thread, unlimited bool) {
	for range 40 {
		// The runtime starts the wait once it has seen that this goroutine is in a system call.
		nap := unix.NsecToTimespec(int64(25 * time.Millisecond))
		_ = unix.Nanosleep(&nap, nil) // an early return only means an early look
		for _, t := range all() {
			if polling, unlimited := goruntime.PollerWait(t.call); polling {
				return t, unlimited
			}
		}
	}
	return thread{}, false
}

// classify describes the program's goroutines, other than the caller, and counts those that wait in MPI.
func classify(all []goruntime.Goroutine, internal func(function string) bool) (others Others, inMPI int) {
	if all == nil {
		return Others{Active: true}, 0
	}
	wait := goruntime.FuncName((*progress.Engine).Wait)
	for _, g := range all[1:] {
		switch {
		case internal(g.Origin()): // one of the library's, which calls Occupy if it has work
		case slices.Contains(g.Functions, wait):
			inMPI++
		case slices.ContainsFunc(g.Functions, internal): // it is in a call, and the library may wake it
			others.Active = true
		case g.State == goruntime.OnChannel:
			others.Selecting = true
		case g.State == goruntime.Active:
			others.Active = true
		}
	}
	return others, inMPI
}
