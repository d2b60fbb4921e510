package mpi

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// RunPool runs lead on rank 0, and has the other ranks call work for each task that it submits. It is collective,
// and returns once lead has returned and the tasks that had started have ended, or the context of c has. In a job of one rank, that one
// works too. Tasks and results travel as [SendValue] sends them.
//
// If the job is [Comm.FaultTolerant], the task of a worker that dies goes to another, so work may be called more than
// once for it. A task fails with [ErrProcFailed] once three workers have died with it, or when none is left.
func RunPool[Task, Result any](c *Comm, work func(Task) (Result, error), lead func(*Pool[Task, Result]) error) error {
	if err := c.inner.CheckIntra(); err != nil {
		return c.wrap("RunPool", err)
	}
	dup := c.Dup
	if c.FaultTolerant() {
		dup = c.Shrink // which no loss can fail
	}
	own, err := dup()
	if err != nil {
		return err
	}
	own.ctx = c.ctx
	own.inner.SetOwner(pml.OwnedByLibrary) // a message that an ended context leaves over is no mistake of the program's
	if own.Rank() != 0 {
		defer own.Free() //nolint:errcheck // nothing else uses it
		return serveTasks(own, work)
	}
	p := &Pool[Task, Result]{comm: own, workers: max(own.Size()-1, 1)}
	p.changed.L = &p.mu
	var feeders sync.WaitGroup
	for worker := 1; worker < own.Size(); worker++ {
		feeders.Go(func() {
			p.feed(worker, func(task parcel) (parcel, error) { return askWorker(own, worker, task) })
			// The worker may have died. Or it has no context, and waits although the leader's has ended.
			_ = Send[byte](own.WithContext(context.Background()), nil, worker, stopTag)
		})
	}
	if own.Size() == 1 {
		feeders.Go(func() {
			p.feed(0, func(task parcel) (parcel, error) {
				if own.contextEnded() {
					return nil, context.Cause(own.ctx)
				}
				return doTask(own, work, task), nil
			})
		})
	}
	// The workers are also stopped if lead panics, but the panic does not wait for their tasks.
	ended := make(chan struct{})
	end := sync.OnceFunc(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.closeLocked(errs.New(errs.Other, "the pool ended before the task began"))
		go func() {
			defer close(ended)
			feeders.Wait()
			_ = own.Free() // nothing else uses it
		}()
	})
	defer end()
	err = lead(p)
	end()
	<-ended
	return err
}

// The tags of a pool's messages.
const (
	taskTag = iota // and of its result
	stopTag
)

// maxLosses is how many workers may die with one task. It may be what kills them.
const maxLosses = 3

func serveTasks[Task, Result any](c *Comm, work func(Task) (Result, error)) error {
	for {
		task, status, err := RecvNew[byte](c, 0, AnyTag)
		if err != nil || status.Tag == stopTag {
			return err
		}
		// A leader whose context has ended receives no more results.
		if err := Bsend(c, doTask(c, work, task), 0, taskTag); err != nil {
			return err
		}
	}
}

func doTask[Task, Result any](c *Comm, work func(Task) (Result, error), encoded parcel) (outcome parcel) {
	defer func() {
		if value := recover(); value != nil {
			outcome = c.failedParcel(fmt.Errorf("panic: %v\n\n%s", value, debug.Stack()))
		}
	}()
	var result Result
	task, err := unpack[Task](encoded)
	if err == nil {
		result, err = work(task)
	}
	if err != nil {
		return c.failedParcel(err)
	}
	return pack(c, result)
}

func askWorker(c *Comm, worker int, task parcel) (parcel, error) {
	if err := Send(c, task, worker, taskTag); err != nil {
		return nil, err
	}
	outcome, _, err := RecvNew[byte](c, worker, taskTag)
	return outcome, err
}

// Pool hands tasks to whichever worker of [RunPool] is free, in the order of their submission. Any goroutine may use it.
type Pool[Task, Result any] struct {
	comm *Comm

	mu      sync.Mutex // guards the rest
	changed sync.Cond  // there is a task, or the pool has closed
	queue   []*Future[Result]
	workers int   // that are not known to be lost
	closed  error // why no task can begin any more, or nil
}

