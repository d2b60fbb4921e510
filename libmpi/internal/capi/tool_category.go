package capi

import (
	"slices"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/param"
)

// categories returns their names: one for each framework, and one for files. None holds another.
func categories() []string {
	var names []string
	for _, f := range tools.params.Frameworks {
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
		indicesOf(tools.cvars, func(e param.Entry) bool { return e.Framework == names[index] }),
		indicesOf(pvars, func(v pvar) bool { return v.category == names[index] }),
		indicesOf(events, func(e eventType) bool { return e.category == names[index] }),
	})
}

func giveIndices(out *int32, room int, indices []int32) int {
	if room < 0 || out == nil && room > 0 && len(indices) > 0 {
		return abiTErrInvalid
	}
	copy(unsafe.Slice(out, min(room, len(indices))), indices)
	return 0
}

func (*call) mpiTCategoryGetNum(n *int32) int { return give(n, int32(len(categories()))) }

// The categories never change.
func (*call) mpiTCategoryChanged(stamp *int32) int { return give(stamp, 0) }

func (*call) mpiTCategoryGetIndex(name *byte, index *int32) int {
	return giveIndex(index, name, categories(), func(name string) string { return name })
}

func (*call) mpiTCategoryGetInfo(index int, name *byte, nameRoom *int32, desc *byte, descRoom, nCvars, nPvars, nCategories *int32) int {
	return withCategory(index, func(m members) int {
		offerString(name, nameRoom, categories()[index])
		offerString(desc, descRoom, "The variables and events of "+categories()[index]+".")
		offer(nCvars, int32(len(m.cvars)))
		offer(nPvars, int32(len(m.pvars)))
		offer(nCategories, 0)
		return 0
	})
}

func (*call) mpiTCategoryGetNumEvents(index int, n *int32) int {
	return withCategory(index, func(m members) int { return give(n, int32(len(m.events))) })
}

func (*call) mpiTCategoryGetCategories(index, room int, out *int32) int {
	return withCategory(index, func(members) int { return giveIndices(out, room, nil) })
}

func (*call) mpiTCategoryGetCvars(index, room int, out *int32) int {
	return withCategory(index, func(m members) int { return giveIndices(out, room, m.cvars) })
}

func (*call) mpiTCategoryGetPvars(index, room int, out *int32) int {
	return withCategory(index, func(m members) int { return giveIndices(out, room, m.pvars) })
}

func (*call) mpiTCategoryGetEvents(index, room int, out *int32) int {
	return withCategory(index, func(m members) int { return giveIndices(out, room, m.events) })
}
