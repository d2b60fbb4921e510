package capi

import (
	"cmp"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/topo"
)

// fill stores as much of list as fits in an array, whose length is argument i.
func (c *call) fill(a array[int32], i int, list []int) {
	out := a.slice(c, min(c.length(i), len(list)))
	for j := range out {
		out[j] = int32(list[j])
	}
}

func (c *call) flags(a array[int32], length int) []bool {
	var list []bool
	for _, n := range a.slice(c, length) {
		list = append(list, n != 0)
	}
	return list
}

// dimensions checks a number of them in argument i.
func (c *call) dimensions(i int) int {
	if c.int(i) < 0 {
		c.fail(errs.Dims, i, "is %d, which is negative", c.int(i))
	}
	return max(c.int(i), 0)
}

// withTopology runs f on the topology of m if that is of the kind T, and returns the call's error.
func withTopology[T topo.Topology](c *call, m *comm, f func(T) error) error {
	t, err := core.TopologyOf[T](m.Comm)
	if err == nil {
		err = f(t)
	}
	return cmp.Or(c.err, err)
}

func (*call) mpiTopoTest(m *comm, kind *int32) error {
	switch m.Topology().(type) {
	case *topo.Grid:
		return store(kind, abiCart)
	case *topo.Graph:
		return store(kind, abiGraph)
	case *topo.Adjacency:
		return store(kind, abiDistGraph)
	}
	return store(kind, abiUndefined)
}

func (c *call) mpiDimsCreate(size, _ int, a array[int32]) error {
	dims := c.ints(a, c.dimensions(1))
	if err := cmp.Or(c.err, topo.Balance(size, dims)); err != nil {
		return err
	}
	c.fill(a, 1, dims)
	return nil
}

func (c *call) mpiCartCreate(m *comm, _ int, sizes, periods array[int32], _ int, out *handle) error {
	dims, periodic := c.ints(sizes, c.dimensions(1)), c.flags(periods, c.dimensions(1))
	if c.err != nil {
		return c.err
	}
	return m.child(nil, out).publish(m.Cart(dims, periodic))
}

func (c *call) mpiCartMap(m *comm, _ int, sizes, periods array[int32], rank *int32) error {
	grid, err := topo.NewGrid(c.ints(sizes, c.dimensions(1)), c.flags(periods, c.dimensions(1)), m.Size())
	if err = cmp.Or(c.err, err); err != nil {
		return err
	}
	return store(rank, int32(m.Map(grid.Size)))
}

func (c *call) mpiCartSub(m *comm, remain array[int32], out *handle) error {
	return withTopology(c, m, func(g *topo.Grid) error {
		if keep := c.flags(remain, len(g.Dims)); c.err == nil {
			return m.child(nil, out).publish(m.CartSub(keep))
		}
		return nil
	})
}

func (c *call) mpiCartdimGet(m *comm, n *int32) error {
	return withTopology(c, m, func(g *topo.Grid) error { return store(n, int32(len(g.Dims))) })
}

// fillCoords stores the place of a rank in an array whose length is argument i.
func (c *call) fillCoords(g *topo.Grid, rank int, a array[int32], i int) error {
	if c.int(i) < len(g.Dims) {
		c.fail(errs.Arg, i, "is %d, but the grid has %d dimensions", c.int(i), len(g.Dims))
	}
	coords, err := g.Coords(rank)
	c.fill(a, i, coords)
	return err
}

func (c *call) mpiCartGet(m *comm, _ int, dims, periods, coords array[int32]) error {
	return withTopology(c, m, func(g *topo.Grid) error {
		var flags []int
		for _, periodic := range g.Periodic {
			flags = append(flags, int(truth(periodic)))
		}
		c.fill(dims, 1, g.Dims)
		c.fill(periods, 1, flags)
		return c.fillCoords(g, m.Rank(), coords, 1)
	})
}

func (c *call) mpiCartCoords(m *comm, rank, _ int, coords array[int32]) error {
	return withTopology(c, m, func(g *topo.Grid) error { return c.fillCoords(g, rank, coords, 2) })
}

func (c *call) mpiCartRank(m *comm, coords array[int32], out *int32) error {
	return withTopology(c, m, func(g *topo.Grid) error {
		rank, err := g.Rank(c.ints(coords, len(g.Dims)))
		*out = int32(rank)
		return err
	})
}

func (c *call) mpiCartShift(m *comm, direction, distance int, source, dest *int32) error {
	return withTopology(c, m, func(g *topo.Grid) error {
		from, to, err := g.Shift(m.Rank(), direction, distance)
		*source, *dest = int32(from), int32(to)
		return err
	})
}

// graph reads a graph whose number of nodes is argument 1.
func (c *call) graph(m *comm, index, edges array[int32]) (ends, neighbors []int) {
	if c.int(1) > m.Size() {
		c.fail(errs.Arg, 1, "is %d, but the communicator has %d ranks", c.int(1), m.Size())
		return nil, nil
	}
	ends = c.ints(index, c.length(1))
	if len(ends) > 0 {
		neighbors = c.ints(edges, ends[len(ends)-1])
	}
	return ends, neighbors
}