// Submit queues a task, and returns at once. The task may then be changed.
func (p *Pool[Task, Result]) Submit(task Task) *Future[Result] {
	f := &Future[Result]{comm: p.comm, task: pack(p.comm, task), done: make(chan struct{})}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case f.task.failure() != nil:
		f.settle(nil, f.task.failure())
	case p.closed != nil:
		f.settle(nil, p.closed)
	default:
		p.queue = append(p.queue, f)
		p.changed.Signal()
	}
	return f
}

// Map submits all the tasks, and returns their results in the same order, or the error of the first that failed.
func (p *Pool[Task, Result]) Map(ctx context.Context, tasks []Task) ([]Result, error) {
	futures, results := make([]*Future[Result], len(tasks)), make([]Result, len(tasks))
	for i, task := range tasks {
		futures[i] = p.Submit(task)
	}
	for i, f := range futures {
		var err error
		results[i], err = f.Wait(ctx)
		if err != nil {
			return nil, fmt.Errorf("task %d: %w", i, err)
		}
	}
	return results, nil
}

// feed gives one worker task after task, until the pool closes or the worker is lost.
func (p *Pool[Task, Result]) feed(worker int, ask func(task parcel) (parcel, error)) {
	for f := p.next(); f != nil; f = p.next() {
		if failed, _ := p.comm.Failed(); slices.Contains(failed, worker) { // it died idle, which is no fault of the task
			p.retire(f, errs.New(errs.ProcFailed, "rank %d has been lost", worker))
			return
		}
		outcome, err := ask(f.task)
		if err != nil {
			f.losses++
			p.retire(f, err)
			return
		}
		f.settle(outcome, nil)
	}
}

// next waits for a task, and returns nil once the pool has closed.
func (p *Pool[Task, Result]) next() (f *Future[Result]) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.queue) == 0 && p.closed == nil {
		p.changed.Wait()
	}
	if len(p.queue) > 0 {
		f, p.queue[0] = p.queue[0], nil
		p.queue = p.queue[1:]
	}
	return f
}

// retire takes a worker out of the pool because of err, and gives its task to another if it may.
func (p *Pool[Task, Result]) retire(f *Future[Result], err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if lost := errors.Is(err, ErrProcFailed) || errors.Is(err, ErrProcAborted); !lost || f.losses == maxLosses || p.closed != nil {
		f.settle(nil, err)
	} else {
		p.queue = slices.Insert(p.queue, 0, f)
		p.changed.Signal()
	}
	p.workers--
	if p.workers == 0 {
		p.closeLocked(fmt.Errorf("no worker is left: %w", err))
	}
}

func (p *Pool[Task, Result]) closeLocked(err error) {
	for _, f := range p.queue {
		f.settle(nil, err)
	}
	p.queue, p.closed = nil, err
	p.changed.Broadcast()
}

// Future is the result of a task that has been submitted to a [Pool].
type Future[Result any] struct {
	comm   *Comm
	task   parcel
	losses int // the workers that have died with it

	done   chan struct{} // closed once these are set
	result Result
	err    error
}

func (f *Future[Result]) settle(outcome parcel, err error) {
	if err == nil {
		f.result, err = unpack[Result](outcome)
	}
	f.task, f.err = nil, f.comm.wrap("Future.Wait", err)
	close(f.done)
}

// Done returns a channel that is closed when the task has ended, for use in a select.
func (f *Future[Result]) Done() <-chan struct{} { return f.done }

// Wait returns the task's result. An error or a panic of the task arrives as an error that has its text. If the
// context ends first, the error wraps its cause, and the task goes on.
func (f *Future[Result]) Wait(ctx context.Context) (zero Result, err error) {
	defer f.comm.agent().WaitingWith(ctx)()
	select {
	case <-f.done:
	case <-ctx.Done():
	}
	select {
	case <-f.done:
		return f.result, f.err
	default:
		return zero, f.comm.wrap("Future.Wait", context.Cause(ctx))
	}
}
