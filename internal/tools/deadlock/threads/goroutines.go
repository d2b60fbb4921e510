package threads

import (
	"fmt"
	"maps"
	"math"
	"path"
	"runtime/metrics"
	"slices"
	"strings"
	"time"

	"github.com/covey-mpi/covey/internal/base/callsite"
	"github.com/covey-mpi/covey/internal/base/goruntime"
	"github.com/covey-mpi/covey/internal/base/lazy"
	"github.com/covey-mpi/covey/internal/base/progress"
)

// Others is what a Go program's goroutines can do, other than those that wait in MPI.
type Others struct {
	Active    bool // one runs, or waits for something other than a goroutine
	Timed     bool // a timer is pending, or may be
	Selecting bool // one waits on a channel
	Foreign   bool // a C library has a thread of its own
}

// Goroutines looks at all goroutines at one instant, for which it stops them. Waiting is how many
// of the program's are known to wait in MPI. It also describes those that wait outside MPI.
func Goroutines(waiting int) (others Others, parked []string) {
	timed := timerDue(Forever, func() bool {
		all := goruntime.Goroutines()
		var inMPI int
		others, inMPI = classify(all, callsite.Internal)
		others.Active, parked = others.Active || inMPI != waiting, describeParked(all, callsite.Internal)
		return others.Active
	})
	others.Timed, others.Foreign = timed, hasForeignThread()
	return others, parked
}

// Parked is the second result of Goroutines.
func Parked() []string { return describeParked(goruntime.Goroutines(), callsite.Internal) }

// Forever is longer than any timer.
const Forever = time.Duration(math.MaxInt64)

// OfManyJobs is Goroutines for a process whose goroutines are the ranks of any number of jobs. The package
// with the import path runner starts them, so it counts as part of the program. Timers beyond the horizon do not count.
func OfManyJobs(runner string, horizon time.Duration) (others Others, parked []string) {
	internal := func(function string) bool {
		return callsite.Internal(function) && !strings.HasPrefix(function, runner+".")
	}
	timed := timerDue(horizon, func() bool {
		all := goruntime.Goroutines()
		others, _ = classify(all, internal)
		// One that polls in a wait of another job may soon be done with it.
		others.Active = others.Active || slices.ContainsFunc(all[min(1, len(all)):], func(g goruntime.Goroutine) bool { return strings.HasPrefix(g.Status, "runn") })
		parked = describeParked(all, internal)
		return others.Active
	})
	others.Timed = timed
	return others, parked
}

// Idle is a cheap test of whether the caller may be the only goroutine that is not waiting.
func Idle() bool {
	samples := []metrics.Sample{{Name: "/sched/goroutines/running:goroutines"}, {Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64()+samples[1].Value.Uint64() <= 1
}

// describeParked has a line for each place where goroutines of the program's wait for one another, such as
// "chan receive at main.go:12". It leaves out those of package testing, and those in a call of the library.
func describeParked(all []goruntime.Goroutine, internal func(function string) bool) []string {
	counts := map[string]int{}
	for _, g := range all {
		i := slices.IndexFunc(g.Functions, func(name string) bool { return !runtimeFunction().MatchString(name) })
		if g.State != goruntime.Active && i >= 0 && i < len(g.Places) && !internal(g.Origin()) &&
			!callsite.Library(g.Functions[i]) && !strings.HasPrefix(g.Functions[i], "testing.") {
			counts[g.Status+" at "+path.Base(g.Places[i])]++
		}
	}
	lines := slices.Sorted(maps.Keys(counts))
	for i, line := range lines {
		if counts[line] > 1 {
			lines[i] = fmt.Sprintf("%s (%d goroutines)", line, counts[line])
		}
	}
	return lines[:min(len(lines), maxParked)]
}

var runtimeFunction = lazy.Regexp(`^(runtime|sync|iter|internal/\w+)\.`)

const maxParked = 16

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

// After is time.After with none of Go's timers, so that it does not pass for one of the program's.
func After(d time.Duration) <-chan time.Time {
	c := make(chan time.Time, 1)
	go func() {
		for end := time.Now().Add(d); time.Now().Before(end); {
			progress.Nap(time.Until(end))
		}
		c <- time.Now()
	}()
	return c
}