func (c *call) mpiGraphCreate(m *comm, _ int, index, edges array[int32], _ int, out *handle) error {
	ends, neighbors := c.graph(m, index, edges)
	if c.err != nil {
		return c.err
	}
	return m.child(nil, out).publish(m.Graph(ends, neighbors))
}

func (c *call) mpiGraphMap(m *comm, nodes int, index, edges array[int32], rank *int32) error {
	ends, neighbors := c.graph(m, index, edges)
	_, err := topo.NewGraph(ends, neighbors, m.Size())
	*rank = int32(m.Map(nodes))
	return cmp.Or(c.err, err)
}

func (c *call) mpiGraphdimsGet(m *comm, nodes, edges *int32) error {
	return withTopology(c, m, func(g *topo.Graph) error {
		*nodes, *edges = int32(len(g.Index)), int32(len(g.Edges))
		return nil
	})
}

func (c *call) mpiGraphGet(m *comm, _, _ int, index, edges array[int32]) error {
	return withTopology(c, m, func(g *topo.Graph) error {
		c.fill(index, 1, g.Index)
		c.fill(edges, 2, g.Edges)
		return nil
	})
}

func (c *call) withNeighbors(m *comm, rank int, f func(neighbors []int)) error {
	return withTopology(c, m, func(g *topo.Graph) error {
		if rank < 0 || rank >= len(g.Index) {
			return errs.New(errs.Rank, "rank %d is not in the graph, which has %d", rank, len(g.Index))
		}
		neighbors, _ := g.Neighbors(rank)
		f(neighbors)
		return nil
	})
}

func (c *call) mpiGraphNeighborsCount(m *comm, rank int, n *int32) error {
	return c.withNeighbors(m, rank, func(neighbors []int) { *n = int32(len(neighbors)) })
}

func (c *call) mpiGraphNeighbors(m *comm, rank, _ int, out array[int32]) error {
	return c.withNeighbors(m, rank, func(neighbors []int) { c.fill(out, 2, neighbors) })
}

func (c *call) weighted(a array[int32]) bool { return c.frame[a] != abiUnweighted }

func (c *call) mpiDistGraphCreateAdjacent(m *comm, _ int, sources, inWeights array[int32], _ int, destinations, outWeights array[int32],
	f *info, _ int, out *handle,
) error {
	a := &topo.Adjacency{Sources: c.ints(sources, c.length(1)), Destinations: c.ints(destinations, c.length(4))}
	a.Weighted = c.weighted(inWeights) && c.weighted(outWeights)
	if a.Weighted {
		a.SourceWeights, a.DestinationWeights = c.ints(inWeights, len(a.Sources)), c.ints(outWeights, len(a.Destinations))
	} else if c.weighted(inWeights) && len(a.Sources) > 0 || c.weighted(outWeights) && len(a.Destinations) > 0 {
		return errs.New(errs.Arg, "only one of sourceweights and destweights is MPI_UNWEIGHTED")
	}
	if c.err != nil {
		return c.err
	}
	return m.child(f, out).publish(m.Adjacent(a))
}

func (c *call) mpiDistGraphCreate(m *comm, _ int, sources, degrees, destinations, weights array[int32], f *info, _ int, out *handle) error {
	from, counts, total := c.ints(sources, c.length(1)), c.ints(degrees, c.length(1)), 0
	for _, count := range counts {
		total += count
	}
	if err := cmp.Or(c.err, topo.CheckRanks("sources", from, m.Size()), topo.CheckWeights("degrees", counts)); err != nil {
		return err
	}
	to := destinations.slice(c, total)
	costs := make([]int32, len(to))
	if c.weighted(weights) {
		costs = weights.slice(c, total)
	}
	if c.err != nil {
		return c.err
	}
	var edges []core.Edge
	for i, count := range counts {
		for range count {
			edges = append(edges, core.Edge{From: int32(from[i]), To: to[len(edges)], Weight: costs[len(edges)]})
		}
	}
	return m.child(f, out).publish(m.Distribute(edges, c.weighted(weights)))
}

func (c *call) mpiDistGraphNeighborsCount(m *comm, in, out, weighted *int32) error {
	return withTopology(c, m, func(a *topo.Adjacency) error {
		*in, *out, *weighted = int32(len(a.Sources)), int32(len(a.Destinations)), truth(a.Weighted)
		return nil
	})
}

func (c *call) mpiDistGraphNeighbors(m *comm, _ int, sources, inWeights array[int32], _ int, destinations, outWeights array[int32]) error {
	return withTopology(c, m, func(a *topo.Adjacency) error {
		c.fill(sources, 1, a.Sources)
		c.fill(destinations, 4, a.Destinations)
		if a.Weighted && c.weighted(inWeights) {
			c.fill(inWeights, 1, a.SourceWeights)
		}
		if a.Weighted && c.weighted(outWeights) {
			c.fill(outWeights, 4, a.DestinationWeights)
		}
		return nil
	})
}
