// Cg solves Poisson's equation on a square by conjugate gradients, with the ranks on a Cartesian
// grid, and checks the answer against the known one.
//
//	covey run -n 4 ./examples/cg [-n 200]
package main

import (
	"flag"
	"fmt"
	"math"

	"github.com/covey-mpi/covey/mpi"
)

func main() {
	n := flag.Int("n", 200, "unknowns along each side of the square")
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error {
		iterations, worst, err := solve(world, *n)
		if err == nil && world.Rank() == 0 {
			fmt.Printf("%d x %d unknowns, %d iterations, greatest error %.1e\n", *n, *n, iterations, worst)
		}
		return err
	})
}

// answer is zero on the boundary. It is cubic in each direction, so the five-point stencil has
// no error on it, and the solver can be held to it almost to the last digit.
func answer(x, y float64) float64 { return x * (1 - x*x) * y * (1 - y) }

// source is minus the Laplacian of answer.
func source(x, y float64) float64 { return 6*x*y*(1-y) + 2*x*(1-x*x) }

func solve(world *mpi.Comm, n int) (iterations int, worst float64, err error) {
	t, err := newTile(world, n)
	if err != nil {
		return 0, 0, err
	}
	h := 1 / float64(n+1)
	u, residual := t.field(), t.field()
	t.each(func(k, row, column int) { residual[k] = h * h * source(h*float64(row+1), h*float64(column+1)) })
	iterations, err = t.conjugateGradients(u, residual, 10*n+10)
	if err != nil {
		return 0, 0, err
	}

	errors := []float64{0}
	t.each(func(k, row, column int) {
		errors[0] = max(errors[0], math.Abs(u[k]-answer(h*float64(row+1), h*float64(column+1))))
	})
	if err := mpi.Allreduce(t.grid.Comm, errors, errors, mpi.Max); err != nil {
		return 0, 0, err
	}
	worst = errors[0]
	if worst > 1e-8 || math.IsNaN(worst) {
		return 0, 0, fmt.Errorf("after %d iterations the answer is wrong by %g", iterations, worst)
	}
	return iterations, worst, t.grid.Free()
}

// conjugateGradients improves u until its residual has all but vanished, or for limit iterations.
func (t *tile) conjugateGradients(u, residual []float64, limit int) (iterations int, err error) {
	direction, image := append([]float64(nil), residual...), t.field()
	norm, err := t.dot(residual, residual)
	for goal := norm * 1e-22; err == nil && norm > goal && iterations < limit; iterations++ {
		if err := t.apply(image, direction); err != nil {
			return 0, err
		}
		curvature, dotErr := t.dot(direction, image)
		if dotErr != nil {
			return 0, dotErr
		}
		before, step := norm, norm/curvature
		t.each(func(k, _, _ int) {
			u[k] += step * direction[k]
			residual[k] -= step * image[k]
		})
		norm, err = t.dot(residual, residual)
		t.each(func(k, _, _ int) { direction[k] = residual[k] + norm/before*direction[k] })
	}
	return iterations, err
}
