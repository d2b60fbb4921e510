package mpi

import (
	"context"
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/core"
)

// A collective call, or one on a window or a file, cannot be withdrawn. With a context it runs on another
// goroutine, and is abandoned if the context ends first.

var errAbandoned = errs.New(errs.Comm, "an earlier call was abandoned when its context ended, so the ranks are no longer in step")

// apart returns c for a call that not all its ranks make, and that therefore may be abandoned with no harm to it.
func (c *Comm) apart() *Comm { return &Comm{c.inner, c.ctx, &shared{parent: c.parent, calls: c.calls}} }

// agreeing returns c for its agreements. They have an order of their own, so they work after another call was abandoned.
func (c *Comm) agreeing() *Comm {
	if c.agreements.Load() == nil {
		c.agreements.CompareAndSwap(nil, c.apart().shared)
	}
	return &Comm{c.inner, c.ctx, c.agreements.Load()}
}

// limited reports whether such a call must go through abandonable.
func (c *Comm) limited() bool { return c.ctx != nil || c.abandoned.Load() }

// abandonable makes such a call. With a context it may return while f is still running, so f must use no
// memory of the program's. The errors of f are not wrapped yet.
func abandonable[R any](c *Comm, call string, f func() (R, error)) (zero R, err error) {
	if c.contextEnded() && !c.abandoned.Swap(true) {
		return zero, c.wrap(call, context.Cause(c.ctx))
	}
	return startRegardless(c, call, f)
}

// startRegardless is abandonable for a call that other ranks rely on. It starts even if the context has ended.
func startRegardless[R any](c *Comm, call string, f func() (R, error)) (zero R, err error) {
	if c.abandoned.Load() || c.ctx != nil && !c.running.TryRLock() {
		return zero, c.wrap(call, errAbandoned)
	}
	if c.ctx == nil {
		defer c.enter(call).Leave()
		result, err := f()
		return result, c.wrap(call, err)
	}
	var result R
	failure := make(chan error, 1)
	go func() {
		defer c.running.RUnlock()
		thread := c.enter(call)
		var err error
		result, err = f()
		thread.Leave()
		failure <- err
	}()
	defer c.agent().WaitingWith(c.ctx)()
	select {
	case err := <-failure:
		return result, c.wrap(call, err)
	case <-c.ctx.Done():
		c.abandoned.Store(true)
		c.afterCalls(func() {
			if fresh, _ := any(result).(*core.Comm); fresh != nil {
				_ = fresh.Free() // the program never gets it
			}
		})
		return zero, c.wrap(call, context.Cause(c.ctx))
	}
}

// afterCalls calls f on another goroutine, once the abandoned calls have ended.
func (s *shared) afterCalls(f func()) {
	go func() {
		s.running.Lock()
		defer s.running.Unlock()
		f()
	}()
}

// run is abandonable for a call with no result.
func (c *Comm) run(call string, f func() error) error {
	_, err := abandonable(c, call, func() (struct{}, error) { return struct{}{}, f() })
	return err
}

// runRegardless is the same for startRegardless.
func (c *Comm) runRegardless(call string, f func() error) error {
	_, err := startRegardless(c, call, func() (struct{}, error) { return struct{}{}, f() })
	return err
}

// acquire is run for a call that takes a lock. If it is abandoned, it gives the lock back.
func (c *Comm) acquire(call string, lock, unlock func() error) error {
	var held atomic.Bool
	err := c.run(call, func() error {
		err := lock()
		held.Store(err == nil)
		return err
	})
	if err != nil && c.abandoned.Load() {
		c.afterCalls(func() {
			if held.Load() {
				_ = unlock() // nobody is left to hear of an error
			}
		})
	}
	return err
}

// release is run for a call that gives up a lock, which it does whatever has been abandoned.
func (c *Comm) release(call string, unlock func() error) error {
	if c.abandoned.Load() {
		go unlock() //nolint:errcheck // the caller gets errAbandoned
		return c.wrap(call, errAbandoned)
	}
	return c.runRegardless(call, unlock)
}
