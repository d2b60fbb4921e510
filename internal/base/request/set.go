package request

import (
	"context"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/progress"
)

var errMixed = errs.New(errs.Request, "the requests belong to different ranks")

// Set is a list of Refs in whatever form an API keeps them. Stale ones are passed over. The
// functions run with the lock held.
type Set struct {
	Len int
	At  func(i int) Ref
	// Skip is for Collect. It returns an index from i on, up to Len, before which all Refs are Inactive.
	// A long set is often mostly so, and a loop of the API's own passes those far faster than calls of At.
	Skip func(i int, locked *progress.Engine) int
	// KeepsPending makes the set's waits and tests those of a [Pending].
	KeepsPending bool
}

// Inactive reports whether f is the zero Ref, or a stale one of an engine, which is locked or nil.
func (f Ref) Inactive(locked *progress.Engine) bool {
	return f.Request == nil || f.Request.engine == locked && f.Request.generation != f.Generation
}

// engine returns the engine of the first request from an index on, or nil if there are only zero Refs.
func (s Set) engine(from int) *progress.Engine {
	for i := from; i < s.Len; i++ {
		if r := s.At(i).Request; r != nil {
			return r.engine
		}
	}
	return nil
}

// WaitAll waits for each operation in turn, and passes report its outcome, ErrStale included.
func (s Set) WaitAll(report func(i int, status Status, err error)) {
	e := s.engine(0)
	if e != nil {
		e.Lock()
	}
	for i := range s.Len {
		status, err := Empty, ErrStale
		if f := s.At(i); f.Request != nil && f.Request.engine != e {
			err = errMixed
		} else if f.liveLocked() && f.Request.done && f.Request.waiter == nil && !f.Request.interrupted {
			status, err = f.Request.Finish()
		} else if f.liveLocked() {
			status, err = f.waitLocked(s.KeepsPending)
		}
		report(i, status, err)
	}
	if e != nil {
		e.Unlock()
	}
}

// Counts says how many operations of a set are live, and how many of those have completed.
type Counts struct {
	Live, Done int
}

// Goal is what a Collect is after.
type Goal int

// The goals.
const (
	Any  Goal = iota // the first completed operation
	Some             // every completed operation
	All              // every operation, but only if all have completed
)

// How says what Collect does beyond looking.
type How int

// The ways to collect.
const (
	Peek How = iota // poll once, and leave the operations as they are
	Test            // poll once, and finish what is reported
	Wait            // wait for a completion, and finish what is reported; not for All
)

// Collect passes report the outcomes that the goal asks for. It returns the state of the set
// before any was finished. For Any that counts only up to the first completed operation.
func (s Set) Collect(goal Goal, how How, report func(i int, status Status, err error)) (Counts, error) {
	e := s.engine(s.Skip(0, nil))
	if e == nil {
		return Counts{}, nil
	}
	e.Lock()
	// A long set is dear to read, so this first look stops as soon as it knows whether to poll.
	counts, first, err := s.countLocked(e, goal == Any, goal != Any)
	if err == nil && counts.Done < counts.Live && (goal != Any || counts.Done == 0) {
		e.Poll()
		counts, first, err = s.countLocked(e, goal == Any, false)
	}
	for err == nil && how == Wait && counts.Done == 0 && counts.Live > 0 {
		s.awaitOneLocked(e)
		counts, first, err = s.countLocked(e, goal == Any, false)
	}
	if err != nil || counts.Live > 0 && (counts.Done == 0 || goal == All && counts.Done < counts.Live) {
		e.UnlockAfterMiss()
		return counts, err
	}
	for i, left := first, counts.Done; left > 0 && i < s.Len; i++ {
		f := s.At(i)
		if !f.liveLocked() || !f.Request.done {
			continue
		}
		status, err := f.Request.collect(how != Peek, s.KeepsPending)
		report(i, status, err)
		left--
	}
	e.Unlock()
	return counts, nil
}

// countLocked also returns the index of the first completed operation. It may be told to stop after
// the first that has completed, or the first that has not.
func (s Set) countLocked(e *progress.Engine, untilDone, untilPending bool) (counts Counts, first int, err error) {
	for i := 0; i < s.Len; i++ {
		f := s.At(i)
		switch {
		case f.Inactive(e):
			i = s.Skip(i+1, e) - 1
			continue
		case f.Request.engine != e:
			return counts, first, errMixed
		case f.Request.waiter != nil:
			return counts, first, errTaken
		}
		counts.Live++
		if f.Request.done {
			if counts.Done == 0 {
				first = i
			}
			counts.Done++
		}
		if untilDone && f.Request.done || untilPending && !f.Request.done {
			break
		}
	}
	return counts, first, nil
}

// Await returns once an operation has completed or none is live, and leaves them as they are. If the
// context ends first, it returns the cause.
func (s Set) Await(ctx context.Context) error {
	e := s.engine(s.Skip(0, nil))
	if e == nil {
		return nil
	}
	e.Lock()
	defer e.Unlock()
	e.Poll()
	for {
		counts, _, err := s.countLocked(e, true, false)
		if err != nil || counts.Live == 0 || counts.Done > 0 {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		w, waiting := e.NewWaiter(1), true
		stop := context.AfterFunc(ctx, func() {
			e.Lock()
			defer e.Unlock()
			if waiting {
				e.Signal(w)
			}
		})
		s.setWaiterLocked(e, w)
		e.Wait(w)
		s.setWaiterLocked(e, nil)
		waiting = false
		stop()
	}
}

func (s Set) awaitOneLocked(e *progress.Engine) {
	w := e.NewWaiter(1)
	s.setWaiterLocked(e, w)
	e.Wait(w)
	s.setWaiterLocked(e, nil)
}

func (s Set) setWaiterLocked(e *progress.Engine, w *progress.Waiter) {
	for i := s.Skip(0, e); i < s.Len; i++ {
		if f := s.At(i); f.liveLocked() {
			f.Request.waiter = w
		}
	}
}
