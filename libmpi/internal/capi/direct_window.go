package capi

import (
	"unsafe"

	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/osc"
)

// window returns nil unless argument i is a window that a direct call may use.
func (d *direct) window(i int) *window {
	if !lifecycle.Running() || observed.Load() != nil {
		return nil
	}
	return windows.get(d.handle(i))
}

// access makes an access to the rank in argument at, which has the displacement after it.
func (d *direct) access(w *window, a osc.DirectAccess, at int) bool {
	a.Rank, d.begun = d.int(at), true
	return w != nil && a.Size() > 0 && w.AccessDirect(a, d.args[at+1])
}

// alike reports whether the count and the datatype from argument i on are those from argument j on.
func (d *direct) alike(i, j int) bool { return d.args[i] == d.args[j] && d.args[i+1] == d.args[j+1] }

// update returns an access with the operation in argument i, if a direct call can apply that to t.
func (d *direct) update(i int, t *dataType, origin, result []byte) (osc.DirectAccess, bool) {
	a := osc.DirectAccess{Op: osc.Replace, Origin: origin, Result: result, Kernel: d.kernel(i, t)}
	switch h := d.handle(i); {
	case a.Kernel != nil:
		a.Op = osc.Op(predefinedOps[h].predefined)
	case h == abiNoOp:
		a.Op = osc.NoOp
		return a, result != nil && t.predefined
	default:
		return a, h == abiReplace && t.predefined
	}
	return a, true
}

func (d *direct) directPut() bool {
	origin, ok := d.sendData(0)
	return ok && d.alike(1, 5) && d.access(d.window(7), osc.DirectAccess{Op: osc.Put, Origin: origin}, 3)
}

func (d *direct) directGet() bool {
	result, ok := d.data(0)
	return ok && d.alike(1, 5) && d.access(d.window(7), osc.DirectAccess{Op: osc.Get, Result: result}, 3)
}

func (d *direct) directAccumulate() bool {
	origin, ok := d.sendData(0)
	if !ok || !d.alike(1, 5) {
		return false
	}
	a, ok := d.update(7, typeOf(d.handle(2)), origin, nil)
	return ok && d.access(d.window(8), a, 3)
}

func (d *direct) directGetAccumulate() bool {
	return d.alike(4, 8) && (d.handle(10) == abiNoOp || d.alike(1, 8)) && d.fetch(3, d.args[8], typeOf(d.handle(9)), 6, 10)
}

func (d *direct) directFetchAndOp() bool { return d.fetch(1, 1, typeOf(d.handle(2)), 3, 5) }

// fetch serves a call whose origin is argument 0, and whose window follows its operation.
func (d *direct) fetch(resultArg int, count int64, t *dataType, at, opArg int) bool {
	result, ok := memory(d.args[resultArg], count, t)
	var origin []byte
	if ok && d.handle(opArg) != abiNoOp {
		origin, ok = memory(d.args[0], count, t)
	}
	if !ok {
		return false
	}
	a, ok := d.update(opArg, t, origin, result)
	return ok && d.access(d.window(opArg+1), a, at)
}

func (d *direct) directCompareAndSwap() bool {
	t := namedType(d.handle(3))
	if t == nil || t.Kind() != datatype.Signed && t.Kind() != datatype.Unsigned || t.Size() > 8 {
		return false
	}
	origin, readable := memory(d.args[0], 1, t)
	compare, comparable := memory(d.args[1], 1, t)
	result, writable := memory(d.args[2], 1, t)
	if !readable || !comparable || !writable {
		return false
	}
	// The front leaves room after the arguments. A variable here would escape to the heap.
	both := (*[16]byte)(unsafe.Pointer(&d.args[7]))[:2*len(origin)]
	copy(both, origin)
	copy(both[len(origin):], compare)
	return d.access(d.window(6), osc.DirectAccess{Op: osc.CompareAndSwap, Origin: both, Result: result}, 4)
}

func (d *direct) directWinFlush() bool {
	w := d.window(1)
	return w != nil && w.FlushDirect(d.int(0))
}

func (d *direct) directWinFlushAll() bool {
	w := d.window(0)
	return w != nil && w.FlushAllDirect()
}

func (d *direct) directWinSync() bool {
	w := d.window(0)
	return w != nil && w.SyncDirect()
}

func (d *direct) directWinFlushLocal() bool    { return d.directWinFlush() }
func (d *direct) directWinFlushLocalAll() bool { return d.directWinFlushAll() }
