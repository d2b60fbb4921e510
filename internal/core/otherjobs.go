package core

import (
	"cmp"
	"errors"
	"slices"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// This file has what a communicator needs if it holds processes of another job.

// otherJobs is a rank's way to them. The rank's lock guards it.
type otherJobs struct {
	env     pml.Env
	hosting pml.Hosting // nil until the first such communicator
}

// HostingLocked readies the messaging layer for a new intercommunicator that spans jobs. If that
// layer reaches only its own job, it adds another beside it.
func (c *Comm) HostingLocked() (pml.Hosting, error) {
	in := c.instance
	o := &in.otherJobs
	if o.hosting == nil {
		o.hosting, _ = pml.As[pml.Hosting](in.pml)
	}
	if o.hosting == nil {
		i := slices.IndexFunc(in.components.PML, func(c *pml.Component) bool { return c.Annex != nil })
		if i < 0 {
			return nil, errs.New(errs.UnsupportedOperation, "no pml component reaches other jobs")
		}
		both, err := in.components.PML[i].Annex(o.env, in.pml)
		if err != nil {
			return nil, err
		}
		in.pml, o.hosting = both, both.(pml.Hosting)
		in.colls.Use(both)
	}
	o.hosting.Expect(&in.bootstrap.comm.p, &c.p, &c.union.p)
	return o.hosting, nil
}

// Outside reports whether something outside the job may yet end a wait of this rank. It needs the lock.
func (in *Instance) Outside() bool {
	return in.externalWaits > 0 || in.otherJobs.hosting != nil && in.otherJobs.hosting.Guests()
}

// Leave runs the finalizers, and then tells other jobs that the rank has finalized. It serves those
// that are connected until they have all that it has sent.
func (in *Instance) Leave() error {
	in.runFinalizers()
	in.engine.Lock()
	defer in.engine.Unlock()
	if in.otherJobs.hosting == nil {
		return nil
	}
	r := in.otherJobs.hosting.Leave()
	r.Await()
	_, err := r.Finish()
	return err
}

// disconnectJobs is Disconnect for the ranks of several jobs. The first barrier empties their
// queues, so that the second one's messages leave at once and a rank may then exit. A rank that has
// finalized instead counts as disconnected.
func (c *Comm) disconnectJobs() error {
	for range 2 {
		if err := c.Collective(&coll.Call{Shape: coll.Shape{Operation: coll.Barrier}}); err != nil && !errors.Is(err, pml.ErrLeft) {
			return err
		}
	}
	c.instance.engine.Lock()
	defer c.unlock()
	c.disconnected = true
	return nil
}

// dropPeersLocked follows the release of a disconnected communicator.
func (c *Comm) dropPeersLocked() { c.instance.otherJobs.hosting.Part(&c.p.Peers) }

// hostID returns a number that the processes on this host share, whatever their job. The rank must
// have a communicator that spans jobs.
func (in *Instance) hostID() uint64 { return in.otherJobs.hosting.Doors().Place() }

// spanningParticipants returns the ranks of a communicator that spans jobs. No two jobs share a
// host in it, since that is what all of its ranks are sure to agree on.
func (c *Comm) spanningParticipants() coll.Participants {
	in, numbers := c.instance, map[pmi.Proc]int{}
	return coll.Participants{Size: c.Size(), Hosts: coll.HostsOf(c.Size(), func(rank int) int {
		proc := c.p.Peers.Proc(rank)
		address, _ := in.otherJobs.hosting.Doors().Card(proc)
		if proc.Job == in.Proc().Job {
			address.Host = in.Job().HostOf(int(proc.Rank))
		}
		host := pmi.Proc{Job: proc.Job, Rank: uint32(address.Host)}
		if _, seen := numbers[host]; !seen {
			numbers[host] = len(numbers)
		}
		return numbers[host]
	})}
}

// whileAliveLocked takes over a receive from a process of another job that is not in the receive's
// communicator. It returns one that fails if that process ends first.
func (in *Instance) whileAliveLocked(sender pmi.Proc, receive *request.Request) *request.Request {
	if receive.Done() {
		return receive
	}
	watch := in.newComm()
	watch.p.Peers, watch.p.Spans = group.Range(sender, 1), true
	var gone error
	probe := in.pml.Iprobe(&watch.p, 0, 0, nil) // nothing matches it
	in.joins.After(probe, func(err error) error {
		probe, gone = nil, err
		if err != nil && receive != nil {
			return receive.Cancel()
		}
		return nil
	}).Detach()
	return in.joins.After(receive, func(err error) error {
		err, receive = cmp.Or(gone, err), nil
		if probe != nil {
			_ = probe.Cancel() // a probe always can be
		}
		watch.release()
		return err
	})
}
