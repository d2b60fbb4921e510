package progress

import (
	"sync"
	"time"
)

// helperDelay, or the Round if that is longer, is how long the helper leaves work to the callers before it steps in. Most work is
// finished by a wait that follows within microseconds, and waking a thread for it would cost
// more than the work.
const helperDelay = 2 * time.Millisecond

// helper is the one background goroutine, which starts at the first Need. It sleeps for one delay
// at a time. If a Need is held and no caller has polled meanwhile, it waits as a caller would, until
// a caller returns or the last Need is released. While an urgent Need is held it waits regardless.
type helper struct {
	needs   int  // how many Needs are held
	urgent  int  // how many of those are urgent
	claimed bool // a Need was issued during the current delay
	running bool
	resting bool    // a whole delay has passed with no Need, so it sleeps until the next
	waiter  *Waiter // set while it waits
	closed  bool
	wake    chan struct{} // ends a delay or a rest
	done    sync.WaitGroup
}

// Need is a claim on background progress. The zero value claims nothing.
type Need struct {
	engine *Engine
	urgent bool
}

// Need keeps progress going between MPI calls until the claim is released. An urgent claim is
// served at once; any other after the callers have stayed away for a few milliseconds.
func (e *Engine) Need(urgent bool) Need {
	h := &e.helper
	h.needs++
	h.claimed = true
	if !h.running && !h.closed {
		h.running, h.wake = true, make(chan struct{}, 1)
		h.done.Go(func() {
			e.guarded(e.help)
		})
	}
	if urgent {
		h.urgent++
	}
	if urgent || h.resting {
		h.resting = false
		h.wakeUp()
	}
	return Need{e, urgent}
}

// Held reports whether n has been issued and not released.
func (n *Need) Held() bool { return n.engine != nil }

// Release gives up the claim. Releasing it again does nothing.
func (n *Need) Release() {
	e := n.engine
	if e == nil {
		return
	}
	n.engine = nil
	e.helper.needs--
	if n.urgent {
		e.helper.urgent--
	}
	if n.urgent || e.helper.needs == 0 {
		e.dismissHelper()
	}
}

func (h *helper) wakeUp() {
	select {
	case h.wake <- struct{}{}:
	default:
	}
}

// dismissHelper ends the helper's wait, unless a claim is urgent.
func (e *Engine) dismissHelper() {
	h := &e.helper
	if h.waiter != nil && (h.urgent == 0 || h.closed) {
		e.Signal(h.waiter)
		h.waiter = nil
	}
}

// help is the helper. It takes the lock itself, and runs until the engine closes.
func (e *Engine) help() {
	h := &e.helper
	delay := max(helperDelay, e.config.Round)
	timer := time.NewTimer(delay)
	defer timer.Stop()
	e.Lock()
	defer e.Unlock()
	for !h.closed {
		calls, wake := e.calls, h.wake
		h.claimed = false
		if h.urgent == 0 {
			e.Unlock()
			timer.Reset(delay)
			select {
			case <-timer.C:
			case <-wake:
			}
			e.Lock()
		}
		away := e.calls == calls && e.waiters.polling == 0
		if !h.closed {
			e.Promote()
		}
		if h.needs == 0 && !h.claimed && !h.closed {
			h.resting = true
			e.Unlock()
			<-wake
			e.Lock()
			h.resting = false
			continue
		}
		// Beside a sleeping caller the helper waits too, rather than wake after every delay.
		if !h.closed && (h.urgent > 0 || h.needs > 0 && away) {
			h.waiter, e.background = e.NewWaiter(1), true
			e.wait(h.waiter)
		}
	}
}

// stopHelper returns once the helper has ended. The caller does not hold the lock.
func (e *Engine) stopHelper() {
	e.Lock()
	e.helper.closed = true
	e.helper.wakeUp()
	e.dismissHelper()
	e.Unlock()
	e.helper.done.Wait()
}
