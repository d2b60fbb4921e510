package core

import (
	"cmp"
	"slices"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core/ulfm"
	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// This file has the calls of User-Level Failure Mitigation. All of them work on a revoked communicator.

// lockSound is lock, but it also fails if c is from an Idup or an Ishrink that has not succeeded.
func (c *Comm) lockSound() error {
	if err := c.lock(); err != nil {
		return err
	}
	if w := c.whole(); c.disowned || w.faults.building || !w.listedLocked() {
		defer c.unlock()
		if c.disowned {
			return errFreed
		}
		return cmp.Or(c.barred, errs.New(errs.Comm, "the call that makes the communicator has not completed"))
	}
	return nil
}

// Revoke makes the operations on c fail on all its ranks, present and future. It is not collective.
func (c *Comm) Revoke() error {
	if err := c.lockSound(); err != nil {
		return err
	}
	defer c.unlock()
	c.whole().stateLocked().Revoke()
	return nil
}

// Revoked reports whether this rank has heard that c is revoked.
func (c *Comm) Revoked() (bool, error) {
	if err := c.lock(); err != nil {
		return false, err
	}
	defer c.unlock()
	c.instance.engine.Poll()
	return c.barred != nil, nil
}

// lostLocked lists the lost processes of both groups of c. Later lists begin with the same ones.
func (c *Comm) lostLocked() (procs []pmi.Proc) {
	in, all := c.instance, &c.whole().p.Peers
	for rank := 0; c.p.Spans && rank < all.Size(); rank++ {
		in.peers.Watch(all.Proc(rank))
	}
	in.engine.Poll()
	for _, p := range in.peers.Lost(all) {
		procs = append(procs, p.Proc)
	}
	return procs
}

// Failed returns the processes of c that this rank knows to be lost, in the order that it learnt of
// them, and how many of them it has acknowledged.
func (c *Comm) Failed() (failed group.Group, acked int, err error) {
	if err := c.lockSound(); err != nil {
		return failed, 0, err
	}
	defer c.unlock()
	return group.Of(c.lostLocked()), len(c.p.Acked), nil
}

// AckFailed acknowledges up to the first n of those, and returns how many are acknowledged. Receives
// from any source, and agreements, then do without them.
func (c *Comm) AckFailed(n int) (acked int, err error) {
	if n < 0 {
		return 0, errs.New(errs.Arg, "the number of losses to acknowledge is %d, which is negative", n)
	}
	if err := c.lockSound(); err != nil {
		return 0, err
	}
	defer c.unlock()
	if lost := c.lostLocked(); min(n, len(lost)) > len(c.p.Acked) {
		c.p.Acked = lost[:min(n, len(lost))]
		c.instance.pml.Review(&c.p)
	}
	return len(c.p.Acked), nil
}

// decideLocked starts an agreement of all ranks of c. Its request ends with the error that conclude
// returns. That gets no decision if the rank itself has failed.
func (c *Comm) decideLocked(mine ulfm.Value, conclude func(*ulfm.Value, error) error) *request.Request {
	r := c.instance.joins.Pending()
	c.whole().stateLocked().Agree(mine, func(decision *ulfm.Value, err error) { r.Fail(conclude(decision, err)) })
	return r
}

// detachLocked returns a claim on an agreement that goes on while the program computes.
func (in *Instance) detachLocked(r *request.Request) request.Ref {
	need := in.engine.Need(false)
	return in.joins.After(r, func(err error) error {
		need.Release()
		return err
	}).Ref()
}

func finishLocked(r *request.Request) error {
	r.Await()
	_, err := r.Finish()
	return err
}

// AgreeFlag sets flag to the AND of those of all surviving ranks, or of the remote group. It is collective, and
// gives all survivors the same outcome. That includes an error of the class ProcFailed, if a rank has
// been lost and not all had acknowledged that. The flag is set in either case.
func (c *Comm) AgreeFlag(flag *int32) error {
	if err := c.lockSound(); err != nil {
		return err
	}
	defer c.unlock()
	if c.Direct().AgreeFlag(flag) {
		return nil
	}
	c.instance.engine.Poll() // the agreement may end with no wait, and the rank has other messages to serve
	return finishLocked(c.agreeFlagLocked(flag))
}

// AgreeFlag is [Comm.AgreeFlag] on an intracommunicator. If it reports false, the general call goes on
// from the round that it has reached.
func (d *Direct) AgreeFlag(flag *int32) bool {
	flags := ulfm.AllFlags
	flags[0] = uint32(*flag)
	if d.faults.state == nil || d.disowned || !d.faults.state.AgreeDirect(&flags) {
		return false
	}
	*flag = int32(flags[0])
	return true
}

// IagreeFlag starts an AgreeFlag.
func (c *Comm) IagreeFlag(flag *int32) (request.Ref, error) {
	if err := c.lockSound(); err != nil {
		return request.Ref{}, err
	}
	defer c.unlock()
	return c.instance.detachLocked(c.agreeFlagLocked(flag)), nil
}

func (c *Comm) agreeFlagLocked(flag *int32) *request.Request {
	mine, own, other := ulfm.Value{Flags: ulfm.AllFlags}, 0, 0
	if c.Inter() {
		own = min(c.localStart, 1)
		other = 1 - own
	}
	mine.Flags[own] = uint32(*flag)
	for _, proc := range c.p.Acked {
		mine.Acked = append(mine.Acked, uint32(c.whole().p.Peers.Rank(proc)))
	}
	slices.Sort(mine.Acked)
	return c.decideLocked(mine, func(decision *ulfm.Value, err error) error {
		if err != nil {
			return err
		}
		*flag = int32(decision.Flags[other])
		return unexpectedIn(decision)
	})
}

func unexpectedIn(decision *ulfm.Value) error {
	switch {
	case decision.Absent:
		return errs.New(errs.ProcFailed, "a rank has finalized, or does not have the communicator")
	case decision.Unexpected():
		return errs.New(errs.ProcFailed, "the communicator has lost the ranks %v, and not all survivors had acknowledged that", decision.Lost)
	}
	return nil
}

// Shrink returns a communicator of the survivors of c, in their order. It is collective, and no loss fails it.
func (c *Comm) Shrink() (*Comm, error) { return c.regroup(c.Inter(), 0, c.shrunkLocked) }

// Ishrink starts a Shrink. The new communicator has no ranks until the request completes.
func (c *Comm) Ishrink() (*Comm, request.Ref, error) {
	if err := c.lockSound(); err != nil {
		return nil, request.Ref{}, err
	}
	defer c.unlock()
	fresh, r := c.regroupLocked(c.Inter(), 0, c.shrunkLocked)
	return fresh, c.instance.detachLocked(r), nil
}

func (c *Comm) shrunkLocked(decision *ulfm.Value) ([]ulfm.Member, error) {
	members := decision.Survivors()
	if c.Inter() && (int(members[0].Rank) >= c.boundary() || int(members[len(members)-1].Rank) < c.boundary()) {
		return nil, errs.New(errs.ProcFailed, "the remote group has no survivor")
	}
	return members, nil
}

// Rejoin merges an intercommunicator between survivors and their replacements. Each survivor gives the rank
// that it is to have. The replacements give -1, and fill the gaps in order. It is collective, and
// if a rank has been lost it fails on all.
func (c *Comm) Rejoin(rank int) (*Comm, error) {
	return c.regroup(false, rank, func(decision *ulfm.Value) ([]ulfm.Member, error) {
		if err := unexpectedIn(decision); err != nil {
			return nil, err
		}
		members := decision.Survivors()
		slices.SortStableFunc(members, func(a, b ulfm.Member) int { return cmp.Compare(a.Key, b.Key) })
		split := slices.IndexFunc(members, func(m ulfm.Member) bool { return m.Key >= 0 })
		replacements, survivors := members[:split], members[split:]
		var ordered []ulfm.Member
		for _, m := range survivors {
			gap := int(m.Key) - len(ordered)
			ordered, replacements = append(append(ordered, replacements[:gap]...), m), replacements[gap:]
		}
		return append(ordered, replacements...), nil
	})
}

// chooser returns the members of a new communicator, in order.
type chooser func(decision *ulfm.Value) ([]ulfm.Member, error)

func (c *Comm) regroup(inter bool, key int, choose chooser) (*Comm, error) {
	if err := c.lockSound(); err != nil {
		return nil, err
	}
	defer c.unlock()
	fresh, r := c.regroupLocked(inter, key, choose)
	if err := finishLocked(r); err != nil {
		fresh.releaseLocked()
		return nil, err
	}
	return fresh, nil
}

// regroupLocked starts to make a communicator from c in one agreement, which also carries the contexts.
func (c *Comm) regroupLocked(inter bool, key int, choose chooser) (*Comm, *request.Request) {
	fresh, pair := c.newChildLocked(inter, contextPair{})
	fresh.faults.ancestor = nil
	self := ulfm.Member{Rank: uint32(c.whole().Rank()), Key: int32(key)}
	self.Contexts[0], self.Contexts[1] = pair.context, pair.union
	fresh.holds++
	return fresh, c.decideLocked(ulfm.Value{Flags: ulfm.AllFlags, Members: []ulfm.Member{self}}, func(decision *ulfm.Value, err error) error {
		var members []ulfm.Member
		if err == nil {
			members, err = choose(decision)
		}
		if err == nil {
			fresh.setMembersLocked(c, members, slices.Index(members, self))
		}
		fresh.builtLocked(err)
		fresh.releaseLocked()
		return err
	})
}

func (c *Comm) setMembersLocked(parent *Comm, members []ulfm.Member, place int) {
	procs, pairs, boundary := make([]pmi.Proc, len(members)), make([]contextPair, len(members)), 0
	for i, m := range members {
		procs[i], pairs[i] = parent.whole().p.Peers.Proc(int(m.Rank)), contextPair{m.Contexts[0], m.Contexts[1]}
		if int(m.Rank) < parent.boundary() {
			boundary++
		}
	}
	c.setRanksLocked(group.Of(procs), place, boundary)
	c.setContextsLocked(pairs)
}
