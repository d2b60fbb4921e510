package progress

import (
	"sync/atomic"
	"time"
)

// This file has what the deadlock detector needs of the engine.

// description is a call of DescribeWaiters that is running.
type description struct {
	done map[*Waiter]bool // the waiters that have polled since it began
	each func(w *Waiter)
}

// describe follows a poll by w.
func (e *Engine) describe(w *Waiter) {
	d := e.description
	if d.done[w] || w.pending <= 0 {
		return
	}
	d.done[w] = true
	if w != e.helper.waiter {
		d.each(w)
	}
}

// Waiting reports whether a caller waits, or an urgent Need is held, as it is for a request's channel.
func (e *Engine) Waiting() bool {
	s := &e.waiters
	n := s.polling + len(s.parked)
	if s.watcher != nil {
		n++
	}
	if e.helper.waiter != nil {
		n--
	}
	return n > 0 || e.helper.urgent > 0
}

// Activity returns a number that grows when a caller polls or starts to wait, and when a waiter's
// poll does any work.
func (e *Engine) Activity() uint64 { return uint64(e.calls) + e.works }

// DescribeWaiters wakes every waiter. Each polls, and then calls each on its own thread with the lock
// held, so nothing about a wait has to be recorded while nobody asks. It reports whether all have
// gone back to sleep within the limit, with no activity meanwhile. It lets go of the lock at times,
// and only one may run at once.
func (e *Engine) DescribeWaiters(limit time.Duration, each func(w *Waiter)) (asleep bool) {
	const longestPause = 128 * time.Millisecond
	s, activity := &e.waiters, e.Activity()
	d := &description{map[*Waiter]bool{}, each}
	e.description = d
	defer func() { e.description = nil }()
	e.Nudge()
	for len(s.parked) > 0 {
		e.unpark(0)
	}
	end := Now() + limit
	for pause := 2 * time.Millisecond; Now() < end && e.Waiting(); pause = min(2*pause, longestPause) {
		e.Unlock()
		time.Sleep(pause)
		e.Lock()
		if s.polling == 0 && s.watcher != nil && !s.rung && d.done[s.watcher] {
			return e.Activity() == activity
		}
		if e.Activity() != activity && pause >= longestPause/8 { // the waiters have had time to answer
			break
		}
	}
	return false
}

// Misses counts the tests and probes that have found nothing.
func (e *Engine) Misses() uint64 { return uint64(e.misses) }

// OnNextMiss has f called once, without the lock, in such a call that is not direct. Some always are not.
func (e *Engine) OnNextMiss(f func()) { e.onMiss = f }

// OwnCThreads counts the threads that the library has started in C. The deadlock detector does not take them for the program's.
var OwnCThreads atomic.Uint64
