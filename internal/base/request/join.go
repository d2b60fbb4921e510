package request

import "github.com/covey-mpi/covey/internal/base/progress"

// Join is a request that completes when its parts have. With no parts it stands for an
// operation that needs no driver.
type Join struct {
	Request
	first   *Request // nil unless it has a first part that is not finished
	pending int
	after   func(error) error
	pool    *Joins
}

// Joins recycles a rank's Join requests. It needs the engine's lock.
type Joins struct {
	Engine *progress.Engine
	free   []*Join
}

// Pending returns a request for the caller to complete.
func (p *Joins) Pending() *Request { return &p.get().Request }

func (p *Joins) get() *Join {
	if n := len(p.free); n > 0 {
		j := p.free[n-1]
		p.free = p.free[:n-1]
		return j
	}
	j := &Join{pool: p}
	j.Init(p.Engine, j)
	return j
}

// Completed returns a request that has completed with this status.
func (p *Joins) Completed(status Status) *Request {
	j := p.get()
	j.Status = status
	j.Complete()
	return &j.Request
}

// Both takes over two requests, and returns one with the status of the first and the error of either.
func (p *Joins) Both(first, second *Request) *Request {
	j := p.get()
	j.first, j.pending = first, 2
	first.Then(j)
	second.Then(j)
	return &j.Request
}

// After takes over a request, and returns one that completes once f has run on its error.
func (p *Joins) After(part *Request, f func(error) error) *Request {
	j := p.get()
	j.first, j.pending, j.after = part, 1, f
	part.Then(j)
	return &j.Request
}

// Completed takes the outcome of a part. The first of two is finished only with the join, so that a
// tool sees its message in the call that collects it.
func (j *Join) Completed(part *Request) {
	err := part.Err
	if part == j.first {
		j.Status = part.Status
	}
	if j.after != nil {
		j.first = nil
	}
	if part != j.first {
		_, _ = part.Finish()
	}
	if j.Err == nil {
		j.Err = err
	}
	j.pending--
	if j.pending > 0 {
		return
	}
	if after := j.after; after != nil {
		j.after = nil
		j.Err = after(j.Err)
	}
	j.Complete()
}

// Cancel tries to withdraw the first part. The second goes on.
func (j *Join) Cancel() error {
	if j.first == nil {
		return nil
	}
	return j.first.Cancel()
}

// Watched passes the news on to the first part.
func (j *Join) Watched() {
	if j.first != nil {
		j.first.driver.Watched()
	}
}

// Recycle returns the request to its pool.
func (j *Join) Recycle() {
	if j.first != nil {
		_, _ = j.first.Finish() // the join has its outcome
		j.first = nil
	}
	j.pool.free = append(j.pool.free, j)
}
