package rma

import (
	"math"

	"github.com/covey-mpi/covey/internal/mca/osc"
)

// These methods serve direct calls (package goruntime). One that reports false has done nothing, and
// its caller then makes the general call, which also finds any mistake in it.

// AccessDirect is Access at a displacement in the memory of a.Rank.
func (w *Window) AccessDirect(a osc.DirectAccess, displacement int64) bool {
	if w.direct == nil || uint(a.Rank) >= uint(len(w.parts)) || !w.accessible(a.Rank) {
		return false
	}
	part := &w.parts[a.Rank]
	a.Offset = displacement * part.unit
	if uint64(displacement|part.unit) > math.MaxInt32 || a.Offset+int64(a.Size()) > part.size {
		return false
	}
	w.noteAccess()
	return w.direct.AccessDirect(a)
}

// FlushDirect is Flush.
func (w *Window) FlushDirect(rank int) bool {
	return w.direct != nil && uint(rank) < uint(len(w.targets)) && w.targets[rank].Load() >= targetAssumed && w.direct.SyncDirect()
}

// FlushAllDirect is FlushAll.
func (w *Window) FlushAllDirect() bool {
	epoch := w.epoch.Load()
	return w.direct != nil && (epoch == epochLocks || epoch == epochLockAll) && w.direct.SyncDirect()
}

// SyncDirect is Sync.
func (w *Window) SyncDirect() bool {
	return w.direct != nil && w.epoch.Load() != epochFreed && w.direct.SyncDirect()
}
