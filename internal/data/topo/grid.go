package topo

import (
	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
)

// Grid is a Cartesian topology. Ranks run through it in row-major order.
type Grid struct {
	Dims     []int
	Periodic []bool
	Size     int
}

// NewGrid checks a grid that may have up to limit ranks. It keeps the slices.
func NewGrid(dims []int, periodic []bool, limit int) (*Grid, error) {
	if len(periodic) != len(dims) {
		return nil, errs.New(errs.Dims, "the grid has %d dimensions, but %d are said to be periodic or not", len(dims), len(periodic))
	}
	size := 1
	for i, n := range dims {
		if n <= 0 {
			return nil, errs.New(errs.Dims, "dims[%d] is %d, which is not positive", i, n)
		}
		if n > limit/size {
			return nil, errs.New(errs.Arg, "dims %v make a grid larger than the communicator's %d ranks", dims, limit)
		}
		size *= n
	}
	return &Grid{dims, periodic, size}, nil
}

// Coords returns the coordinates of a rank.
func (g *Grid) Coords(rank int) ([]int, error) {
	if rank < 0 || rank >= g.Size {
		return nil, errs.New(errs.Rank, "rank %d is not in the grid, which has %d", rank, g.Size)
	}
	coords := make([]int, len(g.Dims))
	for i := len(coords) - 1; i >= 0; i-- {
		coords[i], rank = rank%g.Dims[i], rank/g.Dims[i]
	}
	return coords, nil
}

// Rank returns the rank at some coordinates. Periodic coordinates wrap round.
func (g *Grid) Rank(coords []int) (int, error) {
	if len(coords) != len(g.Dims) {
		return 0, errs.New(errs.Dims, "there are %d coordinates for a grid of %d dimensions", len(coords), len(g.Dims))
	}
	rank := 0
	for i, x := range coords {
		wrapped, inside := g.Wrap(i, int64(x))
		if !inside {
			return 0, errs.New(errs.Arg, "coords[%d] is %d, but that dimension has %d ranks and is not periodic", i, x, g.Dims[i])
		}
		rank = rank*g.Dims[i] + wrapped
	}
	return rank, nil
}

// Wrap returns a coordinate modulo its dimension, and whether it lies in the grid.
func (g *Grid) Wrap(dim int, x int64) (wrapped int, inside bool) {
	n := int64(g.Dims[dim])
	if x >= 0 && x < n {
		return int(x), true
	}
	return int((x%n + n) % n), g.Periodic[dim]
}

// Shift returns the ranks that lie a distance behind and ahead of rank in a dimension. Past an
// edge they are ProcNull.
func (g *Grid) Shift(rank, dim, distance int) (source, dest int, err error) {
	if dim < 0 || dim >= len(g.Dims) {
		return 0, 0, errs.New(errs.Arg, "direction %d is no dimension of the grid, which has %d", dim, len(g.Dims))
	}
	if g.Periodic[dim] {
		distance %= g.Dims[dim]
	}
	return g.Step(rank, dim, -int64(distance)), g.Step(rank, dim, int64(distance)), nil
}

// Step returns the rank that lies a distance ahead of rank in a dimension, or ProcNull.
func (g *Grid) Step(rank, dim int, distance int64) int {
	stride := 1
	for _, n := range g.Dims[dim+1:] {
		stride *= n
	}
	from := rank / stride % g.Dims[dim]
	to, inside := g.Wrap(dim, int64(from)+distance)
	if !inside {
		return request.ProcNull
	}
	return rank + (to-from)*stride
}

// Neighbors returns, as both lists, the ranks before and after rank in each dimension.
func (g *Grid) Neighbors(rank int) (sources, destinations []int) {
	for dim := range g.Dims {
		sources = append(sources, g.Step(rank, dim, -1), g.Step(rank, dim, 1))
	}
	return sources, sources
}

// Sub returns the grid of the dimensions to keep, and the place of rank in the copy of it that holds
// rank. At turns a place in that copy into a rank of g.
func (g *Grid) Sub(rank int, keep []bool) (sub *Grid, place int, at func(place int) int, err error) {
	if len(keep) != len(g.Dims) {
		return nil, 0, nil, errs.New(errs.Dims, "the grid has %d dimensions, but %d are said to remain or not", len(g.Dims), len(keep))
	}
	coords, err := g.Coords(rank)
	sub = &Grid{Size: 1}
	for i, x := range coords {
		if keep[i] {
			sub.Dims, sub.Periodic, sub.Size = append(sub.Dims, g.Dims[i]), append(sub.Periodic, g.Periodic[i]), sub.Size*g.Dims[i]
			place = place*g.Dims[i] + x
		}
	}
	return sub, place, func(place int) (rank int) {
		for i, stride := len(coords)-1, 1; i >= 0; i-- {
			x := coords[i]
			if keep[i] {
				x, place = place%g.Dims[i], place/g.Dims[i]
			}
			rank, stride = rank+x*stride, stride*g.Dims[i]
		}
		return rank
	}, err
}
