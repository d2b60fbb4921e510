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
		e.delegated.Store(true)
	}
	e.callbacks = append(e.callbacks, callback)
	e.Nudge()
}

// RunCallbacks runs any callbacks. The caller does not hold the lock.
func (e *Engine) RunCallbacks() {
	if e.delegated.Load() {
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
		if e.callbacks = slices.Delete(e.callbacks, 0, 1); len(e.callbacks) == 0 {
			e.contenders.Add(-1)
			e.delegated.Store(false)
		}
		callback.RunCallback()
	}
}

// attend has a polling waiter see to the callbacks. Meanwhile it counts as gone, so another polls.
func (e *Engine) attend(w *Waiter) {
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
	if s.polling--; s.polling == 0 && s.watcher == nil && len(s.parked) > 0 {
		e.unpark(0)
	}
	e.runCallbacks()
	w.state = polling
	if s.polling++; w.pending <= 0 {
		s.ready++
	}
}
