// Package group holds ordered sets of processes. It imports only the base.
package group

import (
	"slices"

	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// Group maps ranks to processes. It never changes. Evenly spaced ranks of one job, such as a
// world or a row of a grid, take no memory per member.
type Group struct {
	first  pmi.Proc
	stride uint32 // modulo 2^32, so it may be negative
	size   int
	procs  []pmi.Proc // nil if the members are evenly spaced
}

// Range returns the group of size consecutive ranks of a job.
func Range(first pmi.Proc, size int) Group { return Group{first: first, stride: 1, size: size} }

// Of returns the group of procs, which it may keep.
func Of(procs []pmi.Proc) Group {
	if len(procs) == 0 {
		return Group{}
	}
	g := Group{first: procs[0], stride: procs[min(1, len(procs)-1)].Rank - procs[0].Rank, size: len(procs)}
	for rank, p := range procs {
		if g.Proc(rank) != p {
			return Group{size: len(procs), procs: procs}
		}
	}
	return g
}

// Size returns the number of members.
func (g *Group) Size() int { return g.size }

// Proc returns the process with this rank.
func (g *Group) Proc(rank int) pmi.Proc {
	if g.procs != nil {
		return g.procs[rank]
	}
	return pmi.Proc{Job: g.first.Job, Rank: g.first.Rank + uint32(rank)*g.stride}
}

// Stride returns the distance from each member to the next, or 0 if they are not evenly spaced.
func (g *Group) Stride() int { return int(int32(g.stride)) }

// Within reports whether every member is in one job.
func (g *Group) Within(job uint32) bool {
	if g.procs == nil {
		return g.size == 0 || g.first.Job == job
	}
	return !slices.ContainsFunc(g.procs, func(p pmi.Proc) bool { return p.Job != job })
}

// Rank returns the rank of p, or -1 if it is no member. To look up many, use Index.
func (g *Group) Rank(p pmi.Proc) int {
	if g.procs != nil {
		return slices.Index(g.procs, p)
	}
	rank := int64(p.Rank) - int64(g.first.Rank)
	if g.size > 1 {
		rank /= int64(int32(g.stride))
	}
	if rank < 0 || rank >= int64(g.size) || g.Proc(int(rank)) != p {
		return -1
	}
	return int(rank)
}

// Index returns a function that does what Rank does, in constant time.
func (g *Group) Index() func(pmi.Proc) int {
	if g.procs == nil {
		return g.Rank
	}
	ranks := make(map[pmi.Proc]int, g.size)
	for rank, p := range g.procs {
		ranks[p] = rank + 1
	}
	return func(p pmi.Proc) int { return ranks[p] - 1 }
}

// Slice returns the group of the ranks from start up to end.
func (g *Group) Slice(start, end int) Group {
	if g.procs != nil {
		return Of(g.procs[start:end])
	}
	return Group{first: g.Proc(start), stride: g.stride, size: end - start}
}

// Select returns the group of size members, whose member i has the rank at(i) in g.
func (g *Group) Select(size int, at func(i int) int) Group {
	spaced := Group{first: g.Proc(at(0)), size: size}
	spaced.stride = g.Proc(at(min(1, size-1))).Rank - spaced.first.Rank
	for i := range size {
		if spaced.Proc(i) != g.Proc(at(i)) {
			procs := make([]pmi.Proc, size)
			for i := range procs {
				procs[i] = g.Proc(at(i))
			}
			return Group{size: size, procs: procs}
		}
	}
	return spaced
}

// Procs returns the members in a new slice.
func (g *Group) Procs() []pmi.Proc {
	procs := make([]pmi.Proc, g.size)
	for rank := range procs {
		procs[rank] = g.Proc(rank)
	}
	return procs
}
