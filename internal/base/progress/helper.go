package progress

import (
	"sync"
	"time"
)

// nap is how long the helper leaves work to the callers before it steps in. Most work is
// finished by a wait that follows within microseconds, and waking a thread for it would cost
// more than the work.
const nap = 2 * time.Millisecond

// helper is the one background goroutine. It polls while something depends on progress and no
// caller is polling.
type helper struct {
	needs   int  // all outstanding Needs
	urgent  int  // those of them that no caller will come back for
	claimed bool // a Need was issued during the current nap
	running bool
	resting bool    // it has had no claim for a whole nap, and sleeps until the next
	waiter  *Waiter // set while it is in wait
	closed  bool
	hurry   chan struct{} // cuts a nap short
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
		h.running, h.hurry = true, make(chan struct{}, 1)
		h.done.Go(func() {
			if e.config.Guard == nil {
				e.help()
			} else {
				e.config.Guard(e.help)
			}
		})
	}
	if urgent {
		h.urgent++
	}
	if urgent || h.resting {
		h.resting = false
		h.cutNap()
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

func (h *helper) cutNap() {
	select {
	case h.hurry <- struct{}{}:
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

// help runs from the first claim until the engine closes.
func (e *Engine) help() {
	h := &e.helper
	timer := time.NewTimer(nap)
	defer timer.Stop()
	e.Lock()
	defer e.Unlock()
	for !h.closed {
		calls, hurry := e.calls, h.hurry
		h.claimed = false
		if h.urgent == 0 {
			e.Unlock()
			timer.Reset(nap)
			select {
			case <-timer.C:
			case <-hurry:
			}
			e.Lock()
		}
		away := e.calls == calls && e.waiters.polling == 0
		if h.needs == 0 && !h.claimed && !h.closed {
			h.resting = true
			e.Unlock()
			<-hurry
			e.Lock()
			h.resting = false
			continue
		}
		// Beside a sleeping caller the helper waits too, rather than nap again and again.
		if !h.closed && (h.urgent > 0 || h.needs > 0 && away) {
			h.waiter, e.attention = e.NewWaiter(1), true
			e.wait(h.waiter)
		}
	}
}

func (e *Engine) stopHelper() {
	e.Lock()
	e.helper.closed = true
	e.helper.cutNap()
	e.dismissHelper()
	e.Unlock()
	e.helper.done.Wait()
}
