package core

import (
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/callsite"
	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/data/topo"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

var (
	errFreed      = errs.New(errs.Comm, "the communicator has been freed")
	errNoTopology = errs.New(errs.Topology, "the communicator has no topology")
)

// Comm is a communicator.
type Comm struct {
	// A constructor sets these, and after that they need no lock. The exceptions are the Assertions
	// of p, and its Contexts and Owner, which Idup and PrivateDup set late.
	p        pml.Comm // in an intercommunicator, it names the remote group
	instance *Instance
	// union is nil except in an intercommunicator. It is an intracommunicator of one whole group and
	// then the other, over which the collectives run.
	union         *Comm
	localStart    int           // the rank in union of the local group's rank 0
	localSize     int           // of any communicator
	origin        callsite.Site // the call that made it
	layout        *layout       // nil without a topology
	sessionBuffer *SendBuffer   // nil unless it derives from a session

	// The rank's lock guards these. Invariant: freed is set exactly when holds is 0, and holds >= pins.
	freed       bool  // nothing is left that may use it
	barred      error // why no message may start on it: it is freed or revoked; or nil
	collsBarred error // the same for blocking collective calls, which a loss bars too
	disowned    bool  // the program has called Free
	blocked     bool  // a blocking collective is running on it
	holds       int   // by the program, by operations that may yet start messages, and by pins
	pins        int   // by persistent requests
	coll        coll.State
	placed      *coll.Participants      // where its ranks are, from its first collective call on
	pairings    map[pairingKey]*pairing // of partitioned transfers
	buffer      *SendBuffer             // nil until the program asks for it
	membership  *membership             // nil unless it is an intracommunicator that spans jobs
	faults      commFaults

	name atomic.Pointer[string]
}

// layout is a topology with this rank's neighbours in it. A dup shares it.
type layout struct {
	topo.Topology
	sources, destinations []int
}

// newCommLocked returns a communicator that has a context and one hold, but no ranks yet.
func (in *Instance) newCommLocked() *Comm {
	c := &Comm{instance: in, holds: 1}
	in.pml.Attach(&c.p)
	in.colls.Attach(&c.coll, &c.p, (*collectiveOwner)(c))
	c.listLocked()
	in.tools.commCreatedLocked(c)
	return c
}

// Instance returns the rank that c belongs to.
func (c *Comm) Instance() *Instance { return c.instance }

// Rank returns this process's rank in c.
func (c *Comm) Rank() int { return c.p.Rank }

// Size returns the number of ranks in the local group.
func (c *Comm) Size() int { return c.localSize }

// Inter reports whether c is an intercommunicator.
func (c *Comm) Inter() bool { return c.union != nil }

// RemoteSize returns the number of ranks that messages can name, which for an intracommunicator
// is its Size.
func (c *Comm) RemoteSize() int { return c.p.Peers.Size() }

// RemoteGroup returns the ranks that messages can name.
func (c *Comm) RemoteGroup() *group.Group { return &c.p.Peers }

// Group returns the local group.
func (c *Comm) Group() *group.Group {
	local := c.whole().p.Peers.Slice(c.localStart, c.localStart+c.localSize)
	return &local
}

// Compare tells how alike two communicators are.
func (c *Comm) Compare(other *Comm) group.Likeness {
	switch {
	case c == other:
		return group.Identical
	case c.Inter() != other.Inter():
		return group.Unequal
	}
	return max(group.Congruent, c.Group().Compare(other.Group()), c.p.Peers.Compare(&other.p.Peers))
}

// SetName gives c a name on this rank.
func (c *Comm) SetName(name string) { c.name.Store(&name) }

// Name returns that name, or "".
func (c *Comm) Name() string {
	if name := c.name.Load(); name != nil {
		return *name
	}
	return ""
}

// whole returns the intracommunicator of every rank of c.
func (c *Comm) whole() *Comm {
	if c.union != nil {
		return c.union
	}
	return c
}

// Neighbors returns whom this rank hears from and sends to in a neighbourhood collective. On a
// grid each dimension gives the rank before and the rank after, either of which may be ProcNull.
// The caller must not change the lists.
func (c *Comm) Neighbors() (sources, destinations []int, cartesian bool, err error) {
	if c.layout == nil {
		return nil, nil, false, errNoTopology
	}
	_, cartesian = c.layout.Topology.(*topo.Grid)
	return c.layout.sources, c.layout.destinations, cartesian, nil
}

// lock takes the rank's lock. If c has been freed it fails instead.
func (c *Comm) lock() error {
	c.instance.engine.Lock()
	if c.freed {
		c.instance.engine.Unlock()
		return errFreed
	}
	return nil
}

func (c *Comm) unlock() { c.instance.engine.Unlock() }

// Free gives up the program's use of c. Operations in flight still complete.
func (c *Comm) Free() error {
	if err := c.lock(); err != nil {
		return err
	}
	defer c.unlock()
	switch {
	case c.disowned:
		return errFreed
	case c == c.instance.world || c == c.instance.self:
		return errs.New(errs.Comm, "a predefined communicator cannot be freed")
	case c.instance.stopped: // and has taken all that c had with it
		c.disowned = true
		return nil
	case c.blocked || c.whole().blocked:
		return errs.New(errs.Comm, "the communicator is in a collective call on another thread")
	}
	if m := c.whole().membership; m != nil && m.disconnected { // no request may start again, and the other job must not be kept waiting
		c.holds -= c.pins
		c.pins = 0
	}
	c.disowned = true
	if state := c.whole().faults.state; state != nil {
		state.Free()
	}
	c.releaseLocked()
	return nil
}

// Disconnect waits for the messages in the buffer of c, and then for all its ranks. Free follows it.
func (c *Comm) Disconnect() error {
	if _, err := c.SendBuffer().Flush().Wait(); err != nil {
		return err
	}
	if c.p.Spans {
		return c.whole().disconnectJobs()
	}
	return c.whole().Collective(&coll.Call{Shape: coll.Shape{Operation: coll.Barrier}})
}

// releaseLocked gives up one hold, and frees c after the last.
func (c *Comm) releaseLocked() {
	if c.holds == 1 {
		c.instance.engine.Promote() // a deferred collective call has yet to take its hold
	}
	c.holds--
	if c.holds == 0 {
		c.freed, c.barred, c.collsBarred = true, errFreed, errFreed
		c.unlistLocked()
		if a := c.faults.ancestor; a != nil {
			a.unlinkLocked(c.whole())
		}
		c.instance.colls.Detach(&c.coll)
		if checker := c.instance.checker; checker == nil || !checker.CommFreedLocked(c) {
			c.instance.pml.Detach(&c.p)
		}
		if c.union != nil {
			c.union.releaseLocked()
		} else if c.membership != nil {
			c.instance.memberships.release(c.membership)
		}
	}
}
