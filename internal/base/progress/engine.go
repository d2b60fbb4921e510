// Package progress is the wait loop of a rank. It is part of the base, and imports only the base.
//
// A rank has one [Engine], which has these parts, a file for each:
//
//   - The lock guards all of the rank's message state. Every method of this package needs it,
//     unless its comment says otherwise.
//   - Sources are what the engine polls: the transports, and whatever else has work in hand.
//   - Waiters are the callers that wait for an operation. They do the polling themselves, so the
//     message path has no switch of threads. When nothing happens, they sleep.
//   - The kernel's epoll set wakes a sleeping rank. It holds the rank's doorbell, an eventfd that
//     peers write to, and the descriptors of its sockets.
//   - The helper is one background goroutine. It waits like a caller while work needs progress and
//     the program is outside MPI.
//   - A deferred operation is one that a direct call has begun and left.
//   - Callbacks are work that calls the program, and so must run on one of the program's threads.
//
// wait.go has the states of a waiter and their invariants. wait.pml is a model that checks them.
package progress

import (
	"sync/atomic"
	"time"
)

// Config says how a rank's callers wait.
type Config struct {
	// Spin is how long a waiter polls in vain before it sleeps.
	Spin time.Duration
	// Oversubscribed says that ranks outnumber cores, so a waiter yields its core between polls.
	Oversubscribed bool
	// Round is about how long a rank that is ready may wait for a core. A timer that fires more often than that
	// finds nothing changed, and those of hundreds of ranks would leave the cores no time for work.
	Round time.Duration
	// CThreads says that the callers are threads of a C program. Each has a goroutine locked to
	// it, for which Go's scheduler is slow, so they yield and sleep through the kernel.
	CThreads bool
	// Guard, if set, runs the helper and the functions given to Work, and so can deal with a panic in them.
	Guard func(run func())
}

// Engine drives the progress of one rank. Its lock guards every field that is not atomic, except
// config and the bursts, which never change.
type Engine struct {
	lock
	// Completed is for package request. It is at least the number of operations that have completed and are yet to
	// be finished, so a search for those can end once it has found so many.
	Completed int

	allowsDirect bool
	direct       DirectSource // what a direct call polls: the first of pair, or both; nil without a first
	pair         directPair   // the sources in the first two slots, where they are such
	unpolled     bool         // there are other sources than those
	deferred     *bool        // the deferred operation's completion, or nil
	deferrer     Deferrer
	pollDue      bool // a direct poll has left work
	directBurst  int  // burst for direct polls, which are quicker

	slots   []slot
	enabled uint64 // counts the calls of Enable
	burst   int    // how many polls a waiter makes before it considers yielding
	inPoll  bool   // a source's Poll is running
	goal    *bool  // what the caller in Spin waits for, or nil
	// background is set when a watcher goes to sleep or the helper starts to wait. The next caller
	// that polls clears it and tells them, so any other pays for one test of a flag.
	background bool
	misses     uint // counts the calls of UnlockAfterMiss
	calls      uint // counts the callers' polls and waits, so that the helper can tell when there are none

	works       uint64       // counts the bursts in which a waiter's polls did work
	dozing      bool         // see Doze
	onMiss      func()       // see OnNextMiss
	description *description // nil unless DescribeWaiters is running

	config       Config
	waiters      waiters
	callbacks    []Callback
	hasCallbacks atomic.Bool // callbacks is not empty
	kernel       kernel
	helper       helper
	mayAddSpare  atomic.Bool      // see spare.go
	spareInUse   bool             // likewise
	workers      map[uintptr]bool // the goroutines that are in Work
}

// New returns an engine with no sources.
func New(config Config) (*Engine, error) {
	e := &Engine{config: config, burst: 256, directBurst: 512}
	if config.Oversubscribed {
		e.burst, e.directBurst = 1, 1
	}
	if err := e.kernel.open(config.CThreads); err != nil {
		return nil, err
	}
	return e, nil
}

// Oversubscribed reports whether ranks outnumber cores. It needs no lock.
func (e *Engine) Oversubscribed() bool { return e.config.Oversubscribed }

// Round returns that of the Config. It needs no lock.
func (e *Engine) Round() time.Duration { return e.config.Round }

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
