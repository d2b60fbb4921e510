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
func (c *Comm) large() bool { return c.whole().Size() > c.instance.gatherLimit }

// maximumFunc returns the maximum of the lists of all who make a communicator, element by element.
// It is called with the lock, and lets go of it at times.
type maximumFunc func(mine []pml.Context) ([]pml.Context, error)

// maximumIfLarge returns the maximumFunc over all ranks of c, or nil. The type of form tells a Checker the constructor.
func (c *Comm) maximumIfLarge(form any) maximumFunc {
	if !c.large() {
		return nil
	}
	return func(mine []pml.Context) ([]pml.Context, error) { return c.maximumLocked(form, mine) }
}

func (c *Comm) maximumLocked(form any, mine []pml.Context) ([]pml.Context, error) {
	all, call := allreduceCall(mine, greater)
	if err := c.checkConstructorLocked(form); err != nil {
		return nil, err
	}
	return all, c.whole().runLocked(&call)
}

// vacancyCount is how many indices the ranks compare in each of two lists, when their own choices differ.
const vacancyCount = 63

// newChildAlikeLocked is newChildLocked. Unless maximum is nil it tries to give every rank the same contexts,
// and reports whether it did. That takes one maximum if the ranks choose alike, and else three. It fails
// where another thread takes a context meanwhile, or a network library has too few.
func (c *Comm) newChildAlikeLocked(inter bool, maximum maximumFunc) (fresh *Comm, mine contextPair, alike bool, err error) {
	fresh, mine = c.newChildLocked(inter, contextPair{})
	if maximum == nil {
		return fresh, mine, false, nil
	}
	contexts := c.instance.pmlEnv.Contexts
	all, err := maximum(append(mine.comparison(), contexts.Unused()))
	if err != nil {
		return fresh, mine, false, err
	}
	all, unused := all[:len(all)-1], all[len(all)-1]
	if slices.Equal(all, mine.comparison()) {
		return fresh, mine, true, nil
	}
	// The first indices keep the range small. Neighbours tend to be in use together, so the rest are spread
	// over the whole range, from a start that varies with the highest and the lowest choice.
	stride := unused.Index()/vacancyCount + 1
	start := (all[0] + ^all[1]).Index() % stride
	vacant, err := maximum(slices.Concat(contexts.Vacancies(0, 1, vacancyCount), contexts.Vacancies(start, stride, vacancyCount)))
	if err != nil {
		return fresh, mine, false, err
	}
	fresh.releaseLocked()
	fresh, mine = c.newChildLocked(inter, firstPair(vacant, unused))
	all, err = maximum(mine.comparison())
	return fresh, mine, slices.Equal(all, mine.comparison()), err
}

// comparison returns a list that a maximum leaves as it is only if every rank has the same pair.
func (p contextPair) comparison() []pml.Context {
	return []pml.Context{p.context, ^p.context, p.union, ^p.union}
}

// firstPair returns two contexts from the maximum of some Vacancies, or else from unused on.
func firstPair(vacant []pml.Context, unused pml.Context) contextPair {
	vacant = slices.DeleteFunc(vacant, func(x pml.Context) bool { return x == pml.Occupied || x.Index() >= unused.Index() })
	vacant = append(vacant, unused, unused+1)
	return contextPair{vacant[0], vacant[slices.IndexFunc(vacant, func(x pml.Context) bool { return x.Index() != vacant[0].Index() })]}
}

// startComparingLocked is startSharingLocked for a large communicator. The program has fresh already, so
// its context cannot change. The allgather follows only if an allreduce shows that the contexts differ.
func (c *Comm) startComparingLocked(fresh *Comm, mine contextPair) (*request.Request, error) {
	c = c.whole()
	all, call := allreduceCall(mine.comparison(), greater)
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
		if err == nil && slices.Equal(all, mine.comparison()) {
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

func greater[T cmp.Ordered](a, b T) T { return max(a, b) }

// selection is the ranks of a new communicator, where each can work them out for itself.
type selection struct {
	group group.Group
	place int // of this rank; negative if it is no member
}

// subset returns a communicator of some ranks of c, of either group, or nil to any other. The
// selections of two ranks are the same or share no member. The type of form tells a Checker the constructor.
func (c *Comm) subset(form any, members selection, l *layout) (*Comm, error) {
	whole := c.whole()
	return c.derive(false, c.maximumIfLarge(form), func(fresh *Comm, mine contextPair, alike bool) (bool, error) {
		var all []contextPair
		if !alike {
			pairs, call := allgatherCall(whole, mine)
			if err := c.checkConstructorLocked(form); err != nil {
				return false, err
			}
			if err := whole.runLocked(&call); err != nil {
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
		if g.IsCopyOf(&whole.p.Peers) {
			fresh.placed = whole.placed
		}
		if slices.ContainsFunc(all, func(theirs contextPair) bool { return theirs != mine }) {
			rankOf, pairs := whole.p.Peers.Index(), make([]contextPair, g.Size())
			for place := range pairs {
				pairs[place] = all[rankOf(g.Proc(place))]
			}
			fresh.setContextsLocked(pairs)
		}
		return true, nil
	})
}

// mergeLarge is Merge for a large intercommunicator.
func (c *Comm) mergeLarge(high bool) (*Comm, error) {
	type highs [2]bool // of the union's first group and its second
	mine := highs{high && c.localStart == 0, high && c.localStart > 0}
	both, err := Combine(c, mine, func(a, b highs) highs { return highs{a[0] || b[0], a[1] || b[1]} }, nil, "")
	if err != nil {
		return nil, err
	}
	all := selection{c.union.p.Peers, c.union.Rank()}
	if size, boundary := c.union.Size(), c.boundary(); both[0] && !both[1] {
		second := all.group.Slice(boundary, size)
		all = selection{second.Concat(new(all.group.Slice(0, boundary))), (all.place - boundary + size) % size}
	}
	return c.subset(both, all, nil)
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
	if c.large() && !c.Inter() && !c.p.Spans {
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
