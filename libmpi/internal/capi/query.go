package capi

import (
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/data/topo"
)

// DirectQuery returns the func value of directQuery, for a trampoline.
func DirectQuery() uintptr { return *(*uintptr)(unsafe.Pointer(&directQuery)) }

var directQuery = (*direct).directQuery

// directQuery answers a local query where the general call cannot run: in a forked child, or in a signal handler
// that has interrupted a call. So it takes no lock, and tells no tool. Its arguments are the number of the function
// and its frame. It reports false for any other function, and for a mistake.
func (d *direct) directQuery() bool {
	q := query{&signatures[d.args[0]], (*[16]int64)(shm.Pointer(uintptr(d.args[1])))}
	first := handle(q.frame[0])
	switch q.query {
	case queryQueryThread:
		return lifecycle.Running() && q.set(0, cInt, int64(threadLevel))
	case queryErrorClass:
		return errs.Class(q.frame[0]).Standard() && q.set(1, cInt, q.frame[0])
	case queryErrorString:
		class := errs.Class(q.frame[0])
		return class.Standard() && q.setText(1, abiMaxErrorString, classStrings[class])
	case queryGroupSize:
		g := groupOf(first)
		return g != nil && q.set(1, cInt, int64(g.Size()))
	case queryGroupRank:
		g := groupOf(first)
		return g != nil && instance != nil && q.set(1, cInt, int64(rankOrUndefined(g.Rank(rankProc))))
	case queryGetCount:
		t := typeOf(handle(q.frame[1]))
		return t != nil && q.valid(0) && q.set(2, q.width(cInt), (*status)(q.pointer(0)).count(t))
	}
	if m := commOf(first); m != nil {
		return q.ofComm(m)
	}
	t := typeOf(first)
	return t != nil && q.ofType(t)
}

// classStrings has the string of each error class, since making one would allocate.
var classStrings = func() (all [errs.Classes]string) {
	for class := range all {
		all[class] = errs.Class(class).Error()
	}
	return all
}()

// query is a call that directQuery answers.
type query struct {
	*signature
	frame *[16]int64
}

func (q query) ofComm(m *comm) bool {
	grid, isGrid := m.Topology().(*topo.Grid)
	switch q.query {
	case queryCommRank:
		return q.set(1, cInt, int64(m.Rank()))
	case queryCommSize:
		return q.set(1, cInt, int64(m.Size()))
	case queryCommTestInter:
		return q.set(1, cInt, int64(truth(m.Inter())))
	case queryCommRemoteSize:
		return m.Inter() && q.set(1, cInt, int64(m.RemoteSize()))
	case queryCommGetName:
		return q.setText(1, abiMaxObjectName, m.Name())
	case queryTopoTest:
		return q.set(1, cInt, int64(m.topologyKind()))
	case queryCartdimGet:
		return isGrid && q.set(1, cInt, int64(len(grid.Dims)))
	case queryCartCoords:
		return isGrid && q.setCoords(3, grid, int(q.frame[1]), int(q.frame[2]))
	case queryCartGet:
		return isGrid && q.setCoords(4, grid, m.Rank(), int(q.frame[1])) && q.setShape(2, grid)
	case queryCommGetAttr, queryAttrGet:
		return q.setAttribute(2, m, int(q.frame[1]))
	}
	return false
}

// ints returns the array in argument i, or nil.
func (q query) ints(i, length int) []int32 {
	if !q.valid(i) {
		return nil
	}
	return unsafe.Slice((*int32)(q.pointer(i)), length)
}

// setCoords stores the place of a rank in argument i, which has some room.
func (q query) setCoords(i int, grid *topo.Grid, rank, room int) bool {
	coords := q.ints(i, len(grid.Dims))
	if rank < 0 || rank >= grid.Size || room < len(grid.Dims) || len(coords) < len(grid.Dims) {
		return false
	}
	for j := len(coords) - 1; j >= 0; j-- {
		coords[j], rank = int32(rank%grid.Dims[j]), rank/grid.Dims[j]
	}
	return true
}

// setShape stores the dimensions in argument i, and whether each is periodic in the next.
func (q query) setShape(i int, grid *topo.Grid) bool {
	dims, periods := q.ints(i, len(grid.Dims)), q.ints(i+1, len(grid.Dims))
	for j := range min(len(dims), len(periods)) {
		dims[j], periods[j] = int32(grid.Dims[j]), truth(grid.Periodic[j])
	}
	return min(len(dims), len(periods)) == len(grid.Dims)
}

// setAttribute stores an attribute's value through argument i, and whether there is one through the next.
func (q query) setAttribute(i int, m *comm, key int) bool {
	if key >= abiTagUb && key <= abiFt {
		value := uintptr(unsafe.Pointer(predefinedAttrs[key]))
		return q.set(i+1, cInt, int64(truth(value != 0))) && (value == 0 || q.set(i, cAint, int64(value)))
	}
	k := keyvals.get(handle(key))
	for a := m.newest; a != nil; a = a.older {
		if a.key == k {
			return q.set(i+1, cInt, 1) && q.set(i, cAint, int64(a.value))
		}
	}
	return k != nil && k.kind == tagComm && q.set(i+1, cInt, 0)
}

func (q query) ofType(t *dataType) bool {
	lower, extent := t.Extent()
	trueLower, trueExtent := t.TrueExtent()
	switch q.query {
	case queryTypeSize:
		return q.set(1, q.width(cInt), t.Size())
	case queryTypeSizeX:
		return q.set(1, cCount, t.Size())
	case queryTypeGetExtent:
		return q.set(1, q.width(cAint), lower) && q.set(2, q.width(cAint), extent)
	case queryTypeGetExtentX:
		return q.set(1, cCount, lower) && q.set(2, cCount, extent)
	case queryTypeGetTrueExtent:
		return q.set(1, q.width(cAint), trueLower) && q.set(2, q.width(cAint), trueExtent)
	case queryTypeGetTrueExtentX:
		return q.set(1, cCount, trueLower) && q.set(2, cCount, trueExtent)
	}
	return false
}

func (q query) valid(i int) bool             { return uintptr(q.frame[i]) >= firstPage }
func (q query) pointer(i int) unsafe.Pointer { return shm.Pointer(uintptr(q.frame[i])) }

// width returns the size of an output that is an MPI_Count in a large-count twin.
func (q query) width(size int) int {
	if q.large {
		return cCount
	}
	return size
}

// set stores a number of some size through argument i.
func (q query) set(i, size int, n int64) bool {
	if q.valid(i) {
		sized{q.pointer(i), size == cCount}.set(n)
	}
	return q.valid(i)
}

// setText stores a string through argument i, and its length through the next.
func (q query) setText(i, room int, s string) bool {
	return q.valid(i) && q.set(i+1, cInt, int64(text{(*byte)(q.pointer(i))}.set(s, room)))
}
