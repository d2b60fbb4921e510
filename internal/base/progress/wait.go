package progress

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/covey-mpi/covey/internal/base/shm"
)

// Waiter is a caller's wait for some number of events. It moves among these states:
//
//	                                     nothing has happened for the spin time,
//	          Wait                       and no other waiter polls or watches
//	idle -------------> polling --------------------------------------------> watching
//	     <-------------  |  ^   <--------------------------------------------
//	    its last signal  |  |            the doorbell, or a watched descriptor
//	                     |  |
//	nothing has happened |  | its last signal, or
//	for the spin time,   |  | the last waiter that polled has left
//	and another polls    v  |
//	or watches          parked
//
// A waiter is also idle while it runs callbacks, since those may block.
//
// Whenever the lock is free, these invariants hold. Together they mean that no event is missed.
//
//  1. At most one waiter watches.
//  2. While any waiter is parked, another polls or watches. A waiter that stops polling and would
//     leave none first unparks a successor.
//  3. While a waiter watches, new work wakes it. It armed every source before it slept. Whatever may
//     have outdated that since, such as a new source or another caller's poll, has rung the doorbell.
type Waiter struct {
	pending int // the signals that it has yet to get
	state   waiterState
	wake    chan struct{} // parks a goroutine
	futex   atomic.Uint32 // parks a thread of a C program
	onFutex bool          // which of the two it is parked on
}

type waiterState uint8

const (
	idle     waiterState = iota
	polling              // it polls, or will once it has the lock
	watching             // it sleeps in the kernel's epoll set, on behalf of all waiters
	parked               // it sleeps until another thread unparks it
)

// waiters is all those that are not idle, the helper's included.
type waiters struct {
	polling int       // how many are in that state
	ready   int       // how many have had their last signal, but have not left Wait
	watcher *Waiter   // the one that watches, or nil
	rung    bool      // the doorbell has been rung for the watcher, so it need not be again
	parked  []*Waiter // oldest first
	free    []*Waiter // idle ones, for NewWaiter to reuse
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
	if e.deferred == done {
		e.resume()
		if *done {
			return true
		}
	}
	e.enter()
	if e.waiters.ready > 0 && e.calls%fairness == 0 {
		return false
	}
	polls := e.burst
	// Where the threads of two ranks talk in pairs, each rank may keep switching to the thread whose partner has just
	// been switched out. So now and then one stays for as long as the other rank needs to come round to its partner.
	if e.waiters.ready > 0 && e.config.CThreads && rand.N(8) == 0 { //nolint:gosec // it only breaks a tie
		polls *= 12
	}
	e.goal = done
	for range polls {
		e.poll()
		if *done || e.contenders.Load() != 0 {
			break
		}
	}
	e.goal = nil
	return *done
}

// Sated reports whether a waiter has what it came for, so that a poll may leave the rest for later.
func (e *Engine) Sated() bool { return e.goal != nil && *e.goal || e.waiters.ready > 0 }

// Patience returns how often a caller may read one word of shared memory, with the lock held, before
// it should call Wait. That is about a microsecond, or not at all if others need the lock or the core.
func (e *Engine) Patience() int {
	if e.config.Oversubscribed || e.waiters.polling > 0 || e.contenders.Load() != 0 {
		return 0
	}
	return 1024
}

// fairness bounds how many waits in a row a busy caller finishes while others are ready to run.
const fairness = 1024

// Wait makes progress until w has had all its signals. It lets go of the lock at times. Nothing
// may signal w once the caller releases the lock again.
func (e *Engine) Wait(w *Waiter) {
	e.enter()
	e.wait(w)
}

func (e *Engine) wait(w *Waiter) {
	s := &e.waiters
	if w.pending > 0 {
		w.state = polling
		s.polling++
		e.pollUntilQuiet(w)
		for w.pending > 0 {
			e.sleep(w)
			if e.dozesOn(w) {
				continue
			}
			e.pollUntilQuiet(w)
		}
		s.polling--
		s.ready--
		w.state = idle
		if s.needSuccessor() {
			e.unpark(0)
		}
		if e.spareInUse {
			e.renewSpare()
		}
	}
	s.free = append(s.free, w)
}

