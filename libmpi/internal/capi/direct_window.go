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

// locate returns size bytes of the rank in argument at, which has the displacement after it, or nil.
func (d *direct) locate(w *window, at, size int) []byte {
	if w == nil {
		return nil
	}
	d.begun = true
	return w.LocateDirect(d.int(at), d.args[at+1], size)
}

// alike reports whether the count and the datatype from argument i on are those from argument j on.
func (d *direct) alike(i, j int) bool { return d.args[i] == d.args[j] && d.args[i+1] == d.args[j+1] }

// mirrored reports whether the target's data is like the origin's, which is one block, and starts at the displacement.
func (d *direct) mirrored(origin []byte) bool {
	return d.alike(1, 5) && addressOf(origin) == uintptr(d.args[0])
}

func (d *direct) directPut() bool {
	origin, ok := d.data(0, true)
	return ok && d.mirrored(origin) && copy(d.locate(d.window(7), 3, len(origin)), origin) > 0
}

func (d *direct) directGet() bool {
	result, ok := d.data(0, false)
	return ok && d.mirrored(result) && copy(result, d.locate(d.window(7), 3, len(result))) > 0
}

// update applies the operation in argument i, which has the window after it, to elements of t.
func (d *direct) update(i, at int, t *dataType, origin, result []byte) bool {
	o, kernel, w := osc.Replace, d.kernel(i, t), d.window(i+1)
	switch h := d.handle(i); {
	case kernel != nil:
		o = osc.Op(predefinedOps[h].predefined)
	case h == abiNoOp && result != nil:
		o = osc.NoOp
	case h != abiReplace:
		return false
	}
	return t.predefined && w != nil && w.UpdateDirect(d.int(at), o, kernel, d.locate(w, at, max(len(origin), len(result))), origin, result)
}

func (d *direct) directAccumulate() bool {
	origin, ok := d.data(0, true)
	return ok && d.alike(1, 5) && d.update(7, 3, typeOf(d.handle(2)), origin, nil)
}

func (d *direct) directGetAccumulate() bool {
	return d.alike(4, 8) && (d.handle(10) == abiNoOp || d.alike(1, 8)) && d.fetch(3, d.args[8], typeOf(d.handle(9)), 6, 10)
}

// fetch serves a call whose origin is argument 0.
func (d *direct) fetch(resultArg int, count int64, t *dataType, at, opArg int) bool {
	if t == nil {
		return false
	}
	result, ok := memory(d.args[resultArg], count, t.handle)
	var origin []byte
	if ok && d.handle(opArg) != abiNoOp {
		origin, ok = memory(d.args[0], count, t.handle)
	}
	return ok && !datatype.Overlap(datatype.Bytes(origin), datatype.Bytes(result)) && d.update(opArg, at, t, origin, result)
}

func (d *direct) directFetchAndOp() bool {
	t := namedType(d.handle(2))
	if d.handle(5) == abiSum && isWord(t) {
		return d.word(osc.Sum, t, 0, 1, 3)
	}
	return d.fetch(1, 1, t, 3, 5)
}

func (d *direct) directCompareAndSwap() bool {
	t := namedType(d.handle(3))
	return isWord(t) && d.word(osc.CompareAndSwap, t, 1, 2, 4)
}

func isWord(t *dataType) bool {
	return t != nil && integer(t) && (t.blockSize == 4 || t.blockSize == 8)
}

// word serves a call whose operand is argument 0, and whose window is argument 6.
func (d *direct) word(o osc.Op, t *dataType, compareArg, resultArg, at int) bool {
	operand, compare, result, w := output[uint64](d, 0), output[uint64](d, compareArg), output[uint64](d, resultArg), d.window(6)
	if operand == nil || compare == nil || result == nil || w == nil || gpus.possible() {
		return false
	}
	touch(uintptr(d.args[resultArg]))
	x, y := loadWord(operand, t.blockSize), loadWord(compare, t.blockSize)
	d.begun = true
	old, done := w.Word(o, d.int(at), d.args[at+1], int(t.blockSize), x, y)
	if done && t.blockSize == 8 {
		*result = old
	} else if done {
		*(*uint32)(unsafe.Pointer(result)) = uint32(old)
	}
	return done
}

func loadWord(at *uint64, size int64) uint64 {
	if size == 8 {
		return *at
	}
	return uint64(*(*uint32)(unsafe.Pointer(at)))
}

func (d *direct) directWinFlush() bool         { return d.flush(false) }
func (d *direct) directWinFlushLocal() bool    { return d.flush(true) }
func (d *direct) directWinFlushAll() bool      { return d.flushAll(false) }
func (d *direct) directWinFlushLocalAll() bool { return d.flushAll(true) }

func (d *direct) flush(local bool) bool {
	w := d.window(1)
	return w != nil && w.FlushDirect(d.int(0), local)
}

func (d *direct) flushAll(local bool) bool {
	w := d.window(0)
	return w != nil && w.FlushAllDirect(local)
}

func (d *direct) directWinSync() bool {
	w := d.window(0)
	return w != nil && w.SyncDirect()
}

func (d *direct) directWinFence() bool {
	w, modes := d.window(1), d.int(0)
	return w != nil && modes&^fenceModes == 0 && d.lock() && unlock(w.FenceDirect(modes&abiModeNosucceed != 0))
}
