package progress

import (
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/covey-mpi/covey/internal/base/shm"
)

// Waiter is a caller's wait for some number of events.
type Waiter struct {
	pending int
	state   waiterState
	wake    chan struct{} // parks a goroutine
	futex   atomic.Uint32 // parks a cThreads thread
}

type waiterState uint8

const (
	idle     waiterState = iota
	polling              // polling, or about to
	watching             // asleep in the kernel on behalf of all
	parked               // asleep until it is signalled or made successor
)

// waiters is everyone inside Wait. While any is parked, another is polling or watching.
type waiters struct {
	polling int
	ready   int     // signalled, but yet to run
	watcher *Waiter // at most one waiter sleeps on the transports
	rung    bool    // the watcher has been told to wake
	parked  []*Waiter
	free    []*Waiter
}

// NewWaiter returns a waiter for n signals. Wait takes it back.
func (e *Engine) NewWaiter(n int) *Waiter {
	free := e.waiters.free
	if len(free) == 0 {
		return &Waiter{pending: n, wake: make(chan struct{}, 1)}
	}
	w := free[len(free)-1]
	e.waiters.free = free[:len(free)-1]
	w.pending = n
	return w
}

// Signal counts one event for w, and wakes it at the last.
func (e *Engine) Signal(w *Waiter) {
	w.pending--
	if w.pending != 0 || w.state == idle {
		return
	}
	e.waiters.ready++
	switch w.state {
	case watching:
		e.Nudge()
	case parked:
		e.unpark(slices.Index(e.waiters.parked, w))
	default:
	}
}

// Spin polls for about a microsecond without letting go of the lock, and reports whether done
// became true. It spares a short wait the bookkeeping of Wait.
func (e *Engine) Spin(done *bool) bool {
	e.visit()
	if e.waiters.ready > 0 && e.calls%fairness == 0 {
		return false
	}
	e.goal = done
	for range e.burst {
		if e.poll(); *done || e.contenders.Load() != 0 {
			break
		}
	}
	e.goal = nil
	return *done
}

// Sated reports whether a waiter has what it came for, so that a poll may leave the rest for later.
func (e *Engine) Sated() bool { return e.goal != nil && *e.goal || e.waiters.ready > 0 }

// Patience returns how many looks a caller may take at one word of shared memory, with the lock
// held, before it should wait in the ordinary way. They come to about a microsecond.
func (e *Engine) Patience() int {
	if e.config.Oversubscribed || e.waiters.polling > 0 || e.contenders.Load() != 0 {
		return 0
	}
	return 1024
}

// fairness bounds how many waits in a row a busy caller finishes while others are ready to run.
const fairness = 256

// Wait makes progress until w has had all its signals. It lets go of the lock at times. Nothing
// may signal w once the caller releases the lock again.
func (e *Engine) Wait(w *Waiter) {
	e.visit()
	e.wait(w)
}

func (e *Engine) wait(w *Waiter) {
	s := &e.waiters
	if w.pending > 0 {
		w.state = polling
		s.polling++
		for e.spin(w); w.pending > 0; e.spin(w) {
			e.sleep(w)
		}
		s.polling--
		s.ready--
		w.state = idle
		if s.polling == 0 && s.watcher == nil && len(s.parked) > 0 {
			e.unpark(0)
		}
	}
	s.free = append(s.free, w)
}

// spin polls until w is done or nothing has happened for the spin time.
func (e *Engine) spin(w *Waiter) {
	var idleSince time.Duration
	for turn := 0; w.pending > 0; turn++ {
		if turn > 0 || e.config.Oversubscribed || e.waiters.ready > 0 {
			e.yield(turn)
			if w.pending <= 0 {
				return
			}
		}
		if e.waiters.watcher != nil {
			e.Nudge()
		}
		worked := e.pollBurst(w)
		if worked {
			e.works++
		}
		if e.census != nil {
			e.answerCensus(w)
		}
		if len(e.callbacks) > 0 {
			e.attend(w)
		}
		// Work for other waiters is no reason to stay up if they can poll for themselves.
		switch {
		case w.pending <= 0:
		case worked && e.waiters.polling == 1:
			idleSince = 0
		case idleSince == 0:
			idleSince = Now()
		case Now()-idleSince >= e.config.Spin || e.census != nil:
			return
		}
	}
}

