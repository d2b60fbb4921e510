package progress

import "slices"

// Callback is work that calls the program. The program's code may block, take locks of its own or
// call MPI, and expects one of its own threads, so neither a poll nor the helper may run it.
type Callback interface {
	// RunCallback is called with the lock held, and may let go of it.
	RunCallback()
}

// Delegate leaves a callback to the next caller that waits, tests in vain or calls RunCallbacks.
func (e *Engine) Delegate(callback Callback) {
	if len(e.callbacks) == 0 {
		e.contenders.Add(1) // which ends a burst of polls
		e.hasCallbacks.Store(true)
	}
	e.callbacks = append(e.callbacks, callback)
	e.Nudge()
}

// RunCallbacks runs any callbacks. The caller does not hold the lock.
func (e *Engine) RunCallbacks() {
	if e.hasCallbacks.Load() {
		e.lockAndRunCallbacks()
	}
}

func (e *Engine) lockAndRunCallbacks() {
	e.Lock()
	defer e.Unlock()
	e.runCallbacks()
}

func (e *Engine) runCallbacks() {
	for len(e.callbacks) > 0 {
		callback := e.callbacks[0]
		e.callbacks = slices.Delete(e.callbacks, 0, 1)
		if len(e.callbacks) == 0 {
			e.contenders.Add(-1)
			e.hasCallbacks.Store(false)
		}
		callback.RunCallback()
	}
}

// pauseForCallbacks has a polling waiter run the callbacks. Meanwhile it is idle, so another polls.
// The helper may not run them, and wakes a parked caller to do so.
func (e *Engine) pauseForCallbacks(w *Waiter) {
	s := &e.waiters
	if w.pending <= 0 {
		return
	}
	if w == e.helper.waiter {
		if len(s.parked) > 0 {
			e.unpark(0)
		}
		return
	}
	w.state = idle
	s.polling--
	if s.needSuccessor() {
		e.unpark(0)
	}
	e.runCallbacks()
	w.state = polling
	s.polling++
	if w.pending <= 0 { // Signal does not count an idle waiter as ready
		s.ready++
	}
}
