// Package group holds ordered sets of processes. It imports only the base.
package group

import (
	"slices"

	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// Group maps ranks to processes. It never changes. Evenly spaced ranks of one job, such as a
// world or a row of a grid, take no memory per member. Nor do a few such runs, one after another (run.go).
type Group struct {
	first  pmi.Proc
	stride uint32 // modulo 2^32, so it may be negative
	size   int
	procs  []pmi.Proc // nil if the members are in runs
	rest   *Group     // the runs after the first, or nil; size includes their members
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
	for g.rest != nil && rank >= g.size-g.rest.size {
		g, rank = g.rest, rank-g.size+g.rest.size
	}
	return pmi.Proc{Job: g.first.Job, Rank: g.first.Rank + uint32(rank)*g.stride}
}

// Stride returns the distance from each member to the next, or 0 if they are not evenly spaced.
func (g *Group) Stride() int {
	if g.rest != nil {
		return 0
	}
	return int(int32(g.stride))
}

// Within reports whether every member is in one job.
func (g *Group) Within(job uint32) bool {
	if g.procs == nil {
		return g.size == 0 || g.first.Job == job && (g.rest == nil || g.rest.Within(job))
	}
	return !slices.ContainsFunc(g.procs, func(p pmi.Proc) bool { return p.Job != job })
}

// Rank returns the rank of p, or -1 if it is no member. To look up many, use Index.
func (g *Group) Rank(p pmi.Proc) int {
	if g.procs != nil {
		return slices.Index(g.procs, p)
	}
	for part := g; part != nil; part = part.rest {
		if index := part.head().Index(p); index >= 0 {
			return g.size - part.size + index
		}
	}
	return -1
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
	length := int(g.head().Size)
	switch {
	case end <= length:
		return Group{first: g.Proc(start), stride: g.stride, size: end - start}
	case start >= length:
		return g.rest.Slice(start-length, end-length)
	}
	return Group{first: g.Proc(start), stride: g.stride, size: end - start, rest: new(g.rest.Slice(0, end-length))}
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
