package capi

import (
	"slices"

	"github.com/covey-mpi/covey/internal/data/datatype"
)

// layout returns t as it lies in a file: its constructors run again, on basic types of the file's
// sizes. So a displacement in extents scales, one in bytes does not, and nothing is padded.
func (r *representation) layout(t *dataType) (*datatype.Type, error) {
	if r.asInMemory() {
		return t.Type, nil
	}
	return r.relay(t, map[*dataType]*datatype.Type{})
}

func (r *representation) relay(t *dataType, known map[*dataType]*datatype.Type) (*datatype.Type, error) {
	if t.predefined {
		return r.predefinedLayout(t)
	}
	parts := make([]*datatype.Type, len(t.recipe.types))
	for i, part := range t.recipe.types {
		if known[part] == nil {
			layout, err := r.relay(part, known)
			if err != nil {
				return nil, err
			}
			known[part] = layout
		}
		parts[i] = known[part]
	}
	rest := replay(*t.recipe)
	return rest.build(parts)
}

func (r *representation) predefinedLayout(t *dataType) (*datatype.Type, error) {
	if t.Size() == 0 {
		return t.Type, nil
	}
	size, err := r.basicSize(t)
	if t.Kind() != datatype.Pair {
		return datatype.Basic(datatype.Opaque, size, 1), err
	}
	// A pair is two elements. How its bytes divide matters only to a read that ends inside one.
	first := size * t.Parts()[0].Type.ExternalSize() / t.ExternalSize()
	return datatype.PairOf(datatype.Basic(datatype.Opaque, first, 1), datatype.Basic(datatype.Opaque, size-first, 1)), err
}

// replay is what remains to be read of a recipe.
type replay recipe

func shift[T int | int32 | int64](list *[]T, n int64) []int64 {
	taken := make([]int64, n)
	for i := range taken {
		taken[i] = int64((*list)[i])
	}
	*list = (*list)[n:]
	return taken
}

func (p *replay) ints(n int64) []int64 { return shift(&p.integers, n) }

func (p *replay) counts(n int64) []int64 {
	if p.large {
		return shift(&p.largeCounts, n)
	}
	return p.ints(n)
}

func (p *replay) spans(n int64) []int64 {
	if p.large {
		return p.counts(n)
	}
	return shift(&p.addresses, n)
}

func (p *replay) build(parts []*datatype.Type) (*datatype.Type, error) {
	switch p.combiner {
	case abiCombinerDup:
		return parts[0], nil
	case abiCombinerContiguous:
		return datatype.Vector(1, p.counts(1)[0], 0, parts[0])
	case abiCombinerVector:
		n := p.counts(3)
		_, extent := parts[0].Extent()
		return datatype.Vector(n[0], n[1], n[2]*extent, parts[0])
	case abiCombinerHvector:
		n := p.counts(2)
		return datatype.Vector(n[0], n[1], p.spans(1)[0], parts[0])
	case abiCombinerResized:
		bounds := p.spans(2)
		return datatype.Resized(parts[0], bounds[0], bounds[1])
	case abiCombinerSubarray, abiCombinerDarray:
		axes := p.axes()
		if p.ints(1)[0] == abiOrderFortran {
			slices.Reverse(axes)
		}
		return datatype.Array(axes, parts[0])
	}
	return datatype.Indexed(p.blocks(parts))
}

func (p *replay) blocks(parts []*datatype.Type) []datatype.Block {
	count := p.counts(1)[0]
	listed, read := count, p.spans
	if p.combiner == abiCombinerIndexedBlock || p.combiner == abiCombinerHindexedBlock {
		listed = 1
	}
	inExtents := p.combiner == abiCombinerIndexed || p.combiner == abiCombinerIndexedBlock
	if inExtents {
		read = p.counts
	}
	lengths, blocks := p.counts(listed), make([]datatype.Block, count)
	for i, place := range read(count) {
		t := parts[min(i, len(parts)-1)]
		if _, extent := t.Extent(); inExtents {
			place *= extent
		}
		blocks[i] = datatype.Block{Displacement: place, Length: lengths[min(i, len(lengths)-1)], Type: t}
	}
	return blocks
}

func (p *replay) axes() (axes []datatype.Axis) {
	if p.combiner == abiCombinerSubarray {
		ndims := p.ints(1)[0]
		sizes, subsizes, starts := p.counts(ndims), p.counts(ndims), p.counts(ndims)
		for d, size := range sizes {
			axes = append(axes, datatype.Range(size, starts[d], subsizes[d]))
		}
		return axes
	}
	head := p.ints(3)
	rest, rank, ndims := head[0], head[1], head[2]
	sizes, distribs, dargs, grid := p.counts(ndims), p.ints(ndims), p.ints(ndims), p.ints(ndims)
	for d, size := range sizes {
		rest /= grid[d]
		length := new(call).blockLength(d, size, grid[d], int32(distribs[d]), dargs[d]) // it passed before
		axes = append(axes, datatype.Cyclic(size, length, rank/rest%grid[d], grid[d]))
	}
	return axes
}
