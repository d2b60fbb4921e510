package capi

import (
	"slices"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/datatype"
)

func (c *call) mpiTypeCreateSubarray(ndims int, sizesArg, subsizesArg, startsArg numbers, order int, old *dataType, out *handle) error {
	c.checkShape(0, 4)
	var room [3][4]int64
	sizes, subsizes, starts := sizesArg.appendTo(room[0][:0], c, ndims), subsizesArg.appendTo(room[1][:0], c, ndims), startsArg.appendTo(room[2][:0], c, ndims)
	axes := make([]datatype.Axis, 0, 4)
	for d := 0; d < ndims && c.err == nil; d++ {
		switch {
		case sizes[d] < 0:
			c.fail(errs.Arg, 1, "has %d in dimension %d, which is negative", sizes[d], d)
		case subsizes[d] < 0 || subsizes[d] > sizes[d]:
			c.fail(errs.Arg, 2, "has %d in dimension %d, which is not from 0 to the size, %d", subsizes[d], d, sizes[d])
		case starts[d] < 0 || starts[d] > sizes[d]-subsizes[d]:
			c.fail(errs.Arg, 3, "has %d in dimension %d, which is not from 0 to %d", starts[d], d, sizes[d]-subsizes[d])
		}
		axes = append(axes, datatype.Range(sizes[d], starts[d], subsizes[d]))
	}
	n := c.newType(abiCombinerSubarray, old)
	n.addInts(int32(ndims))
	n.addCounts(sizes...)
	n.addCounts(subsizes...)
	n.addCounts(starts...)
	return c.arrayType(n, axes, order, out)
}

func (c *call) mpiTypeCreateDarray(size, rank, ndims int, sizesArg numbers, distribsArg, dargsArg, gridArg array[int32], order int, old *dataType, out *handle) error {
	c.checkShape(2, 7)
	sizes, distribs, dargs, grid := sizesArg.appendTo(nil, c, ndims), distribsArg.slice(c, ndims), dargsArg.slice(c, ndims), gridArg.slice(c, ndims)
	if rank < 0 || rank >= size {
		c.fail(errs.Rank, 1, "is %d, which is no rank of %d processes", rank, size)
	}
	var axes []datatype.Axis
	// The grid of processes is in row-major order, whatever the order of the array.
	for d, rest := 0, size; d < ndims && c.err == nil; d++ {
		processes := int(grid[d])
		if processes < 1 || rest%processes != 0 || d == ndims-1 && rest != processes {
			c.fail(errs.Arg, 6, "is %v, which is no grid of %d processes", grid, size)
			break
		}
		rest /= processes
		length := c.blockLength(d, sizes[d], int64(processes), distribs[d], int64(dargs[d]))
		axes = append(axes, datatype.Cyclic(sizes[d], length, int64(rank/rest%processes), int64(processes)))
	}
	n := c.newType(abiCombinerDarray, old)
	n.addInts(int32(size), int32(rank), int32(ndims))
	n.addCounts(sizes...)
	n.addInts(slices.Concat(distribs, dargs, grid)...)
	return c.arrayType(n, axes, order, out)
}

// blockLength returns the length of the blocks that dimension d of a darray is dealt in.
func (c *call) blockLength(d int, size, processes int64, distribution int32, length int64) int64 {
	even := (size-1)/processes + 1
	switch {
	case size < 0:
		c.fail(errs.Arg, 3, "has %d in dimension %d, which is negative", size, d)
	case distribution == abiDistributeNone:
		return max(size, 1)
	case distribution != abiDistributeBlock && distribution != abiDistributeCyclic:
		c.fail(errs.Arg, 4, "has %d in dimension %d, which is no distribution", distribution, d)
	case length == abiDistributeDfltDarg && distribution == abiDistributeBlock:
		return max(even, 1)
	case length == abiDistributeDfltDarg:
		return 1
	case length == -abiDistributeDfltDarg: // how other ABIs, to which that constant is an ordinary length, ask for it
		length = -length
	}
	switch {
	case length < 1:
		c.fail(errs.Arg, 5, "has %d in dimension %d, which is not positive", length, d)
	case distribution == abiDistributeBlock && length < even:
		c.fail(errs.Arg, 5, "has %d in dimension %d, and %d such blocks do not cover %d elements", length, d, processes, size)
	}
	return length
}

// checkShape checks the arguments with these indices.
func (c *call) checkShape(ndims, order int) {
	if c.int(ndims) < 1 {
		c.fail(errs.Arg, ndims, "is %d, which is not positive", c.int(ndims))
	}
	if c.int(order) != abiOrderC && c.int(order) != abiOrderFortran {
		c.fail(errs.Arg, order, "is %d, which is neither MPI_ORDER_C nor MPI_ORDER_FORTRAN", c.int(order))
	}
}

func (c *call) arrayType(n *newType, axes []datatype.Axis, order int, out *handle) error {
	if c.err != nil {
		return c.err
	}
	if order == abiOrderFortran {
		slices.Reverse(axes)
	}
	n.axes = append(n.axes, axes...)
	n.addInts(int32(order))
	return n.publish(out)
}
