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

// lock takes the lock of the set's engine, or returns nil if the set has only zero Refs.
func (s Set) lock() *progress.Engine {
	for i := range s.Len {
		if r := s.At(i).Request; r != nil {
			r.engine.Lock()
			return r.engine
		}
	}
	return nil
}

// WaitAll waits for each operation in turn, and passes report its outcome, ErrStale included.
func (s Set) WaitAll(report func(i int, status Status, err error)) {
	e := s.lock()
	for i := range s.Len {
		status, err := Empty, ErrStale
		if f := s.At(i); f.Request != nil && f.Request.engine != e {
			err = errMixed
		} else if f.live() && f.Request.done && f.Request.waiter == nil {
			status, err = f.Request.Finish()
		} else if f.live() {
			status, err = f.wait()
		}
		report(i, status, err)
	}
	if e != nil {
		e.Unlock()
	}
}

// Census counts the live operations of a set.
type Census struct {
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
func (s Set) Collect(goal Goal, how How, report func(i int, status Status, err error)) (Census, error) {
	e := s.lock()
	if e == nil {
		return Census{}, nil
	}
	census, err := s.count(e)
	if err == nil && census.Done < census.Live && (goal != Any || census.Done == 0) {
		e.Poll()
		census, err = s.count(e)
	}
	if err == nil && how == Wait && census.Done == 0 && census.Live > 0 {
		s.awaitOne(e)
		census, err = s.count(e)
	}
	if err != nil || census.Live > 0 && (census.Done == 0 || goal == All && census.Done < census.Live) {
		e.UnlockAfterMiss()
		return census, err
	}
	for i := range s.Len {
		f := s.At(i)
		if !f.live() || !f.Request.done {
			continue
		}
		status, err := f.Request.Status, f.Request.Err
		if how != Peek {
			status, err = f.Request.Finish()
		} else {
			f.Request.watched()
		}
		if report(i, status, err); goal == Any {
			break
		}
	}
	e.Unlock()
	return census, nil
}

func (s Set) count(e *progress.Engine) (census Census, err error) {
	for i := range s.Len {
		switch f := s.At(i); {
		case f.Request != nil && f.Request.engine != e:
			return census, errMixed
		case !f.live():
		case f.Request.waiter != nil:
			return census, errTaken
		case f.Request.done:
			census.Done++
			fallthrough
		default:
			census.Live++
		}
	}
	return census, nil
}

func (s Set) awaitOne(e *progress.Engine) {
	w := e.NewWaiter(1)
	s.setWaiter(w)
	e.Wait(w)
	s.setWaiter(nil)
}

func (s Set) setWaiter(w *progress.Waiter) {
	for i := range s.Len {
		if f := s.At(i); f.live() {
			f.Request.waiter = w
		}
	}
}
