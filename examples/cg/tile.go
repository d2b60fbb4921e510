package main

import (
	"fmt"

	"github.com/covey-mpi/covey/mpi"
)

// tile is one rank's rectangle of the unknowns. A field on it has a halo of one cell all round,
// which stays zero at the edge of the square.
type tile struct {
	grid         *mpi.Cart
	first, count [2]int // its rows and its columns
	edge         []float64
}

func newTile(world *mpi.Comm, n int) (*tile, error) {
	dims, err := mpi.Dims(world.Size(), 0, 0)
	if err != nil {
		return nil, err
	}
	if n < dims[0] {
		return nil, fmt.Errorf("-n %d is too few unknowns for a grid of %d x %d ranks", n, dims[0], dims[1])
	}
	t := &tile{edge: make([]float64, n)}
	t.grid, err = world.Cart(dims, nil)
	if err != nil {
		return nil, err
	}
	for dim, place := range t.grid.Coords() {
		t.first[dim] = place * n / dims[dim]
		t.count[dim] = (place+1)*n/dims[dim] - t.first[dim]
	}
	return t, nil
}

func (t *tile) width() int       { return t.count[1] + 2 }
func (t *tile) field() []float64 { return make([]float64, (t.count[0]+2)*t.width()) }

// each visits the unknowns, with their index in a field and their place in the whole square.
func (t *tile) each(visit func(k, row, column int)) {
	for i := range t.count[0] {
		for j := range t.count[1] {
			visit((i+1)*t.width()+j+1, t.first[0]+i, t.first[1]+j)
		}
	}
}

func (t *tile) dot(a, b []float64) (float64, error) {
	sum := []float64{0}
	t.each(func(k, _, _ int) { sum[0] += a[k] * b[k] })
	err := mpi.Allreduce(t.grid.Comm, sum, sum, mpi.Sum)
	return sum[0], err
}

// apply sets out to the five-point stencil of in.
func (t *tile) apply(out, in []float64) error {
	for dim := range 2 {
		if err := t.shift(in, dim, +1, t.count[dim], 0); err != nil {
			return err
		}
		if err := t.shift(in, dim, -1, 1, t.count[dim]+1); err != nil {
			return err
		}
	}
	w := t.width()
	t.each(func(k, _, _ int) { out[k] = 4*in[k] - in[k-1] - in[k+1] - in[k-w] - in[k+w] })
	return nil
}

// shift sends one row or column of a field to a neighbour, and fills another from the opposite one.
func (t *tile) shift(field []float64, dim, direction, from, to int) error {
	source, dest, err := t.grid.Shift(dim, direction)
	if err != nil {
		return err
	}
	across, along := t.width(), 1
	if dim == 1 {
		across, along = along, across
	}
	edge := t.edge[:t.count[1-dim]]
	for i := range edge {
		edge[i] = field[from*across+(i+1)*along]
	}
	status, err := mpi.Sendrecv(t.grid.Comm, edge, dest, 0, edge, source, 0)
	for i, x := range edge[:status.Count] {
		field[to*across+(i+1)*along] = x
	}
	return err
}
