package request

import (
	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/progress"
)

var errMixed = errs.New(errs.Request, "the requests belong to different ranks")

// Set is a list of Refs in whatever form an API keeps them. Stale ones are passed over. The
// functions run with the lock held.
type Set struct {
	Len int
	At  func(i int) Ref
}

// engine returns the engine of the first request, or nil if the set has only zero Refs.
func (s Set) engine() *progress.Engine {
	for i := range s.Len {
		if r := s.At(i).Request; r != nil {
			return r.engine
		}
	}
	return nil
}

// WaitAll waits for each operation in turn, and passes report its outcome, ErrStale included.
func (s Set) WaitAll(report func(i int, status Status, err error)) {
	e := s.engine()
	if e != nil {
		e.Lock()
	}
	for i := range s.Len {
		status, err := Empty, ErrStale
		if f := s.At(i); f.Request != nil && f.Request.engine != e {
			err = errMixed
		} else if f.liveLocked() && f.Request.done && f.Request.waiter == nil {
			status, err = f.Request.Finish()
		} else if f.liveLocked() {
			status, err = f.waitLocked()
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
// before any was finished.
func (s Set) Collect(goal Goal, how How, report func(i int, status Status, err error)) (Counts, error) {
	e := s.engine()
	if e == nil {
		return Counts{}, nil
	}
	e.Lock()
	counts, err := s.countLocked(e)
	if err == nil && counts.Done < counts.Live && (goal != Any || counts.Done == 0) {
		e.Poll()
		counts, err = s.countLocked(e)
	}
	if err == nil && how == Wait && counts.Done == 0 && counts.Live > 0 {
		s.awaitOneLocked(e)
		counts, err = s.countLocked(e)
	}
	if err != nil || counts.Live > 0 && (counts.Done == 0 || goal == All && counts.Done < counts.Live) {
		e.UnlockAfterMiss()
		return counts, err
	}
	for i := range s.Len {
		f := s.At(i)
		if !f.liveLocked() || !f.Request.done {
			continue
		}
		status, err := f.Request.Status, f.Request.Err
		if how != Peek {
			status, err = f.Request.Finish()
		} else {
			Watch(f.Request.driver)
		}
		report(i, status, err)
		if goal == Any {
			break
		}
	}
	e.Unlock()
	return counts, nil
}

func (s Set) countLocked(e *progress.Engine) (counts Counts, err error) {
	for i := range s.Len {
		switch f := s.At(i); {
		case f.Request != nil && f.Request.engine != e:
			return counts, errMixed
		case !f.liveLocked():
		case f.Request.waiter != nil:
			return counts, errTaken
		case f.Request.done:
			counts.Done++
			fallthrough
		default:
			counts.Live++
		}
	}
	return counts, nil
}

func (s Set) awaitOneLocked(e *progress.Engine) {
	w := e.NewWaiter(1)
	s.setWaiterLocked(w)
	e.Wait(w)
	s.setWaiterLocked(nil)
}

func (s Set) setWaiterLocked(w *progress.Waiter) {
	for i := range s.Len {
		if f := s.At(i); f.liveLocked() {
			f.Request.waiter = w
		}
	}
}
