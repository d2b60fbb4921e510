package core

import (
	"errors"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/topo"
)

// Topology returns the topology of c, or nil.
func (c *Comm) Topology() topo.Topology {
	if c.layout == nil {
		return nil
	}
	return c.layout.Topology
}

// TopologyOf returns the topology of c if it is of the kind T.
func TopologyOf[T topo.Topology](c *Comm) (T, error) {
	t, ok := c.Topology().(T)
	if ok {
		return t, nil
	}
	kind := "distributed graph"
	switch any(t).(type) {
	case *topo.Grid:
		kind = "Cartesian"
	case *topo.Graph:
		kind = "graph"
	}
	return t, errs.New(errs.Topology, "the communicator has no %s topology", kind)
}

// withTopology returns a communicator of some ranks of c, and a topology. Ranks keep
// their order: the launcher has already put neighbours in it close together.
func (c *Comm) withTopology(t topo.Topology, members selection) (*Comm, error) {
	if err := c.CheckIntra(); err != nil {
		return nil, err
	}
	l := &layout{Topology: t}
	if members.place >= 0 {
		l.sources, l.destinations = t.Neighbors(members.place)
	}
	return c.subset(l, members, l)
}

// first selects the first ranks of c.
func (c *Comm) first(size int) selection {
	return selection{group: c.Group().Slice(0, size), place: c.Map(size)}
}

// Map returns this rank's number in a topology of size ranks, or Undefined.
func (c *Comm) Map(size int) int {
	if c.Rank() >= size {
		return Undefined
	}
	return c.Rank()
}

// Cart returns a communicator of the first ranks of c on a grid, or nil to a rank that is left
// over. It keeps the slices, as do the other constructors.
func (c *Comm) Cart(dims []int, periodic []bool) (*Comm, error) {
	grid, err := topo.NewGrid(dims, periodic, c.Size())
	if err != nil {
		return nil, err
	}
	return c.withTopology(grid, c.first(grid.Size))
}

// CartSub cuts a grid into those of the dimensions to keep, and returns this rank's.
func (c *Comm) CartSub(keep []bool) (*Comm, error) {
	grid, err := TopologyOf[*topo.Grid](c)
	if err != nil {
		return nil, err
	}
	sub, place, at, err := grid.Sub(c.Rank(), keep)
	if err != nil {
		return nil, err
	}
	return c.withTopology(sub, selection{c.p.Peers.Select(sub.Size, at), place})
}

// Graph is Cart for a graph.
func (c *Comm) Graph(index, edges []int) (*Comm, error) {
	graph, err := topo.NewGraph(index, edges, c.Size())
	if err != nil {
		return nil, err
	}
	return c.withTopology(graph, c.first(len(index)))
}

// Adjacent returns a communicator with a distributed graph, of which each rank gives its own edges.
func (c *Comm) Adjacent(a *topo.Adjacency) (*Comm, error) {
	if err := a.Check(c.Size()); err != nil {
		return nil, err
	}
	return c.withTopology(a, c.first(c.Size()))
}

// Edge is an edge of a distributed graph.
type Edge struct{ From, To, Weight int32 }

// Distribute is Adjacent where any rank may give any edge. Each edge goes to the ranks at its ends.
func (c *Comm) Distribute(edges []Edge, weighted bool) (*Comm, error) {
	var outgoing []Routed[Edge]
	for _, e := range edges {
		if min(e.From, e.To) < 0 || int(max(e.From, e.To)) >= c.Size() {
			return nil, errs.New(errs.Rank, "the edge from %d to %d leaves the communicator, which has %d ranks", e.From, e.To, c.Size())
		}
		if e.Weight < 0 {
			return nil, errs.New(errs.Arg, "the edge from %d to %d has the negative weight %d", e.From, e.To, e.Weight)
		}
		outgoing = append(outgoing, Routed[Edge]{int(e.From), e})
		if e.To != e.From {
			outgoing = append(outgoing, Routed[Edge]{int(e.To), e})
		}
	}
	a := &topo.Adjacency{Weighted: weighted}
	fresh, err := c.withTopology(a, c.first(c.Size()))
	if err != nil {
		return nil, err
	}
	incoming, err := Route(fresh, outgoing)
	if err != nil {
		return nil, errors.Join(err, fresh.Free())
	}
	for _, routed := range incoming {
		e := routed.Value
		if int(e.To) == c.Rank() {
			a.Sources, a.SourceWeights = append(a.Sources, int(e.From)), append(a.SourceWeights, int(e.Weight))
		}
		if int(e.From) == c.Rank() {
			a.Destinations, a.DestinationWeights = append(a.Destinations, int(e.To)), append(a.DestinationWeights, int(e.Weight))
		}
	}
	fresh.layout = &layout{a, a.Sources, a.Destinations}
	return fresh, nil
}
