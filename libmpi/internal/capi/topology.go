package capi

import (
	"cmp"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/topo"
)

// fill stores as much of list as fits in an array of this length, and returns the call's error.
func (c *call) fill(a array[int32], length int, list []int) error {
	out := a.slice(c, min(length, len(list)))
	for i := range out {
		out[i] = int32(list[i])
	}
	return c.err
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

// commWith is a communicator that has a topology of the kind T.
type commWith[T topo.Topology] struct {
	*comm
	topology T
}

type (
	cartComm      = commWith[*topo.Grid]
	graphComm     = commWith[*topo.Graph]
	distGraphComm = commWith[*topo.Adjacency]
)

func (c *call) cartComm(i int) cartComm           { return checkTopology[*topo.Grid](c, i) }
func (c *call) graphComm(i int) graphComm         { return checkTopology[*topo.Graph](c, i) }
func (c *call) distGraphComm(i int) distGraphComm { return checkTopology[*topo.Adjacency](c, i) }

func checkTopology[T topo.Topology](c *call, i int) commWith[T] {
	m := commWith[T]{comm: c.comm(i)}
	if c.err == nil {
		m.topology, c.err = core.TopologyOf[T](m.Comm)
	}
	return m
}

func (m *comm) topologyKind() int32 {
	switch m.Topology().(type) {
	case *topo.Grid:
		return abiCart
	case *topo.Graph:
		return abiGraph
	case *topo.Adjacency:
		return abiDistGraph
	}
	return abiUndefined
}

func (*call) mpiTopoTest(m *comm, kind *int32) error { return store(kind, m.topologyKind()) }

func (c *call) mpiDimsCreate(size, n int, a array[int32]) error {
	dims := c.ints(a, n)
	if err := cmp.Or(c.err, topo.Balance(size, dims)); err != nil {
		return err
	}
	return c.fill(a, n, dims)
}

func (c *call) mpiCartCreate(m *comm, n int, sizes, periods array[int32], _ int, out *handle) error {
	dims, periodic := c.ints(sizes, n), c.flags(periods, n)
	if c.err != nil {
		return c.err
	}
	return m.child(nil, out).publish(m.Cart(dims, periodic))
}

func (c *call) mpiCartMap(m *comm, n int, sizes, periods array[int32], rank *int32) error {
	grid, err := topo.NewGrid(c.ints(sizes, n), c.flags(periods, n), m.Size())
	if err = cmp.Or(c.err, err); err != nil {
		return err
	}
	return store(rank, int32(m.Map(grid.Size)))
}

func (c *call) mpiCartSub(m cartComm, remain array[int32], out *handle) error {
	keep := c.flags(remain, len(m.topology.Dims))
	if c.err != nil {
		return c.err
	}
	return m.child(nil, out).publish(m.CartSub(keep))
}

func (*call) mpiCartdimGet(m cartComm, n *int32) error { return store(n, int32(len(m.topology.Dims))) }

func (c *call) mpiCartGet(m cartComm, room int, dims, periods, coords array[int32]) error {
	var flags []int
	for _, periodic := range m.topology.Periodic {
		flags = append(flags, int(truth(periodic)))
	}
	return cmp.Or(c.fill(dims, room, m.topology.Dims), c.fill(periods, room, flags), c.mpiCartCoords(m, m.Rank(), room, coords))
}

func (c *call) mpiCartCoords(m cartComm, rank, room int, out array[int32]) error {
	if room < len(m.topology.Dims) {
		return errs.New(errs.Arg, "maxdims is %d, but the grid has %d dimensions", room, len(m.topology.Dims))
	}
	coords, err := m.topology.Coords(rank)
	return cmp.Or(err, c.fill(out, room, coords))
}

func (c *call) mpiCartRank(m cartComm, coords array[int32], out *int32) error {
	rank, err := m.topology.Rank(c.ints(coords, len(m.topology.Dims)))
	*out = int32(rank)
	return cmp.Or(c.err, err)
}

func (*call) mpiCartShift(m cartComm, direction, distance int, source, dest *int32) error {
	from, to, err := m.topology.Shift(m.Rank(), direction, distance)
	*source, *dest = int32(from), int32(to)
	return err
}

// graph reads a graph whose number of nodes is argument 1.
func (c *call) graph(m *comm, nodes int, index, edges array[int32]) (ends, neighbors []int) {
	if nodes > m.Size() {
		c.fail(errs.Arg, 1, "is %d, but the communicator has %d ranks", nodes, m.Size())
		return nil, nil
	}
	ends = c.ints(index, nodes)
	if len(ends) > 0 {
		neighbors = c.ints(edges, ends[len(ends)-1])
	}
	return ends, neighbors
}

func (c *call) mpiGraphCreate(m *comm, nodes int, index, edges array[int32], _ int, out *handle) error {
	ends, neighbors := c.graph(m, nodes, index, edges)
	if c.err != nil {
		return c.err
	}
	return m.child(nil, out).publish(m.Graph(ends, neighbors))
}

func (c *call) mpiGraphMap(m *comm, nodes int, index, edges array[int32], rank *int32) error {
	ends, neighbors := c.graph(m, nodes, index, edges)
	_, err := topo.NewGraph(ends, neighbors, m.Size())
	*rank = int32(m.Map(nodes))
	return cmp.Or(c.err, err)
}

func (*call) mpiGraphdimsGet(m graphComm, nodes, edges *int32) error {
	*nodes, *edges = int32(len(m.topology.Index)), int32(len(m.topology.Edges))
	return nil
}

func (c *call) mpiGraphGet(m graphComm, maxIndex, maxEdges int, index, edges array[int32]) error {
	return cmp.Or(c.fill(index, maxIndex, m.topology.Index), c.fill(edges, maxEdges, m.topology.Edges))
}

func neighborsIn(g *topo.Graph, rank int) ([]int, error) {
	if rank < 0 || rank >= len(g.Index) {
		return nil, errs.New(errs.Rank, "rank %d is not in the graph, which has %d", rank, len(g.Index))
	}
	neighbors, _ := g.Neighbors(rank)
	return neighbors, nil
}

func (*call) mpiGraphNeighborsCount(m graphComm, rank int, n *int32) error {
	neighbors, err := neighborsIn(m.topology, rank)
	*n = int32(len(neighbors))
	return err
}

func (c *call) mpiGraphNeighbors(m graphComm, rank, room int, out array[int32]) error {
	neighbors, err := neighborsIn(m.topology, rank)
	return cmp.Or(err, c.fill(out, room, neighbors))
}

func (c *call) weighted(a array[int32]) bool { return c.frame[a] != abiUnweighted }

func (c *call) mpiDistGraphCreateAdjacent(m *comm, indegree int, sources, inWeights array[int32], outdegree int, destinations, outWeights array[int32],
	f *info, _ int, out *handle,
) error {
	a := &topo.Adjacency{Sources: c.ints(sources, indegree), Destinations: c.ints(destinations, outdegree)}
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

func (c *call) mpiDistGraphCreate(m *comm, n int, sources, degrees, destinations, weights array[int32], f *info, _ int, out *handle) error {
	from, counts, total := c.ints(sources, n), c.ints(degrees, n), 0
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

func (*call) mpiDistGraphNeighborsCount(m distGraphComm, in, out, weighted *int32) error {
	a := m.topology
	*in, *out, *weighted = int32(len(a.Sources)), int32(len(a.Destinations)), truth(a.Weighted)
	return nil
}

func (c *call) mpiDistGraphNeighbors(m distGraphComm, maxIn int, sources, inWeights array[int32], maxOut int, destinations, outWeights array[int32]) error {
	a := m.topology
	side := func(room int, ranksOut, weightsOut array[int32], ranks, weights []int) error {
		if !a.Weighted || !c.weighted(weightsOut) {
			weights = nil
		}
		return cmp.Or(c.fill(ranksOut, room, ranks), c.fill(weightsOut, room, weights))
	}
	return cmp.Or(side(maxIn, sources, inWeights, a.Sources, a.SourceWeights), side(maxOut, destinations, outWeights, a.Destinations, a.DestinationWeights))
}
