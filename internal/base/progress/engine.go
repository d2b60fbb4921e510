// Package progress is the wait loop of a rank: its lock, the sources that it polls, and how
// its callers spin, yield and sleep. It is part of the base and imports only the base.
//
// One lock, the Engine's, guards all of a rank's message state. Unless a method says otherwise
// its caller holds that lock, and sources are called with it held.
package progress

import (
	"sync/atomic"
	"time"
)

// Source is something that makes progress when polled.
type Source interface {
	// Poll does what work it can without blocking, and reports whether there was any.
	Poll() bool
	// Arm makes sure that new work will wake the engine, through its doorbell or a watched
	// descriptor. It reports false if there is work already.
	Arm() bool
	// Disarm undoes Arm. It may be called on a source that is not armed.
	Disarm()
}

// Config says how a rank's callers wait.
type Config struct {
	// Spin is how long a waiter polls in vain before it sleeps.
	Spin time.Duration
	// Oversubscribed says that ranks outnumber cores, so a waiter yields its core between polls.
	Oversubscribed bool
	// CThreads says that the callers are threads of a C program. Each has a goroutine locked to
	// it, for which Go's scheduler is slow, so they yield and sleep through the kernel.
	CThreads bool
	// BeforeSleep, if set, runs on a waiter that is about to sleep, without the lock.
	BeforeSleep func()
	// Guard, if set, runs the background goroutine, and so can deal with a panic in it.
	Guard func(run func())
}

// Engine drives the progress of one rank.
type Engine struct {
	lock

	slots     []slot
	enabled   uint64 // counts the calls of Enable
	burst     int    // polls between yields
	inPoll    bool
	goal      *bool // of the caller that is in Spin
	attention bool  // a waiter is asleep in the kernel, or the helper is polling: see rouse
	misses    uint
	calls     uint // counts the callers' visits, so that the helper can tell when there are none

	works  uint64  // counts the bursts in which a waiter's polls did work
	census *census // nil unless one is running

	config    Config
	waiters   waiters
	callbacks []Callback
	delegated atomic.Bool // callbacks is not empty
	kernel    kernel
	helper    helper
}

// slot holds an enabled source. Its generation makes a stale Token harmless.
type slot struct {
	source     Source
	generation uint64
}

// New returns an engine with no sources.
func New(config Config) (*Engine, error) {
	e := &Engine{config: config, burst: 256}
	if config.Oversubscribed {
		e.burst = 1
	}
	if err := e.kernel.open(config.CThreads); err != nil {
		return nil, err
	}
	return e, nil
}

// Oversubscribed reports whether ranks outnumber cores. It needs no lock.
func (e *Engine) Oversubscribed() bool { return e.config.Oversubscribed }

// Close stops the helper, lets the last waiters leave, and frees the descriptors. Every waiter
// must have been signalled, and the caller does not hold the lock.
func (e *Engine) Close() {
	e.stopHelper()
	e.Lock()
	defer e.Unlock()
	for e.waiters.ready > 0 {
		e.unlockAndYield(true)
		e.Lock()
	}
	e.kernel.close()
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
	e.visit()
	return e.poll()
}

func (e *Engine) poll() bool {
	worked := false
	e.inPoll = true
	// Sources come and go during the loop, so it rereads the slice.
	for i := 0; i < len(e.slots); i++ { //nolint:intrange // the length changes
		if s := e.slots[i].source; s != nil && s.Poll() {
			worked = true
		}
	}
	e.inPoll = false
	return worked
}

// visit notes that a caller is about to poll.
func (e *Engine) visit() {
	e.calls++
	if e.attention {
		e.rouse()
	}
}

// rouse tells the others that a caller now polls. The helper is then not needed, and what a
// sleeper armed may be out of date.
func (e *Engine) rouse() {
	e.attention = false
	e.dismissHelper()
	e.Nudge()
}

// Nudge makes a waiter that sleeps in the kernel poll and arm again. A source calls it when it
// takes on work outside Poll.
func (e *Engine) Nudge() {
	if e.waiters.watcher != nil && !e.waiters.rung {
		e.waiters.rung = true
		e.kernel.doorbell.Ring()
	}
}
