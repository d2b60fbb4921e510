package capi

import (
	"math"
	"slices"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mpiio"
)

func vector(count, length, stride int64) mpiio.Constructor {
	return func(parts []*datatype.Type) (*datatype.Type, error) {
		return datatype.Vector(count, length, stride, parts[0])
	}
}

func (c *call) mpiTypeContiguous(count int64, old *dataType, out *handle) error {
	return c.recipe(abiCombinerContiguous, old).counts(count).publish(vector(1, count, 0), out)
}

func (c *call) mpiTypeVector(count, length, stride int64, old *dataType, out *handle) error {
	c.checkExtents(2, stride, old)
	if c.err != nil {
		return c.err
	}
	return c.recipe(abiCombinerVector, old).counts(count, length, stride).publish(func(parts []*datatype.Type) (*datatype.Type, error) {
		_, extent := parts[0].Extent()
		return datatype.Vector(count, length, stride*extent, parts[0])
	}, out)
}

func (c *call) mpiTypeCreateHvector(count, length, stride int64, old *dataType, out *handle) error {
	return c.recipe(abiCombinerHvector, old).counts(count, length).spans(stride).publish(vector(count, length, stride), out)
}

func (c *call) mpiTypeCreateResized(old *dataType, lower, extent int64, out *handle) error {
	return c.recipe(abiCombinerResized, old).spans(lower, extent).publish(func(parts []*datatype.Type) (*datatype.Type, error) {
		return datatype.Resized(parts[0], lower, extent)
	}, out)
}

// checkExtents checks that the bytes in n extents of t can be counted. Argument i gave n.
func (c *call) checkExtents(i int, n int64, t *dataType) {
	if _, fits := datatype.Multiply(n, t.extent()); !fits {
		c.fail(errs.Arg, i, "has %d, and that many extents of %d bytes do not fit in 64 bits", n, t.extent())
	}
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
	r.counts(count).counts(lengths...)
	if inExtents {
		r.counts(places...)
		for _, place := range places {
			c.checkExtents(displacements.index, place, r.types[0])
		}
	} else {
		r.spans(places...)
	}
	if c.err != nil {
		return c.err
	}
	blocks := func(parts []*datatype.Type) []datatype.Block {
		list := make([]datatype.Block, count)
		for i, place := range places {
			t := parts[min(i, len(parts)-1)]
			if _, extent := t.Extent(); inExtents {
				place *= extent
			}
			list[i] = datatype.Block{Displacement: place, Length: lengths[min(i, len(lengths)-1)], Type: t}
		}
		return list
	}
	unpadded := func(parts []*datatype.Type) (*datatype.Type, error) { return datatype.Indexed(blocks(parts)) }
	if r.combiner != abiCombinerStruct {
		return r.publish(unpadded, out)
	}
	// A struct is padded in memory, and not in a file.
	layout, err := boundedStruct(blocks(r.layouts()))
	if err != nil {
		return err
	}
	r.construct = unpadded
	return (&dataType{Type: layout, recipe: r}).publish(out)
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
