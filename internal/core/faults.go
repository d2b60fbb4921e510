package core

import (
	"errors"
	"maps"
	"slices"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core/ulfm"
	"github.com/covey-mpi/covey/internal/mca/bml"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// This file joins a rank and its communicators to package ulfm. recovery.go has the calls that programs make.

var errRevoked = errs.New(errs.Revoked, "the communicator has been revoked")

// rankFaults is a rank's state for fault tolerance. The rank's lock guards it.
type rankFaults struct {
	ulfm.Rank
	comms []*Comm       // by the index of the context; nil where there is none, or its constructor has failed
	need  progress.Need // held from the first loss on, so that the rank helps the others to recover while it computes
}

// commFaults is a communicator's. The rank's lock guards it.
type commFaults struct {
	state    *ulfm.State    // nil until it is needed, and in an intercommunicator, whose union has it
	building bool           // its constructor has not ended
	inter    *Comm          // whose union it is, or nil
	links    map[*Comm]bool // those that are revoked with it: of its partitioned transfers, and see BindDescendants
	ancestor *Comm          // the one whose BindDescendants covers it, or nil
}

// openFaultsLocked precedes the rank's first communicator.
func (in *Instance) openFaultsLocked() {
	in.faults.Rank = ulfm.Rank{
		Engine: in.engine, Peers: in.peers, Hosts: in.Job().Placement, Mailboxes: in.colls.MailboxModule(), Find: in.findStateLocked,
		Notify: func(c *pml.Comm, dest int, notice []byte) { in.pml.Notify(c, dest, notice) },
	}
	in.peers.Subscribe(bml.Everyone, in.reviewLocked)
	if in.Job().FaultTolerant {
		in.pmi.OnLoss(func(lost pmi.Proc) {
			in.engine.Lock()
			defer in.engine.Unlock()
			in.peers.Lose(lost)
		})
	}
}

// hearLocked takes a notice from the messaging layer.
func (in *Instance) hearLocked(from pmi.Proc, notice []byte) {
	switch notice[0] {
	case pml.TopicFaults:
		in.faults.Hear(from, notice)
	case pml.TopicJobs:
		in.memberships.noteFinalized(from.Job)
	default:
		in.colls.Hear(from, notice)
	}
}

// reviewLocked follows the failure of any process, or of the rank itself.
func (in *Instance) reviewLocked(cause error) {
	lost := errs.ClassOf(cause) == errs.ProcFailed && !errors.Is(cause, bml.ErrFinalized) && in.peers.Err() == nil
	if lost && !in.faults.need.Held() {
		in.faults.need = in.engine.Need(false)
	}
	if lost {
		in.colls.NoteLoss()
	}
	for i := 0; i < len(in.faults.comms); i++ { //nolint:intrange // a completion may add some
		c := in.faults.comms[i]
		if c != nil && lost {
			c.barIfPrivateLocked()
		}
		if c != nil && c.faults.state != nil {
			c.faults.state.Review()
		}
	}
}

// barIfPrivateLocked ends the traffic of a window or a file that has lost a rank, since no program can
// revoke that. All its ranks hear of the loss, and do the same.
func (c *Comm) barIfPrivateLocked() {
	if c.p.Owner != pml.OwnedByWindow && c.p.Owner != pml.OwnedByFile || !c.instance.Job().FaultTolerant {
		return
	}
	if lost := c.instance.peers.Lost(&c.p.Peers); lost != nil {
		c.barLocked(lost[0].Err)
	}
}

// Quit ends this rank alone, if its job tolerates losses. Otherwise it returns.
func (in *Instance) Quit(status int, reason string) {
	if in.Job().FaultTolerant {
		in.pmi.Quit(status, reason)
	}
}

// excuseLost returns nil for an error that the loss of a peer explains.
func (in *Instance) excuseLost(peer pmi.Proc, err error) error {
	if err != nil && in.Job().FaultTolerant {
		if stage, _ := in.pmi.Get(peer, pmi.StartKey); stage == pmi.Exited { // without it, err stands
			return nil
		}
	}
	return err
}

func (c *Comm) listLocked() {
	comms := &c.instance.faults.comms
	for c.p.Context.Index() >= len(*comms) {
		*comms = append(*comms, nil)
	}
	(*comms)[c.p.Context.Index()] = c
}

func (c *Comm) listedLocked() bool { return c.instance.faults.comms[c.p.Context.Index()] == c }

// unlistLocked tells the ranks that have sent something for c, or will, that this one does not have it.
func (c *Comm) unlistLocked() {
	c.instance.faults.comms[c.p.Context.Index()] = nil
	if c.faults.state != nil {
		c.faults.state.Flush()
	}
}

// builtLocked follows the end of the constructor of c. After an error, c can only be freed.
func (c *Comm) builtLocked(err error) {
	w := c.whole()
	w.faults.building = false
	switch {
	case c.freed:
	case err != nil:
		w.unlistLocked()
		w.barLocked(err)
	default:
		if w.faults.state != nil {
			w.faults.state.Open()
		}
		if a := c.faults.ancestor; a != nil && !a.freed {
			a.linkLocked(w)
		}
	}
}

// BindDescendants has a revocation of c also end the calls on all that this rank derives from it from now on,
// at any remove, except by shrinking. Every rank of c calls it.
func (c *Comm) BindDescendants() {
	c.instance.engine.Lock()
	defer c.unlock()
	c.faults.ancestor = c
}

func (in *Instance) findStateLocked(context pml.Context) *ulfm.State {
	if i := context.Index(); i < len(in.faults.comms) && in.faults.comms[i] != nil && in.faults.comms[i].p.Context == context {
		return in.faults.comms[i].stateLocked()
	}
	return nil
}

// stateLocked returns the state of an intracommunicator.
func (c *Comm) stateLocked() *ulfm.State {
	f := &c.faults
	if f.state != nil {
		return f.state
	}
	f.state = c.instance.faults.NewState(&c.p, (*faultOwner)(c))
	if !f.building {
		f.state.Open()
	}
	if c.disowned || f.inter != nil && f.inter.disowned {
		f.state.Free()
	}
	return f.state
}

// faultOwner is an intracommunicator as package ulfm sees it. All its methods need the lock.
type faultOwner Comm

func (o *faultOwner) Hold()    { o.holds++ }
func (o *faultOwner) Release() { (*Comm)(o).releaseLocked() }
func (o *faultOwner) Revoke()  { (*Comm)(o).barLocked(errRevoked) }

// barLocked fails the operations on c, present and future, and on what is part of it.
func (c *Comm) barLocked(err error) {
	if c.barred != nil {
		return
	}
	in := c.instance
	c.barred, c.collsBarred, c.p.Revoked = err, err, err
	c.holds++ // a completion may release it
	defer c.releaseLocked()
	if c.faults.inter != nil {
		c.faults.inter.barLocked(err)
	}
	in.pml.Review(&c.p)
	in.colls.Revoke(&c.coll)
	in.bootstrap.withdraw(c)
	for _, link := range slices.Collect(maps.Keys(c.faults.links)) {
		link.barLocked(err)
	}
}

// refuseLocked stands for the start of an operation on a barred communicator. Only its wait reports a revocation.
func (c *Comm) refuseLocked() (*request.Request, error) {
	if c.freed {
		return nil, errFreed
	}
	r := c.instance.joins.Pending()
	r.Fail(c.barred)
	return r, nil
}

// lockUnbarred is lock, but it also fails if c is revoked.
func (c *Comm) lockUnbarred() error {
	c.instance.engine.Lock()
	err := c.barred
	if err != nil {
		c.unlock()
	}
	return err
}

// linkLocked has link revoked with c, until the function that it returns is called.
func (c *Comm) linkLocked(link *Comm) (unlink func()) {
	if c.faults.links == nil {
		c.faults.links = map[*Comm]bool{}
	}
	c.faults.links[link] = true
	if c.barred != nil {
		link.barLocked(c.barred)
	}
	return func() { c.unlinkLocked(link) }
}

func (c *Comm) unlinkLocked(link *Comm) { delete(c.faults.links, link) }
