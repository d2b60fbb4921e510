package ob1

import (
	"slices"

	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// annex adds ob1 to a messaging layer that reaches only its own job. It takes all the traffic of
// the communicators that span jobs, under the other layer's context numbers. Every peer is a guest
// to it, since it opens too late to exchange addresses through the launcher.
type annex struct {
	pml.Module
	pml.Hosting
	outer *module
}

// noJob is a number that no job has.
const noJob = 0

func openAnnex(env pml.Env, inner pml.Module) (pml.Module, error) {
	m := newModule(env, noJob)
	own := slices.DeleteFunc(slices.Clone(env.Transports), func(c *btl.Component) bool { return c.Range != btl.Process })
	var err error
	if m.transports, err = btl.Open(m.lobby.env, own); err != nil {
		return nil, err
	}
	return &annex{inner, m, m}, nil
}

func (a *annex) Unwrap() pml.Module { return a.Module }

func (a *annex) of(c *pml.Comm) pml.Module {
	if c.Spans {
		return a.outer
	}
	return a.Module
}

func (a *annex) Attach(c *pml.Comm) {
	a.Module.Attach(c)
	a.outer.adopt(c)
}

func (a *annex) Detach(c *pml.Comm) {
	a.outer.Detach(c)
	a.Module.Detach(c)
}

func (m *module) Expect(comms ...*pml.Comm) {
	for _, c := range comms {
		m.adopt(c)
	}
}

func (a *annex) TrySend(c *pml.Comm, buf datatype.Buffer, dest, tag int) bool {
	return a.of(c).TrySend(c, buf, dest, tag)
}

func (a *annex) Isend(c *pml.Comm, buf datatype.Buffer, dest, tag int, mode pml.Mode) *request.Request {
	return a.of(c).Isend(c, buf, dest, tag, mode)
}

func (a *annex) Irecv(c *pml.Comm, buf datatype.Buffer, source, tag int) *request.Request {
	return a.of(c).Irecv(c, buf, source, tag)
}

func (a *annex) Iprobe(c *pml.Comm, source, tag int, take *pml.Message) *request.Request {
	return a.of(c).Iprobe(c, source, tag, take)
}

func (a *annex) Notify(c *pml.Comm, dest int, notice []byte) { a.of(c).Notify(c, dest, notice) }

func (a *annex) Fail(err error) {
	a.Module.Fail(err)
	a.outer.Fail(err)
}

func (a *annex) Close() {
	a.Module.Close()
	a.outer.Close()
}
