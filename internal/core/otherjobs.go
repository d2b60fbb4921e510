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

// AdmitOtherJobsLocked readies the messaging layer for a new intercommunicator that spans jobs. If that
// layer reaches only its own job, it puts a router in front of it.
func (c *Comm) AdmitOtherJobsLocked() error {
	in := c.instance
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
	for _, c := range []*Comm{in.bootstrap.comm, c, c.union} {
		in.pml.Adopt(&c.p)
	}
	return nil
}

// holdPeersLocked follows the setting of an intracommunicator's ranks. If they span jobs, the table
// keeps their records until c is released.
func (c *Comm) holdPeersLocked() {
	c.p.Spans = !c.p.Peers.Within(c.instance.pmi.Self().Job)
	if c.p.Spans {
		c.instance.peers.Hold(&c.p.Peers)
	}
}

// OutsideLocked reports whether something outside the job may yet end a wait of this rank.
func (in *Instance) OutsideLocked() bool { return in.externalWaits > 0 || len(in.peers.Joined()) > 0 }

// Leave runs the finalizers, and then tells other jobs that the rank has finalized. It serves those
// that are connected until they have all that it has sent.
func (in *Instance) Leave() error {
	in.runFinalizers()
	in.engine.Lock()
	defer in.engine.Unlock()
	joined := in.peers.Joined()
	in.pml.Leave()
	if len(joined) == 0 {
		return nil
	}
	left, gone := len(joined), in.joins.Pending()
	defer in.peers.Subscribe(new(group.Of(joined)), func(error) {
		left--
		if !gone.Done() && (left == 0 || in.peers.Err() != nil) {
			gone.Complete()
		}
	})()
	gone.Await()
	_, err := gone.Finish()
	return err
}

// disconnectJobs is Disconnect for the ranks of several jobs. The first barrier empties their
// queues, so that the second one's messages leave at once and a rank may then exit. A rank that has
// finalized instead counts as disconnected.
func (c *Comm) disconnectJobs() error {
	for range 2 {
		if err := c.Collective(&coll.Call{Shape: coll.Shape{Operation: coll.Barrier}}); err != nil && !errors.Is(err, bml.ErrFinalized) {
			return err
		}
	}
	c.instance.engine.Lock()
	defer c.unlock()
	c.disconnected = true
	return nil
}

// spanningParticipants returns the ranks of a communicator that spans jobs. No two jobs share a
// host in it, since that is what all of its ranks are sure to agree on.
func (c *Comm) spanningParticipants() coll.Participants {
	return coll.Participants{Size: c.Size(), Hosts: coll.PartitionBy(c.Size(), func(rank int) pmi.Proc {
		proc := c.p.Peers.Proc(rank)
		return pmi.Proc{Job: proc.Job, Rank: uint32(c.instance.peers.HostOf(proc))}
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
