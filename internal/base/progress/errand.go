package progress

import "slices"

// Errand is work that calls the program. The program's code may block, take locks of its own or
// call MPI, and expects one of its own threads, so neither a poll nor the helper may run it.
type Errand interface {
	// RunErrand is called with the lock held, and may let go of it.
	RunErrand()
}

// Delegate leaves an errand to the next caller that waits, tests in vain or calls RunErrands.
func (e *Engine) Delegate(errand Errand) {
	if len(e.errands) == 0 {
		e.contenders.Add(1) // which ends a burst of polls
		e.delegated.Store(true)
	}
	e.errands = append(e.errands, errand)
	e.Nudge()
}

// RunErrands runs any errands. The caller does not hold the lock.
func (e *Engine) RunErrands() {
	if e.delegated.Load() {
		e.lockAndRunErrands()
	}
}

func (e *Engine) lockAndRunErrands() {
	e.Lock()
	defer e.Unlock()
	e.runErrands()
}

func (e *Engine) runErrands() {
	for len(e.errands) > 0 {
		errand := e.errands[0]
		if e.errands = slices.Delete(e.errands, 0, 1); len(e.errands) == 0 {
			e.contenders.Add(-1)
			e.delegated.Store(false)
		}
		errand.RunErrand()
	}
}

// attend has a polling waiter see to the errands. Meanwhile it counts as gone, so another polls.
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
	e.runErrands()
	w.state = polling
	if s.polling++; w.pending <= 0 {
		s.ready++
	}
}
