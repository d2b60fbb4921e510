package core

import (
	"cmp"
	"slices"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
)

// CheckEnded reports an epoch that MPI wants ended before the window is freed. It is stricter than
// Free, which itself completes the accesses made since a fence.
func (w *Window) CheckEnded() error {
	if w.epoch.Load() == epochFenceUsed {
		return errs.New(errs.RMASync, "this rank has made an access since the last fence, and another fence must complete it first")
	}
	return w.checkIdle()
}

func (w *Window) checkIdle() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.exposed:
		return errWindowExposed
	case w.epoch.Load() > epochFenceUsed:
		return w.misplaced("an epoch must end first")
	}
	return nil
}

// voteOnFree starts to gather from every rank the class of its refusal, or zero.
func (w *Window) voteOnFree(refusal error) ([]int32, request.Ref, error) {
	classes, call := sharing(w.comm, int32(errs.ClassOf(refusal)))
	ref, err := w.comm.Icollective(&call)
	return classes, ref, err
}

// RefuseFree stands in for Free, fails it on the other ranks, and returns the refusal. It does not
// wait for them, since they may be waiting for this rank's epoch to end.
func (w *Window) RefuseFree(refusal error) error {
	if w.epoch.Load() == epochFreed {
		return refusal
	}
	if _, ref, err := w.voteOnFree(refusal); err == nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.refusals = append(w.refusals, ref)
	}
	return refusal
}

// Free is collective. It reports whether the window is gone, which it may be in spite of an error.
// If one rank is in an epoch other than a fence's, the window stays on all.
func (w *Window) Free() (bool, error) {
	if err := w.checkIdle(); err != nil {
		return false, w.RefuseFree(err)
	}
	flushed := w.module.Flush(0, len(w.parts), false)
	classes, ref, err := w.voteOnFree(nil)
	w.mu.Lock()
	votes := w.refusals
	w.refusals = nil
	w.mu.Unlock()
	if err == nil {
		err = awaitNotices(append(votes, ref))
	}
	rank := slices.IndexFunc(classes, func(class int32) bool { return class != 0 })
	if err == nil && rank >= 0 {
		class := errs.Class(classes[rank])
		return false, cmp.Or(flushed, errs.New(class, "rank %d could not free the window: %w", rank, class))
	}
	w.epoch.Store(epochFreed)
	w.comm.instance.windows.Delete(w)
	return true, cmp.Or(flushed, err, w.release())
}

func (w *Window) release() error {
	if w.module != nil {
		w.module.Close()
	}
	w.segment.Close()
	w.private.Close()
	w.memory = nil
	return w.comm.Free()
}

// endEpochs gives up the locks and completes the starts that the program has left open at its end,
// since other ranks may be waiting for that. Nobody is left to hear of an error.
func (in *Instance) endEpochs() {
	for key := range in.windows.Range {
		switch w := key.(*Window); w.epoch.Load() {
		case epochStart:
			_ = w.Complete()
		case epochLockAll:
			_ = w.UnlockAll()
		case epochLocks:
			for rank := range w.targets {
				if w.targets[rank].Load() >= gripAssumed {
					_ = w.Unlock(rank)
				}
			}
		}
	}
}
