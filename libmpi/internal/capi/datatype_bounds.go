package capi

import (
	"slices"

	"github.com/covey-mpi/covey/internal/data/datatype"
)

func defineMarkers() {
	for _, h := range []handle{abiLb, abiUb} {
		empty, _ := datatype.Struct(nil) // nothing can overflow
		marker := &dataType{Type: empty, handle: h, recipe: &recipe{combiner: abiCombinerNamed}, predefined: true}
		marker.commit()
		marker.name = typeNames[h]
		namedTypes[h-abiDatatypeNull] = marker
	}
}

// boundedStruct is datatype.Struct with MPI-1's way of setting bounds: members of the empty types
// MPI_LB and MPI_UB.
func boundedStruct(blocks datatype.Blocks) (*datatype.Type, error) {
	var lowers, uppers []int64
	for i := range blocks.Count {
		switch b := blocks.At(i); {
		case b.Length > 0 && b.Type == namedType(abiLb).Type:
			lowers = append(lowers, b.Displacement)
		case b.Length > 0 && b.Type == namedType(abiUb).Type:
			uppers = append(uppers, b.Displacement)
		}
	}
	t, err := blocks.Struct() // which skips empty members
	if err != nil || lowers == nil && uppers == nil {
		return t, err
	}
	lower, extent := t.Extent()
	upper := lower + extent
	if lowers != nil {
		lower = slices.Min(lowers)
	}
	if uppers != nil {
		upper = slices.Max(uppers)
	}
	return datatype.Resized(t, lower, upper-lower)
}
