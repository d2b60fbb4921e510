package mpi

import (
	"context"
	"fmt"
	"slices"

	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/topo"
)

// Dims returns the dimensions of a grid of size ranks. It keeps those of wishes that are not zero,
// and makes the others as nearly equal as they can be, the greatest first.
func Dims(size int, wishes ...int) ([]int, error) {
	dims := slices.Clone(wishes)
	if err := topo.Balance(size, dims); err != nil {
		return nil, fmt.Errorf("mpi.Dims: %w", err)
	}
	return dims, nil
}

// Cart is a communicator whose ranks lie on a grid, in row-major order.
type Cart struct {
	*Comm
	grid *topo.Grid
}

// Cart lays the ranks of c out on a grid. Periodic says which dimensions wrap round; nil means
// none. A rank that the grid has no room for gets nil. It is collective.
func (c *Comm) Cart(dims []int, periodic []bool) (*Cart, error) {
	if periodic == nil {
		periodic = make([]bool, len(dims))
	}
	dims, periodic = slices.Clone(dims), slices.Clone(periodic)
	return asCart(c.construct("Cart", func() (*core.Comm, error) { return c.inner.Cart(dims, periodic) }))
}

func asCart(c *Comm, err error) (*Cart, error) {
	if c == nil {
		return nil, err
	}
	grid, err := core.TopologyOf[*topo.Grid](c.core())
	return &Cart{c, grid}, err
}

// WithContext is [Comm.WithContext] for a grid.
func (c *Cart) WithContext(ctx context.Context) *Cart { return &Cart{c.Comm.WithContext(ctx), c.grid} }

// Free is [Comm.Free]. It too does nothing for nil.
func (c *Cart) Free() error {
	if c == nil {
		return nil
	}
	return c.Comm.Free()
}

// Dims returns the number of ranks in each dimension.
func (c *Cart) Dims() []int { return slices.Clone(c.grid.Dims) }

// Coords returns this rank's place.
func (c *Cart) Coords() []int {
	coords, _ := c.grid.Coords(c.Rank()) // a member always has one
	return coords
}

// CoordsOf returns the place of any rank.
func (c *Cart) CoordsOf(rank int) ([]int, error) {
	coords, err := c.grid.Coords(rank)
	return coords, c.wrap("CoordsOf", err)
}

// RankAt returns the rank at a place. Coordinates in periodic dimensions wrap round.
func (c *Cart) RankAt(coords ...int) (int, error) {
	rank, err := c.grid.Rank(coords)
	return rank, c.wrap("RankAt", err)
}

// Shift returns the ranks to receive from and to send to, so that data moves a distance along a
// dimension. Past an edge they are [ProcNull].
func (c *Cart) Shift(dim, distance int) (source, dest int, err error) {
	source, dest, err = c.grid.Shift(c.Rank(), dim, distance)
	return source, dest, c.wrap("Shift", err)
}

// Slice cuts the grid into smaller ones that have only the dimensions to keep, such as its rows,
// and returns the one that holds this rank. It is collective.
func (c *Cart) Slice(keep ...bool) (*Cart, error) {
	keep = slices.Clone(keep)
	return asCart(c.construct("Slice", func() (*core.Comm, error) { return c.inner.CartSub(keep) }))
}

// Graph returns a communicator of the same ranks in which this one hears from sources and sends
// to destinations. Each edge must be listed at both of its ends. It is collective.
func (c *Comm) Graph(sources, destinations []int) (*Comm, error) {
	edges := &topo.Adjacency{Sources: slices.Clone(sources), Destinations: slices.Clone(destinations)}
	return c.construct("Graph", func() (*core.Comm, error) { return c.inner.Adjacent(edges) })
}

// GraphTo is [Comm.Graph] where each rank knows only its destinations. Its sources come in rank order.
func (c *Comm) GraphTo(destinations []int) (*Comm, error) {
	if err := topo.CheckRanks("destinations", destinations, c.Size()); err != nil {
		return nil, c.wrap("GraphTo", err)
	}
	edges := make([]core.Edge, len(destinations))
	for i, to := range destinations {
		edges[i] = core.Edge{From: int32(c.Rank()), To: int32(to)}
	}
	return c.construct("GraphTo", func() (*core.Comm, error) { return c.inner.Distribute(edges, false) })
}

// Neighbors returns the ranks that this one hears from and sends to, in the order of the blocks of
// a neighbourhood collective. On a grid, each dimension gives the rank before and the rank after.
func (c *Comm) Neighbors() (sources, destinations []int, err error) {
	sources, destinations, _, err = c.core().Neighbors()
	return slices.Clone(sources), slices.Clone(destinations), c.wrap("Neighbors", err)
}
