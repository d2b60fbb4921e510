// Package topo holds virtual topologies: Cartesian grids (grid.go, dims.go), graphs and
// distributed graphs. They are plain data that never changes. It imports only the base.
package topo

import (
	"cmp"
	"slices"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
)

// Topology is a *Grid, a *Graph or an *Adjacency.
type Topology interface {
	// Neighbors returns whom a rank hears from and sends to, in the order of the blocks of a
	// neighbourhood collective. The caller must not change them.
	Neighbors(rank int) (sources, destinations []int)
}

// Graph is a topology whose edges every rank knows.
type Graph struct {
	// Index holds, for each node, where its neighbours end in Edges.
	Index, Edges []int
}

// NewGraph checks a graph that may have up to limit nodes. It keeps the slices.
func NewGraph(index, edges []int, limit int) (*Graph, error) {
	if len(index) > limit {
		return nil, errs.New(errs.Arg, "the graph has %d nodes, but the communicator only %d ranks", len(index), limit)
	}
	start := 0
	for node, end := range index {
		if end < start || end > len(edges) {
			return nil, errs.New(errs.Arg, "index[%d] is %d, which is not from %d to the number of edges, %d", node, end, start, len(edges))
		}
		start = end
	}
	return &Graph{index, edges}, CheckRanks("edges", edges, len(index))
}

// Neighbors returns the node's neighbours as both its sources and its destinations.
func (g *Graph) Neighbors(rank int) (sources, destinations []int) {
	start := 0
	if rank > 0 {
		start = g.Index[rank-1]
	}
	return g.Edges[start:g.Index[rank]], g.Edges[start:g.Index[rank]]
}

// Adjacency is one rank's part of a distributed graph.
type Adjacency struct {
	Sources, Destinations []int
	// The weights count only if Weighted is set.
	SourceWeights, DestinationWeights []int
	Weighted                          bool
}

// Neighbors returns the neighbours of the rank that a belongs to, whichever rank is asked for.
func (a *Adjacency) Neighbors(int) (sources, destinations []int) { return a.Sources, a.Destinations }

// Check reports the first neighbour that is no rank among size, or the first bad weight. As on a grid, a neighbour may be ProcNull.
func (a *Adjacency) Check(size int) error {
	return cmp.Or(checkRanks("sources", a.Sources, size, true), checkRanks("destinations", a.Destinations, size, true),
		CheckWeights("sourceweights", a.SourceWeights), CheckWeights("destweights", a.DestinationWeights))
}

// CheckWeights reports the first entry of the named list that is negative.
func CheckWeights(name string, weights []int) error {
	if i := slices.IndexFunc(weights, func(weight int) bool { return weight < 0 }); i >= 0 {
		return errs.New(errs.Arg, "%s[%d] is %d, which is negative", name, i, weights[i])
	}
	return nil
}

// CheckRanks reports the first entry of the named list that is no rank among size.
func CheckRanks(name string, ranks []int, size int) error {
	return checkRanks(name, ranks, size, false)
}

func checkRanks(name string, ranks []int, size int, mayBeNull bool) error {
	bad := func(rank int) bool { return (rank < 0 || rank >= size) && (!mayBeNull || rank != request.ProcNull) }
	if i := slices.IndexFunc(ranks, bad); i >= 0 {
		return errs.New(errs.Rank, "%s[%d] is %d, which is not from 0 to %d", name, i, ranks[i], size-1)
	}
	return nil
}
