package request

// These methods serve direct calls (package goruntime), which hold the lock.

// DirectDriver is a Driver whose requests a direct call can finish.
type DirectDriver interface {
	// RecycleDirect is Recycle.
	RecycleDirect()
}

// Unwatched reports whether nobody has to be told when the operation completes.
func (r *Request) Unwatched() bool { return r.waiter == nil && r.observer == nil }

// CompleteDirect is Complete for a request that is Unwatched.
func (r *Request) CompleteDirect() {
	r.done = true
	r.engine.Completed++
}

// Direct reports whether f is live, and a direct call can finish it once it completes.
func (f Ref) Direct() bool {
	r := f.Request
	return r.generation == f.Generation && r.direct != nil && r.Err == nil && r.waiter == nil
}

// DeferDirect is the engine's, for this operation.
func (r *Request) DeferDirect() bool { return r.engine.DeferDirect(&r.done) }

// SpinDirect polls briefly unless the operation has completed, and reports whether it has.
func (r *Request) SpinDirect() bool { return r.done || r.engine.SpinDirect(&r.done) }

// DrainDirect polls until the operation has completed or nothing is left, and reports whether it got that far.
func (r *Request) DrainDirect() bool { return r.done || r.engine.DrainDirect(&r.done) }

// FinishDirect is Finish for a request that is Direct.
func (r *Request) FinishDirect() Status {
	status := r.Status
	r.done, r.Status = false, Empty
	r.engine.Completed--
	r.generation++
	r.direct.RecycleDirect()
	return status
}
