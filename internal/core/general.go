package core

import "github.com/covey-mpi/covey/internal/base/request"

// Generalized returns a request for an operation that runs outside the engine, as one of the
// program's own or an access to a file does, and the function that completes it, which is called once.
func (in *Instance) Generalized() (ref request.Ref, complete func(bytes int64, err error)) {
	in.engine.Lock()
	defer in.engine.Unlock()
	r := in.joins.Pending()
	in.generalized++
	return r.Ref(), func(bytes int64, err error) {
		in.engine.Lock()
		defer in.engine.Unlock()
		in.generalized--
		r.Status.Bytes = bytes
		r.Fail(err)
	}
}

// AnyGeneralizedLocked reports whether such an operation is under way.
func (in *Instance) AnyGeneralizedLocked() bool { return in.generalized > 0 }
