package progress

// Source is something that makes progress when polled, such as a transport. Its methods are called
// with the lock held.
type Source interface {
	// Poll does what work it can without blocking, and reports whether there was any.
	Poll() bool
	// Arm makes sure that new work will wake the engine, through its doorbell or a watched
	// descriptor. It reports false if there is work already.
	Arm() bool
	// Disarm undoes Arm. It may be called on a source that is not armed.
	Disarm()
}

// slot holds an enabled source. Its generation makes a stale Token harmless.
type slot struct {
	source     Source
	generation uint64
}

// Token stands for an enabled source. The zero Token stands for none.
type Token struct {
	engine     *Engine
	index      int
	generation uint64
}

// Enable has s polled until the token is released. A source may enable and release from
// within its Poll.
func (e *Engine) Enable(s Source) Token {
	index := 0
	for index < len(e.slots) && e.slots[index].source != nil {
		index++
	}
	if index == len(e.slots) {
		e.slots = append(e.slots, slot{})
	}
	e.enabled++
	e.slots[index] = slot{s, e.enabled}
	e.chooseDirect(index, s)
	e.Nudge()
	return Token{e, index, e.enabled}
}

// Held reports whether t has been issued and not released.
func (t *Token) Held() bool { return t.engine != nil }

// Release disables the source. Releasing a token again, or a copy of it, does nothing.
func (t *Token) Release() {
	e := t.engine
	t.engine = nil
	if e == nil || t.index >= len(e.slots) || e.slots[t.index].generation != t.generation {
		return
	}
	e.slots[t.index] = slot{}
	for len(e.slots) > 0 && e.slots[len(e.slots)-1].source == nil {
		e.slots = e.slots[:len(e.slots)-1]
	}
	e.chooseDirect(t.index, nil)
}

// Sources returns the number of enabled sources.
func (e *Engine) Sources() int {
	n := 0
	for _, s := range e.slots {
		if s.source != nil {
			n++
		}
	}
	return n
}

// Poll gives each source one turn, and reports whether any did work. From within a source's
// own turn it does nothing.
func (e *Engine) Poll() bool {
	if e.inPoll {
		return false
	}
	e.enter()
	return e.poll()
}

func (e *Engine) poll() bool {
	e.Promote()
	worked := false
	e.inPoll, e.pollDue = true, false
	// Sources come and go during the loop, so it rereads the slice.
	for i := 0; i < len(e.slots); i++ { //nolint:intrange // the length changes
		if s := e.slots[i].source; s != nil && s.Poll() {
			worked = true
		}
	}
	e.inPoll = false
	return worked
}

// enter notes that a caller is about to poll.
func (e *Engine) enter() {
	e.calls++
	if e.background {
		e.takeOver()
	}
}

// takeOver tells the helper and the watcher that a caller now polls. The helper is then not needed,
// and what the watcher armed may be out of date.
func (e *Engine) takeOver() {
	e.background = false
	e.dismissHelper()
	e.Nudge()
}

// Nudge makes the watcher, if there is one, poll and arm the sources again. A source must call it
// when it takes on work outside Poll, since what it armed earlier may not cover that work.
func (e *Engine) Nudge() {
	if e.waiters.watcher != nil && !e.waiters.rung {
		e.waiters.rung = true
		e.kernel.doorbell.Ring()
	}
}
