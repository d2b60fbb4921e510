package progress

import (
	"runtime"
	"time"
)

// A Go rank that is bound to one core gets one of Go's processors. A goroutine that computes then keeps the one
// that serves other ranks waiting until the runtime preempts it, after 10 ms or more. With a spare processor the
// kernel runs that one as soon as it wakes. But goroutines that take turns in MPI are about half as fast on two
// threads of one core, so the rank does without the spare for as long as they do that.

// spare is the state of that. The engine's lock guards it.
type spare struct {
	wanted, withheld bool
	turns            uint // counts the times that a waiter has given way to another caller
	since            time.Duration
}

const (
	// Callers take turns if they give way busyTurns times within busyTime.
	busyTurns = 64
	busyTime  = 10 * time.Millisecond
	// sparePause is how often a rank without its spare looks whether it needs it.
	sparePause = 2 * time.Millisecond
)

// AddSpareProcessor raises GOMAXPROCS from 1 to 2. It takes the lock itself.
func (e *Engine) AddSpareProcessor() {
	wanted := changeProcessors(1, 2)
	e.Lock()
	defer e.Unlock()
	e.spare.wanted = wanted
}

// changeProcessors reports false if the program has chosen some other number.
func changeProcessors(from, to int) bool {
	return runtime.GOMAXPROCS(0) == from && runtime.GOMAXPROCS(to) == from
}

func (e *Engine) countTurn() {
	s := &e.spare
	s.turns++
	if !s.wanted || s.withheld || s.turns%busyTurns != 0 {
		return
	}
	now := Now()
	s.withheld, s.since = now-s.since < busyTime, now
	if s.withheld {
		go e.withholdSpare()
	}
}

// withholdSpare returns once the callers have stopped taking turns, or a goroutine that computes has kept it waiting.
func (e *Engine) withholdSpare() {
	wanted := changeProcessors(2, 1)
	for turns, busy := uint(0), wanted; busy; {
		start := Now()
		time.Sleep(sparePause)
		e.Lock()
		busy, turns = e.spare.turns != turns && Now()-start < 3*sparePause, e.spare.turns
		e.Unlock()
	}
	wanted = wanted && changeProcessors(1, 2)
	e.Lock()
	defer e.Unlock()
	e.spare.wanted, e.spare.withheld = wanted, false
}
