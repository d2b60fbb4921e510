package progress

import "time"

// census is a roll call of the waiters. Each answers after its next poll, on its own thread, so
// nothing about a wait has to be recorded while nobody asks.
type census struct {
	answered map[*Waiter]bool
	each     func(w *Waiter)
}

func (e *Engine) answerCensus(w *Waiter) {
	if c := e.census; !c.answered[w] && w.pending > 0 {
		if c.answered[w] = true; w != e.helper.waiter {
			c.each(w)
		}
	}
}

// Waiting reports whether a caller waits, or a channel does.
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

// Census has every waiter poll, and then call each with the lock held. It reports whether all have
// gone back to sleep within the limit, with no activity meanwhile. It lets go of the lock at times,
// and only one may run at once.
func (e *Engine) Census(limit time.Duration, each func(w *Waiter)) (asleep bool) {
	s, activity := &e.waiters, e.Activity()
	c := &census{map[*Waiter]bool{}, each}
	e.census = c
	defer func() { e.census = nil }()
	e.Nudge()
	for len(s.parked) > 0 {
		e.unpark(0)
	}
	for end, nap := Now()+limit, 2*time.Millisecond; Now() < end && e.Waiting(); nap = min(2*nap, longestNap) {
		e.Unlock()
		time.Sleep(nap)
		e.Lock()
		if s.polling == 0 && s.watcher != nil && !s.rung && c.answered[s.watcher] {
			return e.Activity() == activity
		}
		if e.Activity() != activity && nap >= longestNap/8 { // its waiters have had time to answer
			break
		}
	}
	return false
}

const longestNap = 128 * time.Millisecond
