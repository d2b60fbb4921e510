package core

import "github.com/covey-mpi/covey/internal/base/request"

// Generalized returns a request for an operation of the program's own, and the function that
// completes it, which is called once.
func (in *Instance) Generalized() (ref request.Ref, complete func()) {
	in.engine.Lock()
	defer in.engine.Unlock()
	r := in.joins.Pending()
	return r.Ref(), func() {
		in.engine.Lock()
		defer in.engine.Unlock()
		r.Complete()
	}
}
