package rma

import (
	"cmp"

	"github.com/covey-mpi/covey/internal/base/request"
)

// Lock begins an epoch of accesses to one rank. If assumed is set, the program has promised that
// no other lock conflicts.
func (w *Window) Lock(rank int, exclusive, assumed bool) error {
	if rank == request.ProcNull {
		return nil
	}
	if err := w.beginLock(rank); err != nil {
		return err
	}
	err := w.acquireLock(rank, exclusive, assumed)
	if err != nil {
		w.endLock(rank)
	}
	return err
}

// beginLock marks a rank as being locked, and counts it in the epoch.
func (w *Window) beginLock(rank int) error {
	if err := w.checkRank(rank); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if err := w.enterLocked(epochLocks); err != nil {
		return err
	}
	if !w.targets[rank].CompareAndSwap(targetNone, targetChanging) {
		return w.misplaced("this rank has already locked rank %d", rank)
	}
	w.locks++
	return nil
}

func (w *Window) endLock(rank int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.targets[rank].Store(targetNone)
	w.locks--
	if w.locks == 0 {
		w.epoch.Store(epochNone)
	}
}

func (w *Window) acquireLock(rank int, exclusive, assumed bool) error {
	state := targetShared
	if exclusive {
		state = targetExclusive
	}
	if assumed {
		state = targetAssumed
		w.module.Sync()
	} else if err := w.module.Lock(rank, exclusive); err != nil {
		return err
	}
	w.targets[rank].Store(state)
	return nil
}

func (w *Window) releaseLock(rank int, state int32) error {
	if state < targetShared {
		return w.module.Flush(rank, rank+1, false)
	}
	return w.module.Unlock(rank, state == targetExclusive)
}

// Unlock completes the accesses to a rank, and ends their epoch.
func (w *Window) Unlock(rank int) error {
	if rank == request.ProcNull {
		return nil
	}
	if err := w.checkRank(rank); err != nil {
		return err
	}
	state := w.targets[rank].Load()
	if w.epoch.Load() != epochLocks || state < targetAssumed || !w.targets[rank].CompareAndSwap(state, targetChanging) {
		return w.misplaced("this rank has no lock of its own on rank %d", rank)
	}
	defer w.endLock(rank)
	return w.releaseLock(rank, state)
}

// LockAll takes a shared lock on every rank. It takes them in order, so two calls cannot deadlock.
func (w *Window) LockAll(assumed bool) error {
	w.mu.Lock()
	err := w.enterLocked(epochLockAll)
	w.mu.Unlock()
	if err != nil {
		return err
	}
	for rank := range w.parts {
		if err := w.acquireLock(rank, false, assumed); err != nil {
			return cmp.Or(err, w.UnlockAll())
		}
	}
	return nil
}

// UnlockAll ends the epoch that LockAll began.
func (w *Window) UnlockAll() error {
	if w.epoch.Load() != epochLockAll {
		return w.misplaced("this rank has no lock on all ranks")
	}
	err := w.module.Flush(0, len(w.parts), false)
	for rank := range w.targets {
		if state := w.targets[rank].Swap(targetNone); state == targetShared {
			err = cmp.Or(err, w.releaseLock(rank, state))
		}
	}
	w.epoch.Store(epochNone)
	return err
}

// Flush completes the accesses to a locked rank: at both ends, or only here if local is set.
func (w *Window) Flush(rank int, local bool) error {
	if uint(rank) < uint(len(w.targets)) && w.targets[rank].Load() >= targetAssumed {
		return w.module.Flush(rank, rank+1, local)
	}
	if rank == request.ProcNull {
		return nil
	}
	return cmp.Or(w.checkRank(rank), w.misplaced("this rank has not locked rank %d", rank))
}

// FlushAll is Flush for every locked rank.
func (w *Window) FlushAll(local bool) error {
	if epoch := w.epoch.Load(); epoch != epochLocks && epoch != epochLockAll {
		return w.misplaced("this rank holds no lock")
	}
	return w.module.Flush(0, len(w.parts), local)
}

// Sync orders this rank's own loads and stores with its peers' accesses.
func (w *Window) Sync() error {
	if w.epoch.Load() == epochFreed {
		return errFreed
	}
	w.module.Sync()
	return nil
}