func (e *Engine) pollBurst(w *Waiter) (worked bool) {
	for range e.burst {
		if e.poll() {
			worked = true
		}
		if w.pending <= 0 || e.waiters.ready > 0 || e.contenders.Load() != 0 {
			break
		}
	}
	return worked
}

// yield lets others have the lock, the goroutine's thread or the core, if any may want them.
func (e *Engine) yield(turn int) {
	others := e.waiters.polling > 1 || e.contenders.Load() != 0
	// Goroutines and threads that are not in MPI cannot be seen from here, so they get a turn
	// now and then.
	others = others || turn%yieldEvery == yieldEvery-1
	if others || e.config.Oversubscribed {
		e.unlockAndYield(others)
		e.Lock()
	}
}

const yieldEvery = 8

// sleep blocks until there may be something for w to do.
func (e *Engine) sleep(w *Waiter) {
	s := &e.waiters
	if s.polling > 1 || s.watcher != nil {
		e.park(w)
		return
	}
	if e.arm() {
		w.state, s.watcher, s.rung, e.attention = watching, w, false, true
		s.polling--
		e.kernel.arm()
		e.unlockToSleep()
		e.kernel.sleep()
		e.Lock()
		w.state, s.watcher = polling, nil
		s.polling++
	}
	for _, slot := range e.slots {
		if slot.source != nil {
			slot.source.Disarm()
		}
	}
}

func (e *Engine) arm() bool {
	for _, slot := range e.slots {
		if slot.source != nil && !slot.source.Arm() {
			return false
		}
	}
	return true
}

func (e *Engine) unlockToSleep() {
	e.Unlock()
	if e.config.BeforeSleep != nil {
		e.config.BeforeSleep()
	}
}

func (e *Engine) park(w *Waiter) {
	w.state = parked
	e.waiters.polling--
	e.waiters.parked = append(e.waiters.parked, w)
	e.unlockToSleep()
	if e.config.CThreads {
		for !w.futex.CompareAndSwap(1, 0) {
			shm.FutexWait(&w.futex, 0)
		}
	} else {
		<-w.wake
	}
	e.Lock()
}

// unpark counts the waiter as polling at once, so that nobody wakes a second successor.
func (e *Engine) unpark(index int) {
	w := e.waiters.parked[index]
	e.waiters.parked = slices.Delete(e.waiters.parked, index, index+1)
	e.waiters.polling++
	w.state = polling
	if e.config.CThreads {
		w.futex.Store(1)
		shm.FutexWake(&w.futex)
	} else {
		w.wake <- struct{}{}
	}
}

var epoch = time.Now()

// Now reads a monotonic clock that is never zero. It needs no lock.
func Now() time.Duration { return time.Since(epoch) + 1 }

// UnlockAfterMiss is Unlock for a caller whose test or probe found nothing. Such a caller tends
// to ask again at once, so where others are short of a core it gives way as a waiter would.
func (e *Engine) UnlockAfterMiss() {
	e.runCallbacks()
	e.misses++
	others := e.waiters.ready > 0 || e.contenders.Load() != 0 || e.misses%(yieldEvery*uint(e.burst)) == 0
	e.unlockAndYield(others)
}

func (e *Engine) unlockAndYield(toOthers bool) {
	e.Unlock()
	if toOthers && !e.config.CThreads {
		runtime.Gosched()
	}
	if toOthers && e.config.CThreads || e.config.Oversubscribed {
		yieldCore()
	}
}
