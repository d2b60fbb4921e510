// Package observe tells tools when each of a program's calls begins and ends, and on which thread.
// Each API brackets its calls with Enter and Leave. The package imports only the base.
package observe

import (
	"strings"
	"sync"
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/goruntime"
)

// Observer is told of each call on the thread that makes it, without the rank's lock. A call made
// within another, by an API or by a callback, is part of the outer one.
type Observer interface {
	Enter(t *Thread)
	Leave(t *Thread)
}

// Thread is a thread or a goroutine that calls MPI. A goroutine that starts after another has ended
// may get the same Thread, since the runtime reuses its identity.
type Thread struct {
	// Index counts a rank's threads from 0, in the order of their first calls.
	Index int
	// Call is the function that the thread is in, as its API spells it: MPI_Send, or Send.
	Call string

	raceSync
	id    uintptr
	calls *Calls
}

// Title returns the name by which a program knows a Thread's Call.
func Title(call string) string {
	if strings.HasPrefix(call, "MPI_") {
		return call
	}
	return "mpi." + call
}

// Calls passes one rank's calls to its observers.
type Calls struct {
	Observers []Observer // fixed before the first call

	recent  [64]atomic.Pointer[Thread] // a cache of threads, by a hash of the id
	mu      sync.Mutex                 // guards threads
	threads map[uintptr]*Thread
}

// Enter begins a call. The result is nil within another call, and the caller Leaves it all the same.
func (c *Calls) Enter(call string) *Thread {
	t := c.thread(true)
	t.acquire()
	if t.Call != "" {
		return nil
	}
	t.Call = call
	for _, o := range c.Observers {
		o.Enter(t)
	}
	return t
}

// Leave ends the call that Enter began.
func (t *Thread) Leave() {
	if t != nil {
		t.leave()
	}
}

// leave is not inlined, so that Leave is.
//
//go:noinline
func (t *Thread) leave() {
	for _, o := range t.calls.Observers {
		o.Leave(t)
	}
	t.Call = ""
	t.release()
}

// Current returns the calling thread, or nil if it is in no call, as the one that makes progress
// in the background never is. It may run under the rank's lock.
func (c *Calls) Current() *Thread {
	t := c.thread(false)
	if t == nil {
		return nil
	}
	t.acquire()
	if t.Call == "" {
		return nil
	}
	return t
}

func (c *Calls) thread(create bool) *Thread {
	id := goruntime.GoroutineID()
	slot := &c.recent[uint32(id)*0x9e3779b1>>26]
	if t := slot.Load(); t != nil && t.id == id {
		return t
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.threads[id]
	if t == nil && !create {
		return nil
	}
	if t == nil {
		if c.threads == nil {
			c.threads = map[uintptr]*Thread{}
		}
		t = &Thread{Index: len(c.threads), id: id, calls: c}
		c.threads[id] = t
	}
	slot.Store(t)
	return t
}
