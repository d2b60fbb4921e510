package group

import (
	"slices"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// Likeness is the result of a comparison.
type Likeness int

// The results, in the order and with the spacing of MPI's.
const (
	Identical Likeness = iota // the same members in the same order, or the same communicator
	Congruent                 // communicators whose groups are identical
	Similar                   // the same members in another order
	Unequal
)

// IsCopyOf reports in constant time whether g has the same description as other, and so the same members.
func (g *Group) IsCopyOf(other *Group) bool {
	return g.first == other.first && g.stride == other.stride && g.size == other.size && g.rest == other.rest &&
		unsafe.SliceData(g.procs) == unsafe.SliceData(other.procs)
}

// Compare returns Identical, Similar or Unequal.
func (g *Group) Compare(other *Group) Likeness {
	if g.size != other.size {
		return Unequal
	}
	likeness, rankOf := Identical, other.Index()
	for rank := range g.size {
		switch theirs := rankOf(g.Proc(rank)); {
		case theirs < 0:
			return Unequal
		case theirs != rank:
			likeness = Similar
		}
	}
	return likeness
}

// filter returns the members that are in other, or those that are not.
func (g *Group) filter(other *Group, inside bool) []pmi.Proc {
	rankOf := other.Index()
	return slices.DeleteFunc(g.Procs(), func(p pmi.Proc) bool { return rankOf(p) >= 0 != inside })
}

// Union returns the members of g, and then the rest of other's.
func (g *Group) Union(other *Group) Group { return Of(append(g.Procs(), other.filter(g, false)...)) }

// Intersection returns the members of g that are in other, in the order of g.
func (g *Group) Intersection(other *Group) Group { return Of(g.filter(other, true)) }

// Difference returns the members of g that are not in other.
func (g *Group) Difference(other *Group) Group { return Of(g.filter(other, false)) }

// Include returns the members with these ranks, in this order.
func (g *Group) Include(ranks []int) (Group, error) {
	procs, seen := make([]pmi.Proc, len(ranks)), make(map[int]bool, len(ranks))
	for i, rank := range ranks {
		if rank < 0 || rank >= g.size {
			return Group{}, errs.New(errs.Rank, "ranks[%d] is %d, which is no rank of a group of %d", i, rank, g.size)
		}
		if seen[rank] {
			return Group{}, errs.New(errs.Rank, "rank %d is listed twice", rank)
		}
		procs[i], seen[rank] = g.Proc(rank), true
	}
	return Of(procs), nil
}

// Exclude returns the members without these ranks.
func (g *Group) Exclude(ranks []int) (Group, error) {
	excluded, err := g.Include(ranks)
	return g.Difference(&excluded), err
}

// Expand lists the ranks in triplets of first, last and stride. It stops once there are more
// than g has, since one of them must then be a repeat.
func (g *Group) Expand(ranges [][3]int32) ([]int, error) {
	var ranks []int
	for i, r := range ranges {
		first, last, stride := int64(r[0]), int64(r[1]), int64(r[2])
		if stride == 0 || (last-first)*stride < 0 {
			return nil, errs.New(errs.Arg, "ranges[%d] is %v, whose stride does not lead from its first rank to its last", i, r)
		}
		last -= (last - first) % stride
		if min(first, last) < 0 || max(first, last) >= int64(g.size) {
			return nil, errs.New(errs.Rank, "ranges[%d] is %v, which reaches outside a group of %d", i, r, g.size)
		}
		for rank := first; rank != last+stride && len(ranks) <= g.size; rank += stride {
			ranks = append(ranks, int(rank))
		}
	}
	return ranks, nil
}
