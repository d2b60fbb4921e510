package core

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// Undefined is the color of a rank that joins no communicator in a split.
const Undefined = -32766

// contextPair is the contexts under which a rank receives the messages of a new communicator: its
// own, and that of the union if it is an intercommunicator. Each rank picks its pair and tells the
// others, so threads never compete for a number.
type contextPair struct{ context, union pml.Context }

// newChildLocked starts a communicator that derives from c. It has its contexts before it has ranks, so
// that messages can be accepted as soon as any peer knows those. They are the preferred ones, if those are
// vacant and not zero.
func (c *Comm) newChildLocked(inter bool, preferred contextPair) (*Comm, contextPair) {
	c.instance.pmlEnv.Contexts.Prefer(preferred.context)
	fresh := c.instance.newCommLocked()
	fresh.sessionBuffer, fresh.origin = c.sessionBuffer, c.instance.Caller()
	fresh.p.Owner, fresh.faults.ancestor = pml.OwnedByProgram, c.faults.ancestor
	if inter {
		c.instance.pmlEnv.Contexts.Prefer(preferred.union)
		fresh.union = c.instance.newCommLocked()
		fresh.union.origin, fresh.union.faults.inter = fresh.origin, fresh
	}
	fresh.whole().faults.building = true
	return fresh, contextPair{fresh.p.Context, fresh.whole().p.Context}
}

// derive makes a communicator from c. Build runs with the lock. It sets the ranks of fresh, or reports
// false if this rank is not a member. Unless all ranks are alike in their contexts, it sets those too.
// They are never alike if maximum is nil.
func (c *Comm) derive(inter bool, maximum maximumFunc, build func(fresh *Comm, mine contextPair, alike bool) (bool, error)) (*Comm, error) {
	if err := c.lock(); err != nil {
		return nil, err
	}
	defer c.unlock()
	fresh, mine, alike, err := c.newChildAlikeLocked(inter, maximum)
	member := false
	if err == nil {
		member, err = build(fresh, mine, alike)
	}
	if !member || err != nil {
		fresh.releaseLocked()
		return nil, err
	}
	fresh.builtLocked(nil)
	return fresh, nil
}

// setRanksLocked sets the ranks of a new communicator, and this one's place among all of them. An
// intercommunicator's second group starts at boundary.
func (c *Comm) setRanksLocked(all group.Group, place, boundary int) {
	w := c.whole()
	w.p.Peers, w.p.Rank, w.localSize = all, place, all.Size()
	w.noteSpanLocked()
	c.p.Spans = w.p.Spans
	switch {
	case w == c:
	case place < boundary:
		c.localSize, c.p.Peers = boundary, all.Slice(boundary, all.Size())
	default:
		c.localStart, c.localSize, c.p.Peers = boundary, all.Size()-boundary, all.Slice(0, boundary)
	}
	c.p.Rank = place - c.localStart
}

// boundary returns the rank in whole at which a second group starts.
func (c *Comm) boundary() int { return cmp.Or(c.localStart, c.localSize) }

// setContextsLocked follows setRanksLocked. It is given the pair of each rank of the whole communicator.
func (c *Comm) setContextsLocked(pairs []contextPair) {
	if c.union != nil {
		c.union.p.Contexts = contextsOf(pairs, c.union.p.Context, func(pair contextPair) pml.Context { return pair.union })
		if c.localStart == 0 {
			pairs = pairs[c.localSize:]
		}
	}
	c.p.Contexts = contextsOf(pairs[:c.RemoteSize()], c.p.Context, func(pair contextPair) pml.Context { return pair.context })
}

// contextsOf returns nil if every peer's context is the same as this rank's own.
func contextsOf(pairs []contextPair, own pml.Context, pick func(contextPair) pml.Context) []pml.Context {
	if !slices.ContainsFunc(pairs, func(pair contextPair) bool { return pick(pair) != own }) {
		return nil
	}
	contexts := make([]pml.Context, len(pairs))
	for i, pair := range pairs {
		contexts[i] = pick(pair)
	}
	return contexts
}

// allgatherCall returns the call that gives each rank of an intracommunicator every rank's value in all.
func allgatherCall[T any](c *Comm, mine T) (all []T, call coll.Call) {
	all = make([]T, c.Size())
	all[c.Rank()] = mine
	own := datatype.Of(all[c.Rank():][:1])
	return all, coll.Call{Shape: coll.Shape{Operation: coll.Allgather, Bytes: own.Size()}, Send: own, Recv: datatype.Of(all)}
}

// shareLocked runs that call over all ranks of c.
func shareLocked[T any](c *Comm, mine T) ([]T, error) {
	all, call := allgatherCall(c.whole(), mine)
	if err := c.checkConstructorLocked((*T)(nil)); err != nil { // a value would be allocated
		return all, err
	}
	return all, c.whole().runLocked(&call)
}

// copyRanksLocked gives a new communicator the ranks and the topology of its parent.
func (c *Comm) copyRanksLocked(parent *Comm) {
	c.setRanksLocked(parent.whole().p.Peers, parent.whole().p.Rank, parent.boundary())
	c.layout, c.whole().placed = parent.layout, parent.whole().placed
}

// Dup returns a communicator of the same ranks and topology, whose messages never match those of c.
func (c *Comm) Dup() (*Comm, error) {
	return c.derive(c.Inter(), c.maximumIfLarge((*contextPair)(nil)), func(fresh *Comm, mine contextPair, alike bool) (bool, error) {
		fresh.copyRanksLocked(c)
		if alike {
			return true, nil
		}
		pairs, err := shareLocked(c, mine)
		fresh.setContextsLocked(pairs)
		return true, err
	})
}

