package progress

import "time"

// Every calls f with the lock, about once in each period, until stop is called with the lock. It sets none of
// Go's timers, since the deadlock detector cannot tell those from the program's.
func (e *Engine) Every(period time.Duration, f func()) (stop func()) {
	stopped := false
	call := func() bool {
		e.Lock()
		defer e.Unlock()
		if !stopped {
			f()
		}
		return !stopped
	}
	go func() {
		for Nap(period); call(); {
			Nap(period)
		}
	}()
	return func() { stopped = true }
}
