package core

import (
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// census is a messaging layer that matches messages itself, and so can count them.
type census interface {
	Queues(c *pml.Comm) (posted, unexpected int)
	Posts() uint64
}

// Params returns the values that the rank started with.
func (in *Instance) Params() *param.Registry { return in.params }

// Traffic returns the rank's counts of messages.
func (in *Instance) Traffic() pml.Traffic {
	m, _ := pml.As[pml.Counting](in.messaging()) // every messaging layer is
	in.engine.Lock()
	defer in.engine.Unlock()
	return m.Counted()
}

// Posts returns how many receives and probes have had to wait, or false if the network matches them.
func (in *Instance) Posts() (uint64, bool) {
	m, ok := pml.As[census](in.messaging())
	if !ok {
		return 0, false
	}
	in.engine.Lock()
	defer in.engine.Unlock()
	return m.Posts(), true
}

// Queues returns how many receives wait on c and how many messages, or false if it cannot tell.
func (c *Comm) Queues() (posted, unexpected int, ok bool) {
	m, ok := pml.As[census](c.instance.messaging())
	if !ok || c.lock() != nil {
		return 0, 0, false
	}
	defer c.unlock()
	posted, unexpected = m.Queues(&c.p)
	return posted, unexpected, true
}
