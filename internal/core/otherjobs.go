package core

import (
	"cmp"
	"errors"
	"slices"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/mca/bml"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// This file has what a communicator needs if it holds processes of another job.

// Peers returns the rank's table of peers, whose methods need the lock.
func (in *Instance) Peers() *bml.Table { return in.peers }

// admitOtherJobsLocked readies the messaging layer for communicators that span jobs. If that
// layer reaches only its own job, it puts a router in front of it.
func (in *Instance) admitOtherJobsLocked() error {
	if !in.peers.IsOpen() {
		i := slices.IndexFunc(in.components.PML, func(c *pml.Component) bool { return c.OpenRouter != nil })
		if i < 0 {
			return errs.New(errs.UnsupportedOperation, "no pml component reaches other jobs")
		}
		router, err := in.components.PML[i].OpenRouter(in.pmlEnv, in.pml)
		if err != nil {
			return err
		}
		in.pml, in.direct, in.divided = router, nil, nil
		in.engine.AllowDirect(false)
		in.colls.Use(router)
	}
	in.pml.Adopt(&in.bootstrap.comm.p)
	return nil
}

// noteSpanLocked follows the setting of an intracommunicator's ranks.
func (c *Comm) noteSpanLocked() {
	c.p.Spans = !c.p.Peers.Within(c.instance.pmi.Self().Job)
	if c.p.Spans {
		c.membership = c.instance.memberships.derive(&c.p.Peers)
	}
}

// OutsideLocked reports whether something outside the job may yet end a wait of this rank.
func (in *Instance) OutsideLocked() bool { return in.externalWaits > 0 || in.memberships.anyAlive() }

// disconnectJobs is Disconnect for the ranks of several jobs. The first barrier empties their
// queues, so that the second one's messages leave at once and a rank may then exit. A rank that has
// finalized instead counts as disconnected.
func (c *Comm) disconnectJobs() error {
	c.instance.engine.Lock()
	c.instance.memberships.disconnecting(c.membership)
	c.unlock()
	for range 2 {
		if err := c.Collective(&coll.Call{Shape: coll.Shape{Operation: coll.Barrier}}); err != nil && !errors.Is(err, bml.ErrFinalized) {
			return err
		}
	}
	c.instance.engine.Lock()
	defer c.unlock()
	c.instance.memberships.disconnect(c.membership)
	return nil
}

// spanningParticipants returns the ranks of a communicator that spans jobs. No two jobs share a
// host in it, since that is what all of its ranks are sure to agree on.
func (c *Comm) spanningParticipants() coll.Participants {
	job := c.instance.Job()
	return coll.Participants{Size: c.Size(), Hosts: coll.PartitionBy(c.Size(), func(rank int) pmi.Proc {
		proc, host := c.p.Peers.Proc(rank), 0
		if proc.Job == job.ID {
			host = job.HostOf(int(proc.Rank))
		} else if contact := c.membership.contact(proc); contact != nil {
			host = contact.Host()
		}
		return pmi.Proc{Job: proc.Job, Rank: uint32(host)}
	})}
}

// whileAliveLocked takes over a receive, and returns one that fails if any of some processes ends first.
func (in *Instance) whileAliveLocked(procs *group.Group, receive *request.Request) *request.Request {
	if receive.Done() {
		return receive
	}
	var gone error
	unsubscribe := in.peers.Subscribe(procs, func(err error) {
		if procs.Size() > 1 && errors.Is(err, bml.ErrFinalized) { // it has sent all that it had to
			return
		}
		gone = err
		_ = receive.Cancel() // one that has matched fails by itself
	})
	return in.joins.After(receive, func(err error) error {
		unsubscribe()
		return cmp.Or(gone, err)
	})
}
