package core

import "github.com/covey-mpi/covey/internal/base/request"

// Outcome is what a wait for an operation returns.
type Outcome struct {
	Status request.Status
	Err    error
}

// Record takes over a request, and returns one that also leaves its outcome in kept as it completes.
func (in *Instance) Record(ref request.Ref, kept *Outcome) request.Ref {
	in.engine.Lock()
	defer in.engine.Unlock()
	r := &recorder{kept: kept, part: ref.Request}
	r.Init(in.engine, r)
	ref.Request.Then(r)
	return r.Ref()
}

type recorder struct {
	request.Request
	kept *Outcome
	part *request.Request
}

func (r *recorder) Completed(part *request.Request) {
	r.Status, r.Err = part.Finish()
	*r.kept = Outcome{r.Status, r.Err}
	r.Complete()
}

func (r *recorder) Cancel() error { return r.part.Cancel() }
func (*recorder) Recycle()        {}
