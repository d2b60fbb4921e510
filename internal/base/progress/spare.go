package progress

import (
	"runtime"
	"time"
)

// A Go rank that is bound to one core gets one of Go's processors. A goroutine that computes then keeps one
// that waits in MPI from running until the runtime preempts it, after 10 ms or more. With a spare processor the
// kernel runs the waiter as soon as it wakes. But on two threads of one core, a program that allocates much is a third as fast,
// and goroutines that take turns in MPI are half as fast. So the rank has the spare only from when a waiter has been kept
// from running until none waits.

const (
	// starvedAfter is how long a yield lasts at least if a goroutine that computes has taken it.
	starvedAfter = 5 * time.Millisecond
	// spareLease is how long a rank keeps its spare before it looks whether it still needs it.
	spareLease = time.Second
)

// AllowSpareProcessor lets the engine raise GOMAXPROCS from 1 to 2 at times. It needs no lock.
func (e *Engine) AllowSpareProcessor() { e.mayAddSpare.Store(runtime.GOMAXPROCS(0) == 1) }

// yieldAlone lets other goroutines run, for the only one that is in MPI. The caller does not hold the lock.
func (e *Engine) yieldAlone() {
	start := Now()
	runtime.Gosched()
	if Now()-start >= starvedAfter && e.mayAddSpare.Swap(false) && changeProcessors(1, 2) {
		time.AfterFunc(spareLease, e.reviewSpare)
	}
}

// reviewSpare sets no timer while a wait lasts, since that would keep the deadlock detector from being sure.
func (e *Engine) reviewSpare() {
	e.Lock()
	needed := e.waiters.polling > 0 || e.waiters.watcher != nil
	e.spareInUse = needed
	e.Unlock()
	if !needed {
		e.mayAddSpare.Store(changeProcessors(2, 1))
	}
}

// renewSpare follows the end of a wait that was using the spare.
func (e *Engine) renewSpare() {
	e.spareInUse = false
	time.AfterFunc(spareLease, e.reviewSpare)
}

// changeProcessors reports false if the program has chosen some other number.
func changeProcessors(from, to int) bool {
	return runtime.GOMAXPROCS(0) == from && runtime.GOMAXPROCS(to) == from
}
