package ob1

import (
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// router adds ob1 to a messaging layer that reaches only its own job. Ob1 takes all the traffic of
// the communicators that span jobs, under the other layer's contexts.
type router struct {
	pml.Module
	ob1 *module
}

// noJob is a number that no job has. Under a router, it puts every peer in module.others.
const noJob = 0

func openRouter(env pml.Env, inner pml.Module) (pml.Module, error) {
	m := newModule(env, noJob)
	return &router{inner, m}, env.Peers.OpenLate(m)
}

func (r *router) of(c *pml.Comm) pml.Module {
	if c.Spans {
		return r.ob1
	}
	return r.Module
}

func (r *router) Attach(c *pml.Comm) {
	r.Module.Attach(c)
	r.ob1.Adopt(c)
}

func (r *router) Detach(c *pml.Comm) {
	r.ob1.Detach(c)
	r.Module.Detach(c)
}

func (r *router) Adopt(c *pml.Comm) { r.ob1.Adopt(c) }
func (r *router) Leave()            { r.ob1.Leave() }

func (r *router) TrySend(c *pml.Comm, buf datatype.Buffer, dest, tag int) bool {
	return r.of(c).TrySend(c, buf, dest, tag)
}

func (r *router) Isend(c *pml.Comm, buf datatype.Buffer, dest, tag int, mode pml.Mode) *request.Request {
	return r.of(c).Isend(c, buf, dest, tag, mode)
}

func (r *router) Irecv(c *pml.Comm, buf datatype.Buffer, source, tag int) *request.Request {
	return r.of(c).Irecv(c, buf, source, tag)
}

func (r *router) Iprobe(c *pml.Comm, source, tag int, take *pml.Message) *request.Request {
	return r.of(c).Iprobe(c, source, tag, take)
}

func (r *router) Notify(c *pml.Comm, dest int, notice []byte) { r.of(c).Notify(c, dest, notice) }

func (r *router) Fail(err error) {
	r.Module.Fail(err)
	r.ob1.Fail(err)
}

func (r *router) Close() {
	r.Module.Close()
	r.ob1.Close()
}
