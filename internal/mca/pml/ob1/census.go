package ob1

import "github.com/covey-mpi/covey/internal/mca/pml"

// Queues returns how many receives and probes wait on a communicator, and how many messages.
func (m *module) Queues(c *pml.Comm) (posted, unexpected int) {
	ctx := &m.contexts[c.Context.Index()]
	for o := ctx.arrivals.first; o != nil; o = o.next {
		unexpected++
	}
	return ctx.posted, unexpected
}

// Posts returns how many receives and probes have had to wait for their message.
func (m *module) Posts() uint64 { return m.posts }
