package rma

import (
	"cmp"
	"maps"
	"slices"

	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/mca/osc"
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
	if !w.targets.at(rank).CompareAndSwap(targetNone, targetChanging) {
		return w.misplaced("this rank has already locked rank %d", rank)
	}
	w.locks++
	return nil
}

func (w *Window) endLock(rank int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.targets.at(rank).Store(targetNone)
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
	w.targets.at(rank).Store(state)
	return nil
}

// releaseLock is followed by a flush.
func (w *Window) releaseLock(rank int, state int32) error {
	if state < targetShared {
		return nil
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
	state := w.targets.state(rank)
	if w.epoch.Load() != epochLocks || state < targetAssumed || !w.targets.at(rank).CompareAndSwap(state, targetChanging) {
		return w.misplaced("this rank has no lock of its own on rank %d", rank)
	}
	defer w.endLock(rank)
	return cmp.Or(w.releaseLock(rank, state), w.module.Flush(rank, false))
}

// maxLockedAtOnce is the most ranks that LockAll asks for their locks in turn.
const maxLockedAtOnce = 16

// LockAll takes a shared lock on every rank. In a large window that shares no memory as a whole, it
// waits only for the ranks whose memory the program can load and store, and the first access to any
// other rank takes that one's lock.
func (w *Window) LockAll(assumed bool) error {
	w.mu.Lock()
	err := w.enterLocked(epochLockAll)
	if err == nil {
		w.assumed = assumed
	}
	w.mu.Unlock()
	if err != nil {
		return err
	}
	if w.ranks <= maxLockedAtOnce || w.sharesAll() {
		for rank := 0; rank < w.ranks && err == nil; rank++ {
			err = w.acquireLock(rank, false, assumed)
		}
	} else {
		for ranks := w.reachableRanks(); len(ranks) > 0 && err == nil; ranks = ranks[1:] {
			err = w.acquireLock(ranks[0], false, assumed)
		}
	}
	if err != nil {
		return cmp.Or(err, w.UnlockAll())
	}
	return nil
}

// reachableRanks returns, in order, the ranks whose memory the program can load and store.
func (w *Window) reachableRanks() []int {
	w.mu.Lock()
	defer w.mu.Unlock()
	ranks := slices.AppendSeq([]int{w.Rank()}, maps.Keys(w.queried))
	slices.Sort(ranks)
	return ranks
}

func (w *Window) sharesAll() bool { return w.segment != nil && len(w.segment.Members) == w.ranks }

// lockLate takes a lock that LockAll has left for later. Of two threads that do so together, one
// gives its share back.
func (w *Window) lockLate(rank int) error {
	w.mu.Lock()
	assumed := w.assumed
	w.mu.Unlock()
	if assumed {
		w.targets.at(rank).Store(targetAssumed)
		return nil
	}
	if err := w.module.Lock(rank, false); err != nil || w.targets.at(rank).CompareAndSwap(targetNone, targetShared) {
		return err
	}
	return w.module.Unlock(rank, false)
}

// noteQuery says that the program may load and store the memory of another rank from now on.
func (w *Window) noteQuery(rank int) error {
	if w.sharesAll() {
		return nil
	}
	w.mu.Lock()
	if w.queried == nil {
		w.queried = map[int]bool{}
	}
	w.queried[rank] = true
	w.mu.Unlock()
	if w.epoch.Load() == epochLockAll && w.targets.state(rank) == targetNone {
		return w.lockLate(rank)
	}
	return nil
}

// UnlockAll ends the epoch that LockAll began.
func (w *Window) UnlockAll() (err error) {
	if w.epoch.Load() != epochLockAll {
		return w.misplaced("this rank has no lock on all ranks")
	}
	for rank, state := range w.targets.all() {
		if state.Load() != targetNone {
			err = cmp.Or(err, w.releaseLock(rank, state.Swap(targetNone)))
		}
	}
	w.targets.others.Clear()
	err = cmp.Or(err, w.module.Flush(osc.All, false))
	w.epoch.Store(epochNone)
	return err
}

// Flush completes the accesses to a locked rank: at both ends, or only here if local is set.
func (w *Window) Flush(rank int, local bool) error {
	if uint(rank) < uint(w.ranks) && (w.epoch.Load() == epochLockAll || w.targets.state(rank) >= targetAssumed) {
		return w.module.Flush(rank, local)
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
	return w.module.Flush(osc.All, local)
}

// Sync orders this rank's own loads and stores with its peers' accesses.
func (w *Window) Sync() error {
	if w.epoch.Load() == epochFreed {
		return errFreed
	}
	w.module.Sync()
	return nil
}