// Idup starts a Dup. The new communicator is fit for messages once the request completes.
func (c *Comm) Idup() (*Comm, request.Ref, error) {
	if err := c.lock(); err != nil {
		return nil, request.Ref{}, err
	}
	defer c.unlock()
	fresh, mine := c.newChildLocked(c.Inter(), contextPair{})
	fresh.copyRanksLocked(c)
	share := c.startSharingLocked
	if c.large() {
		share = c.startComparingLocked
	}
	r, err := share(fresh, mine)
	if err != nil {
		fresh.releaseLocked()
		return nil, request.Ref{}, err
	}
	return fresh, c.instance.joins.After(c.checkIdupLocked(r), func(err error) error {
		fresh.builtLocked(err)
		return err
	}).Ref(), nil
}

// startSharingLocked starts the allgather that gives a copy of c its contexts.
func (c *Comm) startSharingLocked(fresh *Comm, mine contextPair) (*request.Request, error) {
	pairs, call := allgatherCall(c.whole(), mine)
	r, err := c.whole().startLocked(&call)
	if err != nil {
		return nil, err
	}
	return c.instance.joins.After(r, func(err error) error {
		fresh.setContextsLocked(pairs)
		return err
	}), nil
}

// Create returns a communicator of g, or nil to a rank outside it. Ranks of an intracommunicator
// may give different groups if those share no member.
func (c *Comm) Create(g *group.Group) (*Comm, error) {
	// A rank with a bad group still takes part, so that the others do not wait for it.
	rank, bad := g.Rank(c.instance.Proc()), c.checkSubgroup(g)
	if c.large() && !c.Inter() {
		if fresh, agreed, err := c.createLarge(g, rank, bad); agreed {
			return fresh, err
		}
	}
	color := int64(0)
	if rank < 0 || bad != nil {
		color = Undefined
	} else if !c.Inter() {
		color = int64(c.p.Peers.Rank(g.Proc(0)))
	}
	fresh, err := c.split(color, rank, c.Inter())
	if fresh != nil && fresh.Group().Compare(g) != group.Identical {
		return nil, errors.Join(errs.New(errs.Group, "the members of the group did not all give the same group"), fresh.Free())
	}
	return fresh, cmp.Or(bad, err)
}

func (c *Comm) checkSubgroup(g *group.Group) error {
	rankOf := c.Group().Index()
	for rank := range g.Size() {
		if rankOf(g.Proc(rank)) < 0 {
			return errs.New(errs.Group, "the group has %v of the job, which is not in the communicator", g.Proc(rank))
		}
	}
	return nil
}

// Split returns a communicator of the ranks that gave the same color, ordered by key and then by
// rank in c. It returns nil for the color Undefined, and for one that only one group of an
// intercommunicator gave.
func (c *Comm) Split(color, key int) (*Comm, error) {
	if color < 0 && color != Undefined || int64(color) > math.MaxInt32 {
		return nil, errs.New(errs.Arg, "color %d is neither from 0 to %d nor undefined", color, math.MaxInt32)
	}
	return c.split(int64(color), key, c.Inter())
}

// splitEntry is what each rank tells the others in a split.
type splitEntry struct {
	color, key int64
	contexts   contextPair
}

// split makes an intracommunicator, even from an intercommunicator, unless inter is set.
func (c *Comm) split(color int64, key int, inter bool) (*Comm, error) {
	return c.splitWithin(color == Undefined, color, key, inter)
}

// splitWithin is split where a rank may know that no rank on another host has its color.
func (c *Comm) splitWithin(host bool, color int64, key int, inter bool) (*Comm, error) {
	return c.derive(inter, nil, func(fresh *Comm, mine contextPair, _ bool) (bool, error) {
		entries, peers, err := c.shareEntriesLocked(splitEntry{color, int64(key), mine}, host)
		if err != nil || color == Undefined {
			return false, err
		}
		var sides [2][]int
		for rank, entry := range entries {
			side := &sides[0]
			if inter && rank >= c.boundary() {
				side = &sides[1]
			}
			if entry.color == color {
				*side = append(*side, rank)
			}
		}
		if inter && min(len(sides[0]), len(sides[1])) == 0 {
			return false, nil
		}
		for _, side := range sides {
			slices.SortStableFunc(side, func(a, b int) int { return cmp.Compare(entries[a].key, entries[b].key) })
		}
		members := slices.Concat(sides[:]...)
		procs, pairs := make([]pmi.Proc, len(members)), make([]contextPair, len(members))
		for i, rank := range members {
			procs[i], pairs[i] = peers.Proc(rank), entries[rank].contexts
		}
		fresh.setRanksLocked(group.Of(procs), slices.Index(procs, c.instance.Proc()), len(sides[0]))
		fresh.setContextsLocked(pairs)
		return true, nil
	})
}

// Merge returns an intracommunicator of both groups. One that alone says high comes second.
func (c *Comm) Merge(high bool) (*Comm, error) {
	if err := c.CheckInter(); err != nil {
		return nil, err
	}
	if c.large() {
		return c.mergeLarge(high)
	}
	if high {
		return c.split(0, 1, false)
	}
	return c.split(0, 0, false)
}

// CheckInter reports an error unless c is an intercommunicator.
func (c *Comm) CheckInter() error {
	if !c.Inter() {
		return errs.New(errs.Comm, "the communicator is not an intercommunicator")
	}
	return nil
}

// CheckIntra reports an error if c is an intercommunicator.
func (c *Comm) CheckIntra() error {
	if c.Inter() {
		return errs.New(errs.Comm, "the communicator is an intercommunicator, which this call does not take")
	}
	return nil
}
