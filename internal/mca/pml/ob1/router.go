package ob1

import (
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// router adds ob1 to a messaging layer that reaches only its own job. Ob1 takes all the traffic of
// the communicators that span jobs, under the other layer's contexts.
type router struct {
	pml.Module
	ob1 *module
	job uint32
	// local says, by rank in the job, with whom ob1 also takes the traffic of every other communicator.
	// It is nil except in a hostRouter.
	local []bool
}

// noJob is a number that no job has. Under a router, it puts every peer in module.others.
const noJob = 0

func openRouter(env pml.Env, inner pml.Module) (pml.Module, error) {
	m := newModule(env, noJob)
	return &router{Module: inner, ob1: m, job: env.PMI.Self().Job}, env.Peers.OpenLate(m)
}

// overOb1 reports whether ob1 carries the messages to and from a rank of c. For a rank that is none,
// such as AnySource, it is true only if c spans jobs.
func (r *router) overOb1(c *pml.Comm, rank int) bool {
	return c.Spans || r.local != nil && rank >= 0 && r.local[c.Peers.Proc(rank).Rank]
}

func (r *router) of(c *pml.Comm, rank int) pml.Module {
	if r.overOb1(c, rank) {
		return r.ob1
	}
	return r.Module
}

func (r *router) to(peer pmi.Proc) pml.Module {
	if peer.Job != r.job || r.local != nil && r.local[peer.Rank] {
		return r.ob1
	}
	return r.Module
}

func (r *router) Attach(c *pml.Comm) {
	r.Module.Attach(c)
	r.ob1.share(c)
}

func (r *router) Detach(c *pml.Comm) {
	r.ob1.Detach(c)
	r.Module.Detach(c)
}

func (r *router) Adopt(c *pml.Comm)             { r.ob1.Adopt(c) }
func (r *router) Leave(farewells pml.Farewells) { r.ob1.Leave(farewells) }

func (r *router) Connect(peer pmi.Proc) error { return r.to(peer).Connect(peer) }

func (r *router) Transport(peer pmi.Proc) string { return r.to(peer).Transport(peer) }

func (r *router) TrySend(c *pml.Comm, buf datatype.Buffer, dest, tag int) bool {
	return r.of(c, dest).TrySend(c, buf, dest, tag)
}

func (r *router) Isend(c *pml.Comm, buf datatype.Buffer, dest, tag int, mode pml.Mode) *request.Request {
	return r.of(c, dest).Isend(c, buf, dest, tag, mode)
}

func (r *router) Irecv(c *pml.Comm, buf datatype.Buffer, source, tag int) *request.Request {
	return r.of(c, source).Irecv(c, buf, source, tag)
}

func (r *router) Iprobe(c *pml.Comm, source, tag int, take *pml.Message) *request.Request {
	return r.of(c, source).Iprobe(c, source, tag, take)
}

func (r *router) Notify(c *pml.Comm, dest int, notice []byte) { r.of(c, dest).Notify(c, dest, notice) }

func (r *router) Counted() pml.Traffic { return pml.Sum(r.Module.Counted(), r.ob1.Traffic) }

func (r *router) Review(c *pml.Comm) {
	r.ob1.Review(c)
	r.Module.Review(c)
}

func (r *router) Fail(err error) {
	r.Module.Fail(err)
	r.ob1.Fail(err)
}

func (r *router) Close() {
	r.Module.Close()
	r.ob1.Close()
}
