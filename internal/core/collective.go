package core

import (
	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/mca/coll"
)

// Collective runs a collective call, and returns when this rank's part is over.
//
// The caller gives the operation; its root, unit and op where it has them; and the buffers that
// [Comm.BlockCounts] says this rank uses. A call is in place when a rank's input already lies
// where its output goes. A call that is refused has done nothing, except that if only its sizes
// disagree it counts as made, and the ranks that wait for this one fail too.
func (c *Comm) Collective(call *coll.Call) error {
	if err := c.complete(call); err != nil {
		c.refuse(true, err)
		return err
	}
	if err := c.lock(); err != nil {
		return err
	}
	err := c.whole().runLocked(call)
	c.unlock()
	return err
}

// Icollective starts a [Comm.Collective].
func (c *Comm) Icollective(call *coll.Call) (ref request.Ref, err error) {
	if err := c.complete(call); err != nil {
		c.refuse(false, err)
		return ref, err
	}
	if err := c.lock(); err != nil {
		return ref, err
	}
	r, err := c.whole().startLocked(call)
	if err == nil {
		ref = r.Ref()
	}
	c.unlock()
	return ref, err
}

// refuse keeps the other ranks from waiting for ever on a call whose sizes disagree on this one.
func (c *Comm) refuse(blocking bool, err error) {
	if !isSizeError(err) || c.lock() != nil {
		return
	}
	defer c.unlock()
	c.instance.colls.Refuse(&c.whole().coll, blocking, err)
}

var errBlocked = errs.New(errs.Comm, "another thread is in a collective call on the communicator; give each its own with a dup")

// runLocked makes a blocking call, whose shape is complete, on an intracommunicator.
func (c *Comm) runLocked(call *coll.Call) error {
	if c.blocked {
		return errBlocked
	}
	if c.collsBarred != nil {
		return c.collsBarred
	}
	if c.instance.direct != nil && c.instance.colls.RunShort(&c.coll, call) {
		return nil
	}
	c.blocked = true
	r, err := c.instance.colls.Start(&c.coll, call, true)
	c.blocked = false
	if r == nil {
		return err
	}
	return c.awaitLocked(r)
}

// awaitLocked waits for r, and meanwhile refuses other blocking collective calls on c.
func (c *Comm) awaitLocked(r *request.Request) error {
	c.blocked = true
	r.Await()
	c.blocked = false
	_, err := r.Finish()
	// A constructor stops at the first of its calls that fails, which differs from rank to rank. Later
	// calls would then be out of step.
	if err != nil && c.collsBarred == nil && errs.ClassOf(err) == errs.ProcFailed {
		c.collsBarred = err
	}
	return err
}

// startLocked is runLocked, but it does not wait. The call keeps c alive until it completes.
func (c *Comm) startLocked(call *coll.Call) (*request.Request, error) {
	if c.barred != nil {
		return c.refuseLocked()
	}
	return c.instance.colls.Start(&c.coll, call, false)
}

// CollectiveInit prepares a [Comm.Collective], and returns the function that starts it.
func (c *Comm) CollectiveInit(call *coll.Call) (start func() (request.Ref, error), err error) {
	_, start, err = c.initCollective(call)
	return start, err
}

func (c *Comm) initCollective(call *coll.Call) (prepared *coll.Persistent, start func() (request.Ref, error), err error) {
	if err := c.complete(call); err != nil {
		return nil, nil, err
	}
	if err := c.lock(); err != nil {
		return nil, nil, err
	}
	defer c.unlock()
	prepared, err = c.instance.colls.Init(&c.whole().coll, call)
	return prepared, func() (request.Ref, error) { return c.restart(prepared) }, err
}

func (c *Comm) restart(call *coll.Persistent) (request.Ref, error) {
	if err := c.lock(); err != nil {
		return request.Ref{}, err
	}
	defer c.unlock()
	if c.barred != nil {
		r, _ := c.refuseLocked() // c is not freed
		return r.Ref(), nil
	}
	return c.instance.colls.Restart(call).Ref(), nil
}

// ForceAlgorithm has one operation use an algorithm on c, which must not have made a collective call yet.
func (c *Comm) ForceAlgorithm(o coll.Operation, algorithm coll.Algorithm) {
	c.instance.engine.Lock()
	defer c.unlock()
	c.coll.Force(o, algorithm)
}

// collectiveOwner is an intracommunicator as the coll framework sees it. All its methods need the lock.
type collectiveOwner Comm

func (o *collectiveOwner) Hold()    { o.holds++ }
func (o *collectiveOwner) Release() { (*Comm)(o).releaseLocked() }

func (o *collectiveOwner) Participants() coll.Participants {
	if o.placed == nil && o.p.Spans {
		o.placed = new((*Comm)(o).spanningParticipants())
	} else if o.placed == nil {
		o.placed = new(participantsIn(new(o.instance.pmi.Job()), &o.p.Peers, o.p.Rank))
	}
	ranks := *o.placed
	if o.layout != nil {
		ranks.Sources, ranks.Destinations, ranks.Cartesian, _ = (*Comm)(o).Neighbors()
	}
	return ranks
}

// RunReductions runs the program's own reduction functions that nonblocking calls are waiting for,
// which only a thread of the program's may do. A wait does that too, but a program may never wait.
func (in *Instance) RunReductions() { in.engine.RunCallbacks() }
