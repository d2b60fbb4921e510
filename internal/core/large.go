package core

import (
	"cmp"
	"hash/fnv"
	"slices"

	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// A constructor on a few ranks gives each the context of every other, in one allgather. On many ranks
// that is too much to move and to keep, so the constructors here find one context that suits all.

// large reports whether the constructors of c avoid an allgather. All its ranks get the same answer.
func (c *Comm) large() bool {
	return c.Size() > c.instance.gatherLimit && !c.Inter() && !c.p.Spans
}

// maximumFunc returns the maximum of the lists of all who make a communicator, element by element.
// It is called with the lock, and lets go of it at times.
type maximumFunc func(mine []pml.Context) ([]pml.Context, error)

// vacancyCount is how many indices the ranks compare when their own choices differ.
const vacancyCount = 63

// deriveAlike is derive for an intracommunicator. Unless maximum is nil it tries to give every rank the
// same context, and tells build whether it did. That takes one maximum if the ranks choose alike, and
// else three. It fails where another thread takes the context meanwhile, or a network library has too few.
func (c *Comm) deriveAlike(maximum maximumFunc, build func(fresh *Comm, mine contextPair, alike bool) (bool, error)) (*Comm, error) {
	if err := c.lock(); err != nil {
		return nil, err
	}
	defer c.unlock()
	fresh, mine := c.newChildLocked(false)
	var (
		alike  bool
		lowest pml.Context
		err    error
	)
	if maximum != nil {
		alike, lowest, err = compareContexts(maximum, mine.context)
	}
	if maximum != nil && err == nil && !alike {
		contexts := c.instance.pmlEnv.Contexts
		var vacant []pml.Context
		vacant, err = maximum(contexts.Vacancies(lowest.Index(), vacancyCount))
		if err == nil {
			fresh.releaseLocked()
			contexts.Prefer(vacant[slices.IndexFunc(vacant, func(x pml.Context) bool { return x != pml.Occupied })])
			fresh, mine = c.newChildLocked(false)
			alike, _, err = compareContexts(maximum, mine.context)
		}
	}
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

func compareContexts(maximum maximumFunc, mine pml.Context) (alike bool, lowest pml.Context, err error) {
	all, err := maximum([]pml.Context{mine, ^mine})
	if err != nil {
		return false, 0, err
	}
	return all[0] == ^all[1], ^all[1], nil
}

// startComparingLocked is startSharingLocked for a large communicator. The program has fresh already, so
// its context cannot change. The allgather follows only if an allreduce shows that the contexts differ.
func (c *Comm) startComparingLocked(fresh *Comm, mine contextPair) (*request.Request, error) {
	all, call := allreduceCall([]pml.Context{mine.context, ^mine.context}, greater)
	compared, err := c.startLocked(&call)
	if err != nil {
		return nil, err
	}
	joins, gather := &c.instance.joins, c.instance.colls.Reserve(&c.coll)
	done := joins.Pending()
	c.holds++
	finish := func(err error) error {
		c.releaseLocked()
		done.Fail(err)
		return nil
	}
	joins.After(compared, func(err error) error {
		if err == nil && all[0] == ^all[1] {
			return finish(nil)
		}
		pairs, call := allgatherCall(c, mine)
		joins.After(gather(&call, cmp.Or(err, c.barred)), func(err error) error {
			fresh.setContextsLocked(pairs)
			return finish(err)
		}).Detach()
		return nil
	}).Detach()
	return done, nil
}

func greater(a, b pml.Context) pml.Context { return max(a, b) }

// selection is the ranks of a new communicator, where each can work them out for itself.
type selection struct {
	group group.Group
	place int // of this rank; negative if it is no member
}

// subset returns a communicator of some ranks of an intracommunicator, or nil to any other. The
// selections of two ranks are the same or share no member. The type of form tells a Checker the constructor.
func (c *Comm) subset(form any, members selection, l *layout) (*Comm, error) {
	var maximum maximumFunc
	if c.large() {
		maximum = func(mine []pml.Context) ([]pml.Context, error) {
			all, call := allreduceCall(mine, greater)
			if err := c.checkConstructorLocked(form); err != nil {
				return nil, err
			}
			return all, c.runLocked(&call)
		}
	}
	return c.deriveAlike(maximum, func(fresh *Comm, mine contextPair, alike bool) (bool, error) {
		var all []contextPair
		if !alike {
			pairs, call := allgatherCall(c, mine)
			if err := c.checkConstructorLocked(form); err != nil {
				return false, err
			}
			if err := c.runLocked(&call); err != nil {
				return false, err
			}
			all = pairs
		}
		if members.place < 0 {
			return false, nil
		}
		g := &members.group
		fresh.setRanksLocked(*g, members.place, g.Size())
		fresh.layout = l
		if g.IsCopyOf(&c.p.Peers) {
			fresh.placed = c.placed
		}
		if slices.ContainsFunc(all, func(theirs contextPair) bool { return theirs != mine }) {
			rankOf, pairs := c.p.Peers.Index(), make([]contextPair, g.Size())
			for place := range pairs {
				pairs[place] = all[rankOf(g.Proc(place))]
			}
			fresh.setContextsLocked(pairs)
		}
		return true, nil
	})
}

// createLarge is Create for a rank that has a place in g, or a negative one. It makes nothing and
// reports false on every rank if any has a bad group, or members of a group disagree on it.
func (c *Comm) createLarge(g *group.Group, place int, bad error) (fresh *Comm, agreed bool, err error) {
	// The members' terms add up to zero: the first subtracts the group's hash once for each of the others.
	type term uint64
	var mine term
	if place >= 0 || bad != nil {
		hash := fnv.New64a()
		for proc, i := make([]pmi.Proc, 1), 0; i < g.Size(); i++ {
			proc[0] = g.Proc(i)
			_, _ = hash.Write(encode(proc...)) // it never fails
		}
		mine = term(hash.Sum64() | 1)
	}
	if place == 0 && bad == nil {
		mine *= term(1 - g.Size())
	}
	sum, err := Combine(c, mine, func(a, b term) term { return a + b }, nil, "")
	if sum != 0 || err != nil {
		return nil, err != nil, cmp.Or(bad, err)
	}
	fresh, err = c.subset(g, selection{*g, place}, nil)
	return fresh, true, err
}

// shareEntriesLocked returns the entries of a split that this rank needs, and whose they are. If every
// rank of a large communicator says that its color stays within its host, those are the host's.
func (c *Comm) shareEntriesLocked(mine splitEntry, withinHost bool) ([]splitEntry, *group.Group, error) {
	if c.large() {
		type spread bool
		anySpread, err := combineLocked(c, spread(!withinHost), func(a, b spread) spread { return a || b }, nil, "")
		if err != nil {
			return nil, nil, err
		}
		if !anySpread {
			ranks := c.ranksOnHost()
			at := func(place int) int { return ranks[place] }
			entries, err := gatherOver(c.ringOf(len(ranks), slices.Index(ranks, c.Rank()), at), mine)
			return entries, new(c.p.Peers.Select(len(ranks), at)), err
		}
	}
	entries, err := shareLocked(c, mine)
	return entries, &c.whole().p.Peers, err
}

// ranksOnHost returns the ranks that share this one's host, in order. C does not span jobs.
func (c *Comm) ranksOnHost() (ranks []int) {
	job, self, rankOf := c.instance.Job(), c.instance.Proc(), c.p.Peers.Index()
	for _, inJob := range job.RanksOn(job.HostOf(int(self.Rank))) {
		if rank := rankOf(pmi.Proc{Job: self.Job, Rank: uint32(inJob)}); rank >= 0 {
			ranks = append(ranks, rank)
		}
	}
	slices.Sort(ranks)
	return ranks
}
