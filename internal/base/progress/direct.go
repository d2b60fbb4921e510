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

// AllowDirect says whether LockDirect may succeed from now on. At first it may not.
func (e *Engine) AllowDirect(allowed bool) { e.allowsDirect = allowed }

// LockDirect takes the lock for the thread that has this goroutine, unless another holds or wants it, or
// callbacks are due. It also declines when a bias is to be granted, which only Lock can do. The engine may be nil.
func (e *Engine) LockDirect(goroutine uintptr) bool {
	if e == nil || e.contenders.Load() != 0 {
		return false
	}
	word, due := &e.held, false
	switch b := e.bias.Load(); {
	case b != nil && b.goroutine == goroutine && e.enterBiased(b):
		word = &b.held
	case b == nil && atomic.CompareAndSwapUint32(&e.held, 0, 1):
		due = e.countStreak(goroutine)
	default:
		return false
	}
	if due || !e.allowsDirect {
		goruntime.StoreRelease(word, 0)
		return false
	}
	goruntime.StoreRooted(&e.word, word)
	return true
}

// Watched reports whether a waiter sleeps on what the sources have armed, so that new work needs a Nudge.
func (e *Engine) Watched() bool { return e.waiters.watcher != nil }

// sharedEvery is how often a direct call gives way, so that the sources that it cannot poll get a turn.
const sharedEvery = 8

// EnterDirect returns how often a direct call may poll in vain. That is 0 if another thread sleeps or is due
// for its turn, or if an ordinary poll is due.
func (e *Engine) EnterDirect() int {
	s := &e.waiters
	if e.direct == nil || e.pollDue || e.background || e.deferred != nil || s.watcher != nil ||
		s.ready > 0 && e.calls%fairness == fairness-1 || e.unpolled && e.calls%sharedEvery == 0 {
		return 0
	}
	e.calls++
	return e.directBurst
}

// PollDirect follows an EnterDirect that did not return 0.
func (e *Engine) PollDirect() Outcome { return e.outcome(e.direct.PollDirect()) }

func (e *Engine) outcome(worked, left bool) Outcome {
	if left {
		e.pollDue = true
	}
	switch {
	case worked:
		return Worked
	case left || e.unpolled || e.contenders.Load() != 0:
		return Stalled
	}
	return Idle
}

// directPair is two sources as one.
type directPair struct{ first, second DirectSource }

func (p *directPair) PollDirect() (worked, left bool) {
	worked, left = p.first.PollDirect()
	alsoWorked, alsoLeft := p.second.PollDirect()
	return worked || alsoWorked, left || alsoLeft
}

// chooseDirect follows a change of the sources.
func (e *Engine) chooseDirect(index int, s Source) {
	switch index {
	case 0:
		e.pair.first, _ = s.(DirectSource)
	case 1:
		e.pair.second, _ = s.(DirectSource)
	}
	e.direct, e.unpolled = e.pair.first, len(e.slots) > 1
	if e.pair.first != nil && e.pair.second != nil {
		e.direct, e.unpolled = &e.pair, len(e.slots) > 2
	}
}

// SpinDirect polls until done is true, and reports whether it is. It gives up after about a microsecond
// with no work, or a few turns of the core.
func (e *Engine) SpinDirect(done *bool) bool {
	if e.deferred == done {
		return e.resumeDirect(true) && *done
	}
	for polls, turn := e.EnterDirect(), 0; polls > 0; {
		switch outcome := e.outcome(e.direct.PollDirect()); {
		case *done:
			return true
		case outcome == Stalled:
			return false
		case outcome == Idle && e.config.Oversubscribed && e.YieldDirect(turn):
			turn++
		case outcome == Idle || e.pollDue || len(e.slots) > 1 || e.contenders.Load() != 0:
			polls--
		default:
			polls = e.directBurst
		}
	}
	return *done
}

// YieldDirect gives up the core, where ranks outnumber cores, for a caller that has polled in vain and
// has done so this often before. It keeps the lock, so it reports false if another thread may want that.
func (e *Engine) YieldDirect(turn int) bool {
	if !e.config.Oversubscribed || turn >= yieldEvery || e.waiters.polling > 0 || e.contenders.Load() != 0 {
		return false
	}
	yieldCore()
	return true
}

// DrainDirect is for a test or a probe. It polls until done is true or nothing is left, and reports
// false if it could get to neither.
func (e *Engine) DrainDirect(done *bool) bool {
	if e.deferred == done {
		return e.resumeDirect(false)
	}
	for polls := e.EnterDirect(); polls > 0; polls-- {
		if outcome := e.outcome(e.direct.PollDirect()); outcome != Worked || *done {
			return outcome != Stalled
		}
	}
	return false
}

// IdleDirect is the short way through a test that finds nothing, which programs make millions of times. It reports true,
// and counts the miss, if a poll finds no work. Otherwise the caller goes on as usual.
func (e *Engine) IdleDirect() bool {
	s := &e.waiters
	if !e.allowsDirect || s.ready > 0 || e.direct == nil || e.pollDue || e.background || e.deferred != nil || s.watcher != nil ||
		e.unpolled || e.onMiss != nil || e.config.Oversubscribed || (e.misses+1)%missesPerYield == 0 {
		return false
	}
	e.calls++
	if worked, left := e.direct.PollDirect(); worked || left || e.contenders.Load() != 0 {
		e.pollDue = e.pollDue || left
		return false
	}
	e.misses++
	return true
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
