package rma

import (
	"cmp"
	"errors"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/mca/osc"
)

// CheckEnded reports an epoch that MPI wants ended before the window is freed. It is stricter than
// Free, which itself completes the accesses made since a fence.
func (w *Window) CheckEnded() error {
	if w.epoch.Load() == epochFenceUsed && !w.lost() {
		return errs.New(errs.RMASync, "this rank has made an access since the last fence, and another fence must complete it first")
	}
	return w.checkIdle()
}

func (w *Window) checkIdle() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.epoch.Load() != epochFreed && w.lost():
	case w.exposed:
		return errExposed
	case w.epoch.Load() > epochFenceUsed:
		return w.misplaced("an epoch must end first")
	}
	return nil
}

// lost reports whether the window has lost a rank, in a job that tolerates that. Its epochs may then never end.
func (w *Window) lost() bool {
	if !w.comm.Instance().Job().FaultTolerant {
		return false
	}
	revoked, _ := w.comm.Revoked() // one that is freed is not
	return revoked
}

// agreeOnFree starts to find out whether any rank refuses to free the window.
func (w *Window) agreeOnFree(refusal error) (request.Ref, error) {
	return core.Iagree(w.comm, refusal, "free the window")
}

// RefuseFree stands in for Free, fails it on the other ranks, and returns the refusal. It does not
// wait for them, since they may be waiting for this rank's epoch to end.
func (w *Window) RefuseFree(refusal error) error {
	if w.epoch.Load() == epochFreed {
		return refusal
	}
	if ref, err := w.agreeOnFree(refusal); err == nil {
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
	flushed := w.module.Flush(osc.All, false)
	ref, err := w.agreeOnFree(nil)
	w.mu.Lock()
	earlier := w.refusals
	w.refusals = nil
	w.mu.Unlock()
	if err == nil {
		_ = awaitAll(earlier) // each fails with a refusal that this rank has already returned
		_, err = ref.Wait()
	}
	if _, refused := errors.AsType[core.PeerError](err); refused {
		return false, cmp.Or(flushed, err)
	}
	if class := errs.ClassOf(err); class == errs.ProcFailed || class == errs.Revoked {
		// A survivor that has not heard of the loss may still write to this rank's memory.
		_ = w.comm.AgreeFlag(new(int32)) // it reports the same loss
	}
	w.epoch.Store(epochFreed)
	w.unregister()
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
func (w *Window) endEpochs() {
	switch w.epoch.Load() {
	case epochStart:
		_ = w.Complete()
	case epochLockAll:
		_ = w.UnlockAll()
	case epochLocks:
		for rank, state := range w.targets.all() {
			if state.Load() >= targetAssumed {
				_ = w.Unlock(rank)
			}
		}
	}
}
