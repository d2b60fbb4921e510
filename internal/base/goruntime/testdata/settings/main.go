// Settings prints which of the runtime's settings for the C library it finds in effect.
package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"syscall"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/goruntime"
)

func main() {
	if len(os.Args) > 1 {
		panic("on purpose")
	}
	fmt.Printf("gcshrinkstackoff=%d,gcstoptheworld=%d,asyncpreemptoff=%d,updatemaxprocs=%d",
		bit(stackStays()), 2*bit(!runsDuringCollections()), bit(!preemptsBySignal()), bit(updatesMaxProcs()))
}

func bit(set bool) int {
	if set {
		return 1
	}
	return 0
}

func stackStays() bool {
	var local int
	goruntime.ReserveStack()
	before := uintptr(unsafe.Pointer(&local))
	runtime.GC()
	runtime.GC()
	return before == uintptr(unsafe.Pointer(&local))
}

var garbage []byte

// runsDuringCollections reports whether the goroutine that starts them often sees a pause that has ended none.
func runsDuringCollections() bool {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	const collections = 50
	samples := []metrics.Sample{{Name: "/gc/cycles/total:gc-cycles"}, {Name: "/sched/pauses/total/gc:seconds"}}
	read := func() (cycles, pauses uint64) {
		metrics.Read(samples)
		for _, n := range samples[1].Value.Float64Histogram().Counts {
			pauses += n
		}
		return samples[0].Value.Uint64(), pauses
	}
	seen := 0
	cycles, pauses := read()
	for last := cycles + collections; cycles < last; {
		garbage = make([]byte, 16<<10)
		c, p := read()
		if c == cycles && p > pauses {
			seen++
		}
		cycles, pauses = c, p
	}
	return seen > collections/5
}

// preemptsBySignal has the collector stop a busy goroutine.
func preemptsBySignal() bool {
	runtime.GOMAXPROCS(2)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGURG)
	var stop atomic.Bool
	go func() {
		for !stopped(&stop) {
		}
	}()
	for range 20 {
		runtime.GC()
	}
	stop.Store(true)
	signal.Stop(signals)
	return len(signals) > 0
}

// stopped has a frame, and so lets the runtime preempt its caller without a signal.
//
//go:noinline
func stopped(stop *atomic.Bool) bool { return fmt.Sprint(stop.Load()) == "true" }

// updatesMaxProcs looks for the runtime's goroutine that does so, which only a crash shows.
func updatesMaxProcs() bool {
	cmd := exec.Command(os.Args[0], "crash")
	cmd.Env = []string{"GOTRACEBACK=system"}
	dump, _ := cmd.CombinedOutput()
	return bytes.Contains(dump, []byte("runtime.updateMaxProcsGoroutine"))
}
