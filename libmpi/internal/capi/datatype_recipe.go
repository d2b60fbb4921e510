package capi

import (
	"slices"

	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mpiio"
)

// recipe is the call that made a type, as MPI_Type_get_contents reports it. It is the only copy of the
// arguments: the layout is built from it, and built again for a file's representation.
type recipe struct {
	combiner    int32
	large       bool // a large-count twin made it, and so all counts and spans are in largeCounts
	integers    []int32
	addresses   []int
	largeCounts []int64
	types       []*dataType
	axes        []datatype.Axis // of a subarray or a darray
}

func (r *recipe) addInts(values ...int32) { r.integers = append(r.integers, values...) }

func (r *recipe) addCounts(values ...int64) { record(r, &r.integers, values) }

func (r *recipe) addSpans(values ...int64) { record(r, &r.addresses, values) }

// addArray records the first length numbers of an argument, or none if it is bad.
func addArray[T int | int32](c *call, r *recipe, small *[]T, n numbers, length int) {
	if n.large {
		record(r, small, array[int64](n.index).slice(c, length))
	} else {
		record(r, small, array[int32](n.index).slice(c, length))
	}
}

// record appends values to small, or to the large counts if the recipe has those.
func record[T int | int32, V int32 | int64](r *recipe, small *[]T, values []V) {
	if r.large {
		r.largeCounts = appendAs(r.largeCounts, values)
	} else {
		*small = appendAs(*small, values)
	}
}

func appendAs[T int | int32 | int64, V int32 | int64](list []T, values []V) []T {
	list = slices.Grow(list, len(values))
	for _, value := range values {
		list = append(list, T(value))
	}
	return list
}

// count returns the count with an index, in a recipe that has no plain integers.
func (r *recipe) count(i int) int64 {
	if r.large {
		return r.largeCounts[i]
	}
	return int64(r.integers[i])
}

// span returns the span with an index, in a recipe that has so many counts.
func (r *recipe) span(counts, i int) int64 {
	if r.large {
		return r.largeCounts[counts+i]
	}
	return int64(r.addresses[i])
}

// build applies the constructor to a layout for each of r.types. A struct is padded in memory, and not in a file.
func (r *recipe) build(part func(i int) *datatype.Type, inMemory bool) (*datatype.Type, error) {
	switch r.combiner {
	case abiCombinerDup:
		return part(0), nil
	case abiCombinerContiguous:
		return datatype.Vector(1, r.count(0), 0, part(0))
	case abiCombinerVector:
		_, extent := part(0).Extent()
		return datatype.Vector(r.count(0), r.count(1), r.count(2)*extent, part(0))
	case abiCombinerHvector:
		return datatype.Vector(r.count(0), r.count(1), r.span(2, 0), part(0))
	case abiCombinerResized:
		return datatype.Resized(part(0), r.span(0, 0), r.span(0, 1))
	case abiCombinerSubarray, abiCombinerDarray:
		return datatype.Array(r.axes, part(0))
	}
	count, lengths, inExtents := int(r.count(0)), r.lengthCount(int(r.count(0))), r.inExtents()
	blocks := datatype.Blocks{Count: count, At: func(i int) datatype.Block {
		t, length := part(min(i, len(r.types)-1)), r.count(min(1+i, lengths))
		if inExtents {
			_, extent := t.Extent()
			return datatype.Block{Displacement: r.count(1+lengths+i) * extent, Length: length, Type: t}
		}
		return datatype.Block{Displacement: r.span(1+lengths, i), Length: length, Type: t}
	}}
	if r.combiner == abiCombinerStruct && inMemory {
		return boundedStruct(blocks)
	}
	return blocks.Indexed()
}

// lengthCount returns how many lengths a list of blocks has: one for each block, or one for all.
func (r *recipe) lengthCount(blocks int) int {
	if r.combiner == abiCombinerIndexedBlock || r.combiner == abiCombinerHindexedBlock {
		return 1
	}
	return blocks
}

// inExtents reports whether the displacements of a list of blocks count extents, and not bytes.
func (r *recipe) inExtents() bool {
	return r.combiner == abiCombinerIndexed || r.combiner == abiCombinerIndexedBlock
}

// Layout and Recipe make t an mpiio.Type.
func (t *dataType) Layout() *datatype.Type { return t.Type }

func (t *dataType) Recipe() (parts []mpiio.Type, _ mpiio.Constructor) {
	if len(t.recipe.types) == 0 && t.recipe.combiner != abiCombinerStruct {
		return nil, nil
	}
	for _, part := range t.recipe.types {
		parts = append(parts, part)
	}
	return parts, func(layouts []*datatype.Type) (*datatype.Type, error) {
		return t.recipe.build(func(i int) *datatype.Type { return layouts[i] }, false)
	}
}
