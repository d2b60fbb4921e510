package capi

import (
	"cmp"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// procGroup is an MPI_Group.
type procGroup struct {
	group.Group
	session *session // nil in the world model
	handle  handle
	holds   holds // the program's, and that of the communicator whose group it is
}

var (
	groups     = table[procGroup]{tag: tagGroup}
	emptyGroup = &procGroup{}
)

// groupOf returns nil if h is no group.
func groupOf(h handle) *procGroup {
	if h == abiGroupEmpty {
		return emptyGroup
	}
	if g := groups.get(h); g != nil && g.holds.inUse() {
		return g
	}
	return nil
}

func (g *procGroup) members() *group.Group {
	if g == nil {
		return nil
	}
	return &g.Group
}

func (c *call) group(i int) *procGroup { return c.groupAt(i, c.handle(i)) }

func (c *call) groupAt(i int, h handle) *procGroup {
	g := groupOf(h)
	if g == nil {
		c.badHandle(errs.Group, i, h, abiGroupNull, "group")
	} else if c.on == nil && g.session != nil {
		c.on = &g.session.reporter
	}
	return g
}

func publishGroup(g group.Group, s *session, out *handle) (err error) {
	*out = abiGroupEmpty
	if g.Size() == 0 {
		return nil
	}
	fresh := &procGroup{Group: g, session: s}
	fresh.holds.Store(1)
	fresh.handle, err = groups.add(fresh)
	*out = fresh.handle
	return err
}

func (g *procGroup) drop(hold int64) {
	if g.holds.Add(-hold) == 0 {
		groups.remove(g.handle)
	}
}

func (c *call) mpiGroupFree(h *handle) error {
	g := c.groupAt(0, *h)
	if g == nil {
		return c.err
	}
	if g != emptyGroup {
		g.drop(1)
	}
	return store(h, abiGroupNull)
}

func rankOrUndefined(rank int) int32 {
	if rank < 0 {
		return abiUndefined
	}
	return int32(rank)
}

func (*call) mpiGroupSize(g *procGroup, size *int32) error { return store(size, int32(g.Size())) }

func (*call) mpiGroupRank(g *procGroup, rank *int32) error {
	var me pmi.Proc
	if g != emptyGroup { // which alone exists before the rank has started
		me = lifecycle.Launcher().Self()
	}
	return store(rank, rankOrUndefined(g.Rank(me)))
}

// ints returns a copy of an array, or nil if the array is bad.
func (c *call) ints(a array[int32], length int) []int {
	var list []int
	for _, n := range a.slice(c, length) {
		list = append(list, int(n))
	}
	return list
}

// fewRanks are looked up one by one, with no index.
const fewRanks = 8

func (c *call) mpiGroupTranslateRanks(from *procGroup, n int, in array[int32], to *procGroup, out array[int32]) error {
	ranks, translated := in.slice(c, n), out.slice(c, n)
	if c.err != nil {
		return c.err
	}
	rankOf := to.Rank
	if len(ranks) > fewRanks {
		rankOf = to.Index()
	}
	for i, rank := range ranks {
		switch {
		case rank == abiProcNull:
			translated[i] = rank
		case rank < 0 || int(rank) >= from.Size():
			return errs.New(errs.Rank, "ranks1[%d] is %d, which is no rank of a group of %d", i, rank, from.Size())
		default:
			translated[i] = rankOrUndefined(rankOf(from.Proc(int(rank))))
		}
	}
	return nil
}

func (*call) mpiGroupCompare(a, b *procGroup, result *int32) error {
	return store(result, abiIdent+int32(a.Compare(&b.Group)))
}

func (*call) mpiGroupUnion(a, b *procGroup, out *handle) error {
	return publishGroup(a.Union(&b.Group), cmp.Or(a.session, b.session), out)
}

func (*call) mpiGroupIntersection(a, b *procGroup, out *handle) error {
	return publishGroup(a.Intersection(&b.Group), a.session, out)
}

func (*call) mpiGroupDifference(a, b *procGroup, out *handle) error {
	return publishGroup(a.Difference(&b.Group), a.session, out)
}

func (c *call) mpiGroupIncl(g *procGroup, n int, ranks array[int32], out *handle) error {
	return c.subgroup(g, g.Include, c.ints(ranks, n), out)
}

func (c *call) mpiGroupExcl(g *procGroup, n int, ranks array[int32], out *handle) error {
	return c.subgroup(g, g.Exclude, c.ints(ranks, n), out)
}

func (c *call) mpiGroupRangeIncl(g *procGroup, n int, ranges array[[3]int32], out *handle) error {
	return c.subgroup(g, g.Include, c.expand(g, ranges.slice(c, n)), out)
}

func (c *call) mpiGroupRangeExcl(g *procGroup, n int, ranges array[[3]int32], out *handle) error {
	return c.subgroup(g, g.Exclude, c.expand(g, ranges.slice(c, n)), out)
}

func (c *call) expand(g *procGroup, ranges [][3]int32) []int {
	ranks, err := g.Expand(ranges)
	c.err = cmp.Or(c.err, err)
	return ranks
}

func (c *call) subgroup(g *procGroup, pick func([]int) (group.Group, error), ranks []int, out *handle) error {
	picked, err := pick(ranks)
	if err = cmp.Or(c.err, err); err != nil {
		return err
	}
	return publishGroup(picked, g.session, out)
}
