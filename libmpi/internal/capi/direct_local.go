package capi

import (
	"unsafe"

	"github.com/covey-mpi/covey/internal/data/topo"
)

// The local queries wait for no lock, so they also work in a signal handler and in a forked child.

func (d *direct) answer(i int, value int64) bool {
	out := output[int32](d, i)
	if out == nil || int64(int32(value)) != value || observed.Load() != nil {
		return false
	}
	*out = int32(value)
	return true
}

func (d *direct) directCommRank() bool {
	m := commOf(d.handle(0))
	return m != nil && d.answer(1, int64(m.Rank()))
}

func (d *direct) directCommSize() bool {
	m := commOf(d.handle(0))
	return m != nil && d.answer(1, int64(m.Size()))
}

func (d *direct) directCommTestInter() bool {
	m := commOf(d.handle(0))
	return m != nil && d.answer(1, int64(truth(m.Inter())))
}

func (d *direct) directTypeSize() bool {
	t := typeOf(d.handle(0))
	return t != nil && d.answer(1, t.Size())
}

func (d *direct) directTypeGetExtent() bool {
	t := typeOf(d.handle(0))
	return t != nil && d.answerSpan(t.Extent())
}

func (d *direct) directTypeGetTrueExtent() bool {
	t := typeOf(d.handle(0))
	return t != nil && d.answerSpan(t.TrueExtent())
}

func (d *direct) answerSpan(lower, extent int64) bool {
	first, second := output[int](d, 1), output[int](d, 2)
	if first == nil || second == nil || observed.Load() != nil {
		return false
	}
	*first, *second = int(lower), int(extent)
	return true
}

func (d *direct) directGetCount() bool {
	s, t := output[status](d, 0), typeOf(d.handle(1))
	return s != nil && t != nil && t.blockSize > 0 && s.bytes()%t.blockSize == 0 && d.answer(2, s.bytes()/t.blockSize)
}

func (d *direct) directGetElements() bool {
	t := namedType(d.handle(1))
	return t != nil && t.Parts() == nil && d.directGetCount()
}

func (d *direct) directTestCancelled() bool {
	s := output[status](d, 0)
	return s != nil && d.answer(1, int64(s.cancelled))
}

func (d *direct) directCommRemoteSize() bool {
	m := commOf(d.handle(0))
	return m != nil && m.Inter() && d.answer(1, int64(m.RemoteSize()))
}

func (d *direct) directCommCompare() bool {
	return d.args[0] == d.args[1] && commOf(d.handle(0)) != nil && d.answer(2, abiIdent)
}

func (d *direct) directCommGetAttr() bool {
	m, out := commOf(d.handle(0)), output[uintptr](d, 2)
	if m == nil || out == nil {
		return false
	}
	value, found, ok := m.attributeDirect(d.int(1))
	if !ok || !d.answer(3, int64(truth(found))) {
		return false
	}
	if found {
		*out = value
	}
	return true
}

func (m *comm) attributeDirect(key int) (value uintptr, found, ok bool) {
	if key >= abiTagUb && key <= abiFt {
		value = uintptr(unsafe.Pointer(predefinedAttrs[key]))
		return value, value != 0, true
	}
	if !labelsMu.held.CompareAndSwap(false, true) {
		return 0, false, false
	}
	const most = 16 // beyond which the general call's map is quicker
	k, a := keyvals.get(handle(key)), m.newest
	for i := 0; i < most && a != nil && a.key != k; i++ {
		a = a.older
	}
	found = a != nil && a.key == k
	if found {
		value = a.value
	}
	ok = found || a == nil && k != nil && k.kind == tagComm
	labelsMu.held.Store(false)
	return value, found, ok
}

func (d *direct) directCommGroup() bool {
	m, out := commOf(d.handle(0)), output[handle](d, 1)
	if m == nil || out == nil || m.group.Load() == nil {
		return false
	}
	g := m.group.Load()
	*out = g.handle
	g.holds.Add(1)
	return true
}

func (d *direct) directGroupFree() bool {
	h := output[handle](d, 0)
	if h == nil {
		return false
	}
	g := groupOf(*h)
	if g == nil || !g.holds.releaseToCache() {
		return false
	}
	*h = abiGroupNull
	return true
}

func (d *direct) directGroupSize() bool {
	g := groupOf(d.handle(0))
	return g != nil && d.answer(1, int64(g.Size()))
}

func (d *direct) directGroupTranslateRanks() bool {
	from, to, in, out := groupOf(d.handle(0)), groupOf(d.handle(3)), output[int32](d, 2), output[int32](d, 4)
	if from == nil || to == nil || in == nil || out == nil || uint(d.int(1)) > fewRanks || observed.Load() != nil {
		return false
	}
	ranks := unsafe.Slice(in, d.int(1))
	for _, rank := range ranks {
		if uint(rank) >= uint(from.Size()) {
			return false
		}
	}
	for i, rank := range ranks {
		unsafe.Slice(out, len(ranks))[i] = rankOrUndefined(to.Rank(from.Proc(int(rank))))
	}
	return true
}

func (d *direct) directTopoTest() bool {
	m := commOf(d.handle(0))
	return m != nil && d.answer(1, int64(m.topologyKind()))
}

// grid returns nil unless argument 0 is a communicator that has one.
func (d *direct) grid() (g *topo.Grid, rank int) {
	m := commOf(d.handle(0))
	if m == nil || observed.Load() != nil {
		return nil, 0
	}
	g, _ = m.Topology().(*topo.Grid)
	return g, m.Rank()
}

func (d *direct) directCartdimGet() bool {
	g, _ := d.grid()
	return g != nil && d.answer(1, int64(len(g.Dims)))
}

func (d *direct) directCartShift() bool {
	g, rank := d.grid()
	return g != nil && uint(d.int(1)) < uint(len(g.Dims)) && output[int32](d, 4) != nil &&
		d.answer(3, int64(g.Step(rank, d.int(1), -d.args[2]))) && d.answer(4, int64(g.Step(rank, d.int(1), d.args[2])))
}

func (d *direct) directCartRank() bool {
	g, _ := d.grid()
	coords := output[int32](d, 1)
	if g == nil || coords == nil {
		return false
	}
	rank := 0
	for i, x := range unsafe.Slice(coords, len(g.Dims)) {
		wrapped, inside := g.Wrap(i, int64(x))
		if !inside {
			return false
		}
		rank = rank*g.Dims[i] + wrapped
	}
	return d.answer(2, int64(rank))
}

func (d *direct) directCartCoords() bool {
	g, _ := d.grid()
	return g != nil && query{frame: &d.args}.setCoords(3, g, d.int(1), d.int(2))
}
