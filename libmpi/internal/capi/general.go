package capi

import (
	"cmp"
	"runtime"
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/errs"
)

// generalized is a request for an operation of the program's own. Its functions may call MPI, so
// they never run under the rank's lock.
type generalized struct {
	handle                     handle
	query, free, cancel, extra uintptr
	complete                   func(bytes int64, err error)
	state                      atomic.Uint32
}

// A generalized request ends when both of these have happened.
const (
	completed = 1 << iota
	released  // by a wait or by MPI_Request_free
)

func (*call) mpiGrequestStart(query, free, cancel, extra uintptr, out *handle) (err error) {
	t := &tracked{kept: &kept{general: &generalized{query: query, free: free, cancel: cancel, extra: extra}}}
	t.ref, t.general.complete = awaitRank().Generalized()
	t.general.handle, err = persistents.add(t)
	*out = t.general.handle
	return err
}

func (c *call) mpiGrequestComplete(t *tracked) error {
	g := t.generalized()
	if g == nil {
		return errs.New(errs.Request, "request is %#x, which is no generalized request", c.address(0))
	}
	before := g.state.Or(completed)
	if before&completed != 0 {
		return errs.New(errs.Request, "request is %#x, which has already been completed", c.address(0))
	}
	g.complete(0, nil)
	if before&released != 0 {
		return g.end()
	}
	return nil
}

func (t *tracked) generalized() *generalized {
	if t.kept == nil {
		return nil
	}
	return t.general
}

func (g *generalized) invoke(name string, function, argument uintptr) error {
	return callbackError(name, host.Invoke(function, [6]uintptr{g.extra, argument}))
}

func (g *generalized) release() error {
	if g.state.Or(released) == completed {
		return g.end()
	}
	return nil
}

func (g *generalized) end() error {
	persistents.remove(g.handle)
	return g.invoke("free", g.free, 0)
}

// conclude asks the program for the status of a completed request, and ends it unless it is to be kept.
func (g *generalized) conclude(s *status, keep bool) error {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	result := new(status)
	result.setEmpty()
	err := g.invoke("query", g.query, pin(&pinner, result))
	if s != nil {
		result.err = s.err
		*s = *result
	}
	if keep {
		return err
	}
	return cmp.Or(g.release(), err)
}
