package capi

import (
	"math"
	"slices"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/datatype"
)

func (c *call) mpiTypeContiguous(count int64, old *dataType, out *handle) error {
	n := c.newType(abiCombinerContiguous, old)
	n.addCounts(count)
	return n.publish(out)
}

func (c *call) mpiTypeVector(count, length, stride int64, old *dataType, out *handle) error {
	c.checkExtents(2, stride, old)
	if c.err != nil {
		return c.err
	}
	n := c.newType(abiCombinerVector, old)
	n.addCounts(count, length, stride)
	return n.publish(out)
}

func (c *call) mpiTypeCreateHvector(count, length, stride int64, old *dataType, out *handle) error {
	n := c.newType(abiCombinerHvector, old)
	n.addCounts(count, length)
	n.addSpans(stride)
	return n.publish(out)
}

func (c *call) mpiTypeCreateResized(old *dataType, lower, extent int64, out *handle) error {
	n := c.newType(abiCombinerResized, old)
	n.addSpans(lower, extent)
	return n.publish(out)
}

// checkExtents checks that the bytes in n extents of t can be counted. Argument i gave n.
func (c *call) checkExtents(i int, n int64, t *dataType) {
	if _, fits := datatype.Multiply(n, t.extent()); !fits {
		c.fail(errs.Arg, i, "has %d, and that many extents of %d bytes do not fit in 64 bits", n, t.extent())
	}
}

func (c *call) mpiTypeIndexed(count int64, lengths, displacements numbers, old *dataType, out *handle) error {
	return c.unevenBlocks(c.newType(abiCombinerIndexed, old), count, lengths, displacements, out)
}

func (c *call) mpiTypeCreateHindexed(count int64, lengths, displacements numbers, old *dataType, out *handle) error {
	return c.unevenBlocks(c.newType(abiCombinerHindexed, old), count, lengths, displacements, out)
}

func (c *call) mpiTypeCreateIndexedBlock(count, length int64, displacements numbers, old *dataType, out *handle) error {
	n := c.newType(abiCombinerIndexedBlock, old)
	n.addCounts(count, length)
	return c.placeBlocks(n, c.blockCount(count), displacements, out)
}

func (c *call) mpiTypeCreateHindexedBlock(count, length int64, displacements numbers, old *dataType, out *handle) error {
	n := c.newType(abiCombinerHindexedBlock, old)
	n.addCounts(count, length)
	return c.placeBlocks(n, c.blockCount(count), displacements, out)
}

func (c *call) mpiTypeCreateStruct(count int64, lengths, displacements numbers, types array[handle], out *handle) error {
	n, handles := c.newType(abiCombinerStruct, nil), types.slice(c, c.blockCount(count))
	n.types = slices.Grow(n.types, len(handles))
	for _, h := range handles {
		n.types = append(n.types, c.anyDatatypeAt(int(types), h))
	}
	return c.unevenBlocks(n, count, lengths, displacements, out)
}

// blockCount checks the number of blocks, which is argument 0.
func (c *call) blockCount(count int64) int {
	if count > math.MaxInt32 {
		c.fail(errs.Count, 0, "is %d, but a datatype can list at most %d blocks", count, math.MaxInt32)
		return 0
	}
	return int(count)
}

// unevenBlocks makes a type from a list of blocks that each have a length.
func (c *call) unevenBlocks(n *newType, count int64, lengths, displacements numbers, out *handle) error {
	blocks := c.blockCount(count)
	if blocks > 0 {
		c.output(lengths.index)
	}
	if c.err != nil {
		return c.err
	}
	// Room for both arrays at once spares a copy of the first.
	switch {
	case n.large:
		n.largeCounts = slices.Grow(n.largeCounts, 1+2*blocks)
	case n.inExtents():
		n.integers = slices.Grow(n.integers, 1+2*blocks)
	default:
		n.integers = slices.Grow(n.integers, 1+blocks)
	}
	n.addCounts(count)
	addArray(c, &n.recipe, &n.integers, lengths, blocks)
	for i := 0; i < blocks && c.err == nil; i++ {
		if length := n.count(1 + i); length < 0 {
			c.fail(errs.Arg, lengths.index, "has %d at index %d, which is negative", length, i)
		}
	}
	return c.placeBlocks(n, blocks, displacements, out)
}

// placeBlocks makes a type from a list of blocks, whose count and lengths n has already.
func (c *call) placeBlocks(n *newType, blocks int, displacements numbers, out *handle) error {
	if n.inExtents() {
		addArray(c, &n.recipe, &n.integers, displacements, blocks)
		first := 1 + n.lengthCount(blocks)
		for i := 0; i < blocks && c.err == nil; i++ {
			c.checkExtents(displacements.index, n.count(first+i), n.types[0])
		}
	} else {
		addArray(c, &n.recipe, &n.addresses, displacements, blocks)
	}
	if c.err != nil {
		return c.err
	}
	return n.publish(out)
}

// The constructors that MPI-3 removed differ from their successors only in name.

func (c *call) mpiTypeHvector(_, _ int, stride int64, old *dataType, out *handle) error {
	count, length := c.count(0), c.count(1)
	if c.err != nil {
		return c.err
	}
	return c.mpiTypeCreateHvector(count, length, stride, old, out)
}

func (c *call) mpiTypeHindexed(_ int, _ array[int32], _ array[int], old *dataType, out *handle) error {
	return c.mpiTypeCreateHindexed(c.count(0), c.numbers(1, cInt, cInt), c.numbers(2, cAint, cAint), old, out)
}

func (c *call) mpiTypeStruct(_ int, _ array[int32], _ array[int], types array[handle], out *handle) error {
	return c.mpiTypeCreateStruct(c.count(0), c.numbers(1, cInt, cInt), c.numbers(2, cAint, cAint), types, out)
}
