package core

import (
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// Params returns the values that the rank started with.
func (in *Instance) Params() *param.Registry { return in.params }

// Traffic returns the rank's counts of messages.
func (in *Instance) Traffic() pml.Traffic {
	in.engine.Lock()
	defer in.engine.Unlock()
	return in.pml.Counted()
}

// Posts returns how many receives and probes have had to wait, or false if the network matches them.
func (in *Instance) Posts() (uint64, bool) {
	in.engine.Lock()
	defer in.engine.Unlock()
	counts, ok := in.pml.CountQueues(&in.self.p)
	return counts.Posts, ok
}

// Queues returns how many receives wait on c and how many messages, or false if it cannot tell.
func (c *Comm) Queues() (posted, unexpected int, ok bool) {
	if c.lock() != nil {
		return 0, 0, false
	}
	defer c.unlock()
	counts, ok := c.instance.pml.CountQueues(&c.p)
	return counts.Posted, counts.Unexpected, ok
}
