package core

import (
	"github.com/covey-mpi/covey/internal/base/callsite"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// This file has what the packages built on core need, and the APIs do not. A method whose name ends
// in Locked needs the rank's lock, which is that of the Engine.

// Engine returns the rank's progress engine.
func (in *Instance) Engine() *progress.Engine { return in.engine }

// Components returns those that the rank was started with.
func (in *Instance) Components() Components { return in.components }

// PMLLocked returns the rank's messaging layer.
func (in *Instance) PMLLocked() pml.Module { return in.pml }

// PendingLocked returns a request that the caller will complete.
func (in *Instance) PendingLocked() *request.Request { return in.joins.Pending() }

// AwaitExternalLocked runs f on another goroutine, and serves the rank's peers until it returns. It
// is for a wait that something outside the job ends. It lets go of the lock at times.
func (in *Instance) AwaitExternalLocked(f func() error) error {
	r := in.joins.Pending()
	in.externalWaits++
	go func() {
		err := f()
		in.engine.Lock()
		defer in.engine.Unlock()
		in.externalWaits--
		r.Fail(err)
	}()
	r.Await()
	_, err := r.Finish()
	return err
}

// Occupy says that a goroutine has work to do for the program, until done is called. Unless it
// waits for a message meanwhile, the rank is not blocked. It needs no lock.
func (in *Instance) Occupy() (done func()) {
	in.occupied.Add(1)
	return func() { in.occupied.Add(-1) }
}

// Occupied counts the calls of Occupy that are not done.
func (in *Instance) Occupied() int { return int(in.occupied.Load()) }

// FenceLocked returns the fence that a caller waits in, or nil, and how many the rank has passed.
func (in *Instance) FenceLocked() (current *request.Request, passed int) { return in.fence, in.fences }

// OnFinalize has f called when the rank finalizes, while it can still communicate, unless cancel is
// called first. It needs no lock, and f runs without it.
func (in *Instance) OnFinalize(f func()) (cancel func()) {
	in.finalizers.Store(&f, nil)
	return func() { in.finalizers.Delete(&f) }
}

func (in *Instance) runFinalizers() {
	for f := range in.finalizers.Range {
		(*f.(*func()))()
	}
}

// OwnerLocked returns the owner of c.
func (c *Comm) OwnerLocked() pml.Owner { return c.p.Owner }

// CollectivesLocked counts the collective calls on c.
func (c *Comm) CollectivesLocked() uint64 { return c.coll.Calls() }

// Origin returns the program's call that made c. It is zero if there is none, as for the world.
func (c *Comm) Origin() callsite.Site { return c.origin }

// PrivateDup is Dup for a window or a file.
func (c *Comm) PrivateDup(owner pml.Owner) (*Comm, error) {
	fresh, err := c.Dup()
	if err != nil {
		return nil, err
	}
	fresh.SetOwner(owner)
	return fresh, nil
}

// SetOwner takes a new communicator from the program. All its ranks do so before they use it.
func (c *Comm) SetOwner(owner pml.Owner) {
	c.instance.engine.Lock()
	defer c.unlock()
	c.p.Owner = owner
	c.barIfPrivateLocked()
}

// PML returns c as the messaging layer knows it.
func (c *Comm) PML() *pml.Comm { return &c.p }

// FreedLocked reports whether the program has freed c. Requests may still be using it.
func (c *Comm) FreedLocked() bool { return c.disowned }

// Whole returns the intracommunicator of all the ranks of c, in which its collectives run.
func (c *Comm) Whole() *Comm { return c.whole() }

// GroupOffsets returns the ranks in Whole at which the local and the remote group start.
func (c *Comm) GroupOffsets() (local, remote int) {
	if c.Inter() && c.localStart == 0 {
		return 0, c.localSize
	}
	return c.localStart, 0
}

// CompleteCall works out the rest of a call's shape as [Comm.Collective] would. It reports whether
// the call counts as made, which it does even if its sizes are wrong.
func (c *Comm) CompleteCall(call *coll.Call) bool {
	err := c.complete(call)
	return err == nil || isSizeError(err)
}

// AwaitCollectiveLocked waits for the request that start returns, unless that is nil, as a part of a
// blocking collective call on c. It lets go of the lock at times.
func (c *Comm) AwaitCollectiveLocked(start func() *request.Request) error {
	whole := c.whole()
	if whole.blocked {
		return errBlocked
	}
	r := start()
	if r == nil {
		return nil
	}
	return whole.awaitLocked(r)
}

// CheckBufferedLocked reports why a message of this size could never be sent in the mode Buffered.
func (c *Comm) CheckBufferedLocked(size int64) error {
	buffer := c.sendBufferLocked()
	if !buffer.attached {
		return errDetached
	}
	if size+bufferOverhead > buffer.limit {
		return buffer.errFull(size + bufferOverhead)
	}
	return nil
}

// PostLocked starts a send that nobody waits for. It checks nothing, so the tag may be one that
// programs cannot use.
func (c *Comm) PostLocked(buf datatype.Buffer, dest, tag int) {
	c.instance.pml.Isend(&c.p, buf, dest, tag, 0).Detach()
}

// IrecvLocked starts a receive. It checks nothing either.
func (c *Comm) IrecvLocked(buf datatype.Buffer, source, tag int) *request.Request {
	if source == request.ProcNull {
		return c.instance.joins.Completed(fromProcNull)
	}
	return c.instance.pml.Irecv(&c.p, buf, source, tag)
}
