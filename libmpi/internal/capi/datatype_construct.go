package capi

import (
	"math"
	"slices"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/datatype"
)

func (c *call) mpiTypeContiguous(count int64, old *dataType, out *handle) error {
	layout, err := datatype.Vector(1, count, 0, old.Type)
	return c.recipe(abiCombinerContiguous, old).counts(count).publish(layout, err, out)
}

func (c *call) mpiTypeVector(count, length, stride int64, old *dataType, out *handle) error {
	layout, err := datatype.Vector(count, length, c.scaled(2, stride, old), old.Type)
	if c.err != nil {
		return c.err
	}
	return c.recipe(abiCombinerVector, old).counts(count, length, stride).publish(layout, err, out)
}

func (c *call) mpiTypeCreateHvector(count, length, stride int64, old *dataType, out *handle) error {
	layout, err := datatype.Vector(count, length, stride, old.Type)
	return c.recipe(abiCombinerHvector, old).counts(count, length).spans(stride).publish(layout, err, out)
}

func (c *call) mpiTypeCreateResized(old *dataType, lower, extent int64, out *handle) error {
	layout, err := datatype.Resized(old.Type, lower, extent)
	return c.recipe(abiCombinerResized, old).spans(lower, extent).publish(layout, err, out)
}

// scaled returns the bytes in n extents of t. Argument i gave n.
func (c *call) scaled(i int, n int64, t *dataType) int64 {
	bytes, fits := datatype.Multiply(n, t.extent())
	if !fits {
		c.fail(errs.Arg, i, "has %d, and that many extents of %d bytes do not fit in 64 bits", n, t.extent())
	}
	return bytes
}

func (c *call) mpiTypeIndexed(count int64, lengths, displacements numbers, old *dataType, out *handle) error {
	return c.indexed(c.recipe(abiCombinerIndexed, old), count, c.lengths(lengths, count), displacements, out)
}

func (c *call) mpiTypeCreateHindexed(count int64, lengths, displacements numbers, old *dataType, out *handle) error {
	return c.indexed(c.recipe(abiCombinerHindexed, old), count, c.lengths(lengths, count), displacements, out)
}

func (c *call) mpiTypeCreateIndexedBlock(count, length int64, displacements numbers, old *dataType, out *handle) error {
	return c.indexed(c.recipe(abiCombinerIndexedBlock, old), count, []int64{length}, displacements, out)
}

func (c *call) mpiTypeCreateHindexedBlock(count, length int64, displacements numbers, old *dataType, out *handle) error {
	return c.indexed(c.recipe(abiCombinerHindexedBlock, old), count, []int64{length}, displacements, out)
}

func (c *call) mpiTypeCreateStruct(count int64, lengths, displacements numbers, types array[handle], out *handle) error {
	r := c.recipe(abiCombinerStruct)
	for _, h := range types.slice(c, c.blockCount(count)) {
		r.types = append(r.types, c.anyDatatypeAt(int(types), h))
	}
	return c.indexed(r, count, c.lengths(lengths, count), displacements, out)
}

// blockCount checks the number of blocks, which is argument 0.
func (c *call) blockCount(count int64) int {
	if count > math.MaxInt32 {
		c.fail(errs.Count, 0, "is %d, but a datatype can list at most %d blocks", count, math.MaxInt32)
		return 0
	}
	return int(count)
}

func (c *call) lengths(n numbers, count int64) []int64 {
	list := n.appendTo(nil, c, c.blockCount(count))
	if i := slices.IndexFunc(list, func(length int64) bool { return length < 0 }); i >= 0 {
		c.fail(errs.Arg, n.index, "has %d at index %d, which is negative", list[i], i)
	}
	return list
}

// indexed makes a type from a list of blocks. There is a length for each block or one for all,
// and the same goes for the recipe's types.
func (c *call) indexed(r *recipe, count int64, lengths []int64, displacements numbers, out *handle) error {
	places := displacements.appendTo(nil, c, c.blockCount(count))
	if c.err != nil {
		return c.err
	}
	inExtents := r.combiner == abiCombinerIndexed || r.combiner == abiCombinerIndexedBlock
	blocks := make([]datatype.Block, count)
	for i, place := range places {
		t := r.types[min(i, len(r.types)-1)]
		if inExtents {
			place = c.scaled(displacements.index, place, t)
		}
		blocks[i] = datatype.Block{Displacement: place, Length: lengths[min(i, len(lengths)-1)], Type: t.Type}
	}
	if c.err != nil {
		return c.err
	}
	if r.counts(count).counts(lengths...); inExtents {
		r.counts(places...)
	} else {
		r.spans(places...)
	}
	construct := datatype.Indexed
	if r.combiner == abiCombinerStruct {
		construct = boundedStruct
	}
	layout, err := construct(blocks)
	return r.publish(layout, err, out)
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
