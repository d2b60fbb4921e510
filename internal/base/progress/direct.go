package progress

import (
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/goruntime"
)

// This file is the engine as a direct call sees it (package goruntime says what that is). Such a
// call cannot sleep or wake a thread. Where it would have to, it declines, and its caller
// makes the general call.

// Outcome is the result of a direct poll.
type Outcome uint8

// The outcomes.
const (
	Idle    Outcome = iota // nothing has arrived
	Worked                 // something has, and has been dealt with
	Stalled                // only an ordinary poll can go on
)

// DirectSource is a Source that a direct call can poll. It must be the first to be enabled, or the
// second after another of its kind.
type DirectSource interface {
	// PollDirect does some work that needs no runtime. It also reports whether it has left any other.
	PollDirect() (worked, left bool)
}

// LockDirect takes the lock for the thread that has this goroutine, unless another holds or wants it, or
// callbacks are due. It also declines when a bias is to be granted, which only Lock can do.
func (e *Engine) LockDirect(goroutine uintptr) bool {
	return e.contenders.Load() == 0 && (e.lockBiased(goroutine) || e.tryLock(goroutine))
}

func (l *lock) tryLock(goroutine uintptr) bool {
	if !atomic.CompareAndSwapUint32(&l.held, 0, 1) {
		return false
	}
	if l.countStreak(goroutine) {
		goruntime.StoreRelease(&l.held, 0)
		return false
	}
	goruntime.StoreRooted(&l.word, &l.held)
	return true
}

// Watched reports whether a waiter sleeps on what the sources have armed, so that new work needs a Nudge.
func (e *Engine) Watched() bool { return e.waiters.watcher != nil }

// sharedEvery is how often a direct call gives way, so that the sources that it cannot poll get a turn.
const sharedEvery = 8

// EnterDirect returns how often a direct call may poll in vain. That is 0 if other threads wait, or
// if an ordinary poll is due.
func (e *Engine) EnterDirect() int {
	s := &e.waiters
	if e.direct == nil || e.pollDue || e.background || s.polling > 0 || s.watcher != nil || len(e.slots) > 1 && e.calls%sharedEvery == 0 {
		return 0
	}
	e.calls++
	return e.burst
}

// PollDirect follows an EnterDirect that did not return 0.
func (e *Engine) PollDirect() Outcome {
	worked, left := e.direct.PollDirect()
	polled := 1
	if e.second != nil {
		alsoWorked, alsoLeft := e.second.PollDirect()
		worked, left, polled = worked || alsoWorked, left || alsoLeft, 2
	}
	if left {
		e.pollDue = true
	}
	switch {
	case worked:
		return Worked
	case left || len(e.slots) > polled || e.contenders.Load() != 0:
		return Stalled
	}
	return Idle
}

// SpinDirect polls until done is true, and reports whether it is. It gives up after about a microsecond
// with no work, or a few turns of the core.
func (e *Engine) SpinDirect(done *bool) bool {
	for polls, turn := e.EnterDirect(), 0; polls > 0 && !*done; {
		switch e.PollDirect() {
		case Stalled:
			return *done
		case Worked:
			if e.pollDue || len(e.slots) > 1 || e.contenders.Load() != 0 {
				polls--
			} else {
				polls = e.burst
			}
		case Idle:
			if !e.YieldDirect(turn) {
				polls--
			}
			turn++
		}
	}
	return *done
}

// YieldDirect gives up the core, where ranks outnumber cores, for a C thread that has polled in vain and
// has done so this often before. It keeps the lock, so it reports false if another thread may want that.
func (e *Engine) YieldDirect(turn int) bool {
	if !e.config.Oversubscribed || !e.config.CThreads || turn >= yieldEvery || e.waiters.polling > 0 || e.contenders.Load() != 0 {
		return false
	}
	yieldCore()
	return true
}

// DrainDirect is for a test or a probe. It polls until done is true or nothing is left, and reports
// false if it could get to neither.
func (e *Engine) DrainDirect(done *bool) bool {
	for polls := e.EnterDirect(); polls > 0; polls-- {
		if outcome := e.PollDirect(); outcome != Worked || *done {
			return outcome != Stalled
		}
	}
	return false
}

// MissDirect counts a test or a probe that has found nothing. It reports false if the caller should
// give way, as UnlockAfterMiss would.
func (e *Engine) MissDirect() bool {
	if e.config.Oversubscribed || (e.misses+1)%missesPerYield == 0 {
		return false
	}
	e.misses++
	return true
}
