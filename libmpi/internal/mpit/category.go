package mpit

import (
	"slices"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/param"
)

// categories returns their names: one for each framework, and one for files. None holds another.
func categories() []string {
	var names []string
	for _, f := range state.params.Frameworks {
		names = append(names, f.Name)
	}
	if slices.Contains(names, "io") {
		return names
	}
	return append(names, "io")
}

// members is the indices of what a category holds.
type members struct{ cvars, pvars, events []int32 }

func indicesOf[T any](list []T, belongs func(T) bool) (indices []int32) {
	for i, item := range list {
		if belongs(item) {
			indices = append(indices, int32(i))
		}
	}
	return indices
}

func withCategory(index int, act func(m members) int) int {
	names := categories()
	if outside(names, index) {
		return abiTErrInvalidIndex
	}
	return act(members{
		indicesOf(state.cvars, func(e param.Entry) bool { return e.Framework == names[index] }),
		indicesOf(pvars, func(v pvar) bool { return v.category == names[index] }),
		indicesOf(events, func(e eventType) bool { return e.category == names[index] }),
	})
}

func storeIndices(out *int32, size int, indices []int32) int {
	if size < 0 || out == nil && size > 0 && len(indices) > 0 {
		return abiTErrInvalid
	}
	copy(unsafe.Slice(out, min(size, len(indices))), indices)
	return 0
}

func (functions) CategoryGetNum(n *int32) int { return store(n, int32(len(categories()))) }

// The categories never change.
func (functions) CategoryChanged(stamp *int32) int { return store(stamp, 0) }

func (functions) CategoryGetIndex(name *byte, index *int32) int {
	return storeIndex(index, name, categories(), func(name string) string { return name })
}

func (functions) CategoryGetInfo(index int, name *byte, nameLen *int32, desc *byte, descLen, nCvars, nPvars, nCategories *int32) int {
	return withCategory(index, func(m members) int {
		storeString(name, nameLen, categories()[index])
		storeString(desc, descLen, "The variables and events of "+categories()[index]+".")
		storeOptional(nCvars, int32(len(m.cvars)))
		storeOptional(nPvars, int32(len(m.pvars)))
		storeOptional(nCategories, 0)
		return 0
	})
}

func (functions) CategoryGetNumEvents(index int, n *int32) int {
	return withCategory(index, func(m members) int { return store(n, int32(len(m.events))) })
}

func (functions) CategoryGetCategories(index, size int, out *int32) int {
	return withCategory(index, func(members) int { return storeIndices(out, size, nil) })
}

func (functions) CategoryGetCvars(index, size int, out *int32) int {
	return withCategory(index, func(m members) int { return storeIndices(out, size, m.cvars) })
}

func (functions) CategoryGetPvars(index, size int, out *int32) int {
	return withCategory(index, func(m members) int { return storeIndices(out, size, m.pvars) })
}

func (functions) CategoryGetEvents(index, size int, out *int32) int {
	return withCategory(index, func(m members) int { return storeIndices(out, size, m.events) })
}
