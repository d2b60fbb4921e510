package rma

import (
	"math"
	"unsafe"

	"github.com/covey-mpi/covey/internal/data/op"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/mca/osc"
)

// These methods serve direct calls (package goruntime). One that reports false has done nothing, and
// its caller then makes the general call, which also finds any mistake in it.

// LocateDirect returns size bytes of a rank's memory for an access, which may load and store them, or nil.
func (w *Window) LocateDirect(rank int, displacement int64, size int) []byte {
	i := uint(rank - w.targets.first)
	if i >= uint(len(w.near)) || !w.accessible(w.targets.indexed[i].Load()) || size == 0 {
		return nil
	}
	part := &w.near[i]
	offset := displacement * part.Unit
	if uint64(displacement|part.Unit) > math.MaxInt32 || offset+int64(size) > part.Size {
		return nil
	}
	w.noteAccess()
	return w.segment.Parts[i][offset:][:size]
}

// maxDirectUpdate bounds the time for which other ranks are kept out.
const maxDirectUpdate = 16 << 10

// UpdateDirect applies an atomic operation to the memory that LocateDirect gave. Result may be nil.
func (w *Window) UpdateDirect(rank int, o osc.Op, kernel op.Func, target, origin, result []byte) bool {
	if target == nil || len(target) > maxDirectUpdate || !w.direct.LockDirect(rank-w.targets.first) {
		return false
	}
	copy(result, target)
	o.Update(kernel, target, origin)
	w.direct.UnlockDirect(rank - w.targets.first)
	return true
}

// Word is an atomic operation on one integer of 4 or 8 bytes, and returns its old value. It takes the
// lock too: the processor's own atomics would not exclude a longer accumulate.
func (w *Window) Word(o osc.Op, rank int, displacement int64, size int, operand, compare uint64) (old uint64, done bool) {
	if o > osc.Sum || size != 4 && size != 8 {
		return 0, false
	}
	target := w.LocateDirect(rank, displacement, size)
	if target == nil || !w.direct.LockDirect(rank-w.targets.first) {
		return 0, false
	}
	if at := unsafe.Pointer(&target[0]); size == 8 {
		old = update((*uint64)(at), o, operand, compare)
	} else {
		old = uint64(update((*uint32)(at), o, uint32(operand), uint32(compare)))
	}
	w.direct.UnlockDirect(rank - w.targets.first)
	return old, true
}

func update[T uint32 | uint64](word *T, o osc.Op, operand, compare T) T {
	old := *word
	if o == osc.Sum {
		*word = old + operand
	} else if o == osc.Replace || o == osc.CompareAndSwap && old == compare {
		*word = operand
	}
	return old
}

// FlushDirect is Flush.
func (w *Window) FlushDirect(rank int, local bool) bool {
	i := uint(rank - w.targets.first)
	return i < uint(len(w.near)) && w.targets.indexed[i].Load() >= targetAssumed && w.direct.SyncDirect(local)
}

// FlushAllDirect is FlushAll.
func (w *Window) FlushAllDirect(local bool) bool {
	epoch := w.epoch.Load()
	return w.whole != nil && (epoch == epochLocks || epoch == epochLockAll) && w.whole.SyncDirect(local)
}

// SyncDirect is Sync.
func (w *Window) SyncDirect() bool {
	return w.whole != nil && w.epoch.Load() != epochFreed && w.whole.SyncDirect(false)
}

// FenceDirect is Fence, for a caller that holds the rank's lock. If it reports false, Fence goes on with the barrier.
func (w *Window) FenceDirect(last bool) bool {
	var barrier coll.Call
	barrier.Operation = coll.Barrier
	if w.whole == nil || w.epoch.Load() > epochFenceUsed || w.exposed || !w.comm.Direct().Collective(&barrier) {
		return false
	}
	w.epoch.Store(epochAfterFence(last))
	return true
}