// Doze is for the Disarm of a source whose timer has woken the rank for no work. Unless one poll finds
// some, the waiter goes back to sleep without spinning.
func (e *Engine) Doze() { e.dozing = true }

// dozesOn makes that poll, and reports whether w may sleep again.
func (e *Engine) dozesOn(w *Waiter) bool {
	dozing := e.dozing
	e.dozing = false
	if !dozing || w.pending <= 0 {
		return false
	}
	if e.poll() {
		e.works++
		return false
	}
	return e.description == nil && len(e.callbacks) == 0 && e.contenders.Load() == 0
}

// needSuccessor reports whether a parked waiter must take over the polling, by invariant 2.
func (s *waiters) needSuccessor() bool {
	return s.polling == 0 && s.watcher == nil && len(s.parked) > 0
}

// pollUntilQuiet polls until w is done or nothing has happened for the spin time.
func (e *Engine) pollUntilQuiet(w *Waiter) {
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
		if e.description != nil {
			e.describe(w)
		}
		if len(e.callbacks) > 0 {
			e.pauseForCallbacks(w)
		}
		// Work for other waiters is no reason to stay up if they can poll for themselves.
		switch {
		case w.pending <= 0:
		case worked && e.waiters.polling == 1:
			idleSince = 0
		case idleSince == 0:
			idleSince = Now()
		case Now()-idleSince >= e.config.Spin || e.description != nil:
			return
		}
	}
}

// pollBurst stops early if w is done, or if another thread wants the lock.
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

// yieldEvery is how many bursts of polls a waiter makes in a row if it sees nobody who wants a turn.
const yieldEvery = 8

// sleep parks w or makes it the watcher, and returns once there may be something for it to do.
func (e *Engine) sleep(w *Waiter) {
	s := &e.waiters
	if s.polling > 1 || s.watcher != nil {
		e.park(w)
		return
	}
	if e.arm() {
		w.state, s.watcher, s.rung = watching, w, false
		e.background = true
		s.polling--
		e.kernel.arm()
		e.Unlock()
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

// arm reports false if a source has work already, so that the waiter must not sleep.
func (e *Engine) arm() bool {
	for _, slot := range e.slots {
		if slot.source != nil && !slot.source.Arm() {
			return false
		}
	}
	return true
}

func (e *Engine) park(w *Waiter) {
	w.state, w.onFutex = parked, e.parksOnFutex()
	e.waiters.polling--
	e.waiters.parked = append(e.waiters.parked, w)
	e.Unlock()
	if w.onFutex {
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
	if w.onFutex {
		w.futex.Store(1)
		shm.FutexWake(&w.futex)
	} else {
		w.wake <- struct{}{}
	}
}

var epoch = time.Now()

// Now reads a monotonic clock that is never zero. It needs no lock.
func Now() time.Duration { return time.Since(epoch) + 1 }

// missesPerYield is how often a caller that has a core to itself lets its process's other threads run.
const missesPerYield = 2048

// UnlockAfterMiss is Unlock for a caller whose test or probe found nothing. Such a caller tends
// to ask again at once, so where others are short of a core it gives way as a waiter would.
func (e *Engine) UnlockAfterMiss() {
	e.runCallbacks()
	e.misses++
	others := e.waiters.ready > 0 || e.contenders.Load() != 0 || e.config.Oversubscribed && e.misses%yieldEvery == 0 || e.misses%missesPerYield == 0
	onMiss := e.onMiss
	e.onMiss = nil
	e.unlockAndYield(others)
	if onMiss != nil {
		onMiss()
	}
}

// unlockAndYield gives up the core if ranks outnumber cores. With toOthers it also lets the process's
// other threads or goroutines run.
func (e *Engine) unlockAndYield(toOthers bool) {
	alone := e.waiters.polling <= 1 && e.waiters.ready == 0
	e.Unlock()
	if toOthers && alone && !e.config.CThreads {
		e.yieldAlone()
	} else if toOthers && !e.config.CThreads {
		runtime.Gosched()
	}
	if toOthers && e.config.CThreads || e.config.Oversubscribed {
		yieldCore()
	}
}
