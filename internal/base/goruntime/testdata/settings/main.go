// Settings prints which of the runtime's settings for the C library it finds in effect.
package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"sync/atomic"
	"syscall"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/goruntime"
)

func main() {
	if len(os.Args) > 1 {
		panic("on purpose")
	}
	fmt.Printf("gcshrinkstackoff=%d,asyncpreemptoff=%d,updatemaxprocs=%d", bit(stackStays()), bit(!preemptsBySignal()), bit(updatesMaxProcs()))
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
