package progress

import "github.com/covey-mpi/covey/internal/base/goruntime"

// A direct call cannot enable a source, so it may leave one operation deferred: begun, but with nothing to drive it on.
// A wait or a test for that operation resumes it. Any other poll, the helper's too, first makes it an ordinary one.

// Deferrer owns the deferred operation.
type Deferrer interface {
	// ResumeDirect takes it further, and with wait set waits briefly for its messages. It reports false if only Promote can go on.
	ResumeDirect(wait bool) bool
	// Resume is ResumeDirect with a wait, for a general call.
	Resume()
	// Promote makes it an ordinary operation.
	Promote()
}

// SetDeferrer precedes the first DeferDirect.
func (e *Engine) SetDeferrer(d Deferrer) { e.deferrer = d }

// MayBeginShort reports whether a general call may begin an operation as a direct call would. It may not within a poll.
// Nor may it in a C program, whose direct wait could not run every reduction that a general call takes.
func (e *Engine) MayBeginShort() bool { return !e.inPoll && !e.config.CThreads }

// DeferDirect makes the operation whose completion sets done the deferred one. It reports false if there is one
// already, or if a thread would have to be woken to look after it.
func (e *Engine) DeferDirect(done *bool) bool {
	h := &e.helper
	if e.deferred != nil || !h.running || h.resting || e.background || e.waiters.polling > 0 || e.waiters.watcher != nil {
		return false
	}
	h.claimed = true
	goruntime.StoreRooted(&e.deferred, done)
	return true
}

// resumeDirect lets the operation poll, which nothing else may do while it is deferred.
func (e *Engine) resumeDirect(wait bool) bool {
	done := e.deferred
	goruntime.StoreRooted(&e.deferred, nil)
	ok := e.deferrer.ResumeDirect(wait)
	if !*done {
		goruntime.StoreRooted(&e.deferred, done)
	}
	return ok
}

func (e *Engine) resume() {
	done := e.deferred
	e.deferred = nil
	e.deferrer.Resume()
	if !*done {
		e.deferrer.Promote()
	}
}

// Promote makes the deferred operation, if there is one, an ordinary one.
func (e *Engine) Promote() {
	if e.deferred != nil {
		e.deferred = nil
		e.deferrer.Promote()
	}
}
