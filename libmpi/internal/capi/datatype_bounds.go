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
func boundedStruct(blocks []datatype.Block) (*datatype.Type, error) {
	var lowers, uppers []int64
	blocks = slices.DeleteFunc(blocks, func(b datatype.Block) bool {
		switch {
		case b.Length > 0 && b.Type == namedType(abiLb).Type:
			lowers = append(lowers, b.Displacement)
		case b.Length > 0 && b.Type == namedType(abiUb).Type:
			uppers = append(uppers, b.Displacement)
		default:
			return false
		}
		return true
	})
	t, err := datatype.Struct(blocks)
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
