package cm

import (
	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/mca/mtl"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// An envelope has no room for a context's generation. Two other things keep a late message from
// matching in the next communicator: pml.Contexts waits long before it reuses an index, and cm
// first clears out what has arrived under it.

// context is the state of one communicator's matching.
type context struct {
	comm     *pml.Comm // keeps it alive for the receives of direct calls
	receives int       // receives, probes and taken messages that have not ended
	detached bool
	rankOf   func(pmi.Proc) int // in comm; nil until rankIn needs it
}

func (m *module) Attach(c *pml.Comm) {
	c.Context = m.allocator.Allocate(m.maxContext, m.dropLate)
	for c.Context.Index() >= len(m.contexts) {
		m.contexts = append(m.contexts, context{})
	}
	m.contexts[c.Context.Index()] = context{comm: c}
}

// dropLate discards the messages that the library holds under a free index, and reports whether none
// is left. It leaves those that are flagged as synchronous, so that their senders can cancel them.
func (m *module) dropLate(id pml.Context) bool {
	if m.failure != nil {
		return true // nothing will match any more
	}
	m.engine.Nudge()
	anything := m.anything(id)
	standard := mtl.Pattern{Tag: anything.Tag, Ignore: anything.Ignore &^ m.synchronous}
	for m.holds(standard) {
		o := m.newOperation()
		if _, found, err := m.peek(standard, true, o); !found || err != nil {
			o.Recycle()
			return false
		}
		m.fill(o)
		o.Then(discard{})
	}
	return !m.holds(anything)
}

func (m *module) Detach(c *pml.Comm) {
	m.contexts[c.Context.Index()].detached = true
	m.releaseIfIdle(c.Context)
}

func (m *module) releaseIfIdle(id pml.Context) {
	if ctx := &m.contexts[id.Index()]; ctx.detached && ctx.receives == 0 {
		ctx.comm = nil
		m.allocator.Release(id)
	}
}

// rankIn returns the rank that a sender has in a communicator.
func (m *module) rankIn(c *pml.Comm, from mtl.Sender) int {
	ctx := &m.contexts[c.Context.Index()]
	if ctx.rankOf == nil {
		ctx.rankOf = c.Peers.Index()
	}
	return ctx.rankOf(m.proc(from.Rank()))
}

// checkContext returns why nothing can be sent or received under a context, or nil.
func (m *module) checkContext(id pml.Context) error {
	if m.failure == nil && id.Index() > m.maxContext {
		return errs.New(errs.Comm, "in a job of %d ranks, mtl %s has room for %d communicators at once on a rank; free some, or use --mca pml ob1",
			len(m.peers), m.limits.Name, m.maxContext+1)
	}
	return m.failure
}
