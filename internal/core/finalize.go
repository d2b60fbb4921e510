package core

import (
	"cmp"
	"fmt"
	"time"

	"github.com/covey-mpi/covey/internal/base/callsite"
	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// Finalize ends the rank. It serves its peers until every one of them has called Finalize too.
func (in *Instance) Finalize() error {
	err := in.depart(nil)
	in.Close()
	if err != nil {
		return err
	}
	return in.suspend()
}

// depart runs the rank's last fence, for either API, after which no peer needs the rank.
func (in *Instance) depart(leaked []callsite.Site) error {
	if in.checker != nil {
		in.checker.Conclude(leaked)
	}
	return cmp.Or(in.Leave(), in.Fence())
}

// suspend tells the job that the process may now exit.
func (in *Instance) suspend() error { return cmp.Or(in.pmi.Finalize(), in.unreportedFindings()) }

// Fence serves the rank's peers until each of them is in a Fence too, or is suspended.
func (in *Instance) Fence() error {
	in.engine.Lock()
	defer in.engine.Unlock()
	in.peers.AwaitLookups()
	fence := in.joins.Pending()
	go func() {
		err := cmp.Or(in.early.fenced(), in.pmi.Fence())
		in.engine.Lock()
		defer in.engine.Unlock()
		fence.Fail(err)
	}()
	in.fence = fence
	fence.Await()
	in.fence = nil
	in.fences++
	_, err := fence.Finish()
	if in.checker != nil && err == nil {
		in.checker.FencedLocked()
	}
	return err
}

// Fail ends every operation of the rank, present and future, with err.
func (in *Instance) Fail(err error) {
	in.engine.Lock()
	defer in.engine.Unlock()
	in.pml.Fail(err)
	in.peers.FailAll(err)
	in.stopped = true
	in.dpm.Close(err)
}

// Close frees the rank's resources without a word to its peers. Operations in flight fail.
// Closing it again does nothing.
func (in *Instance) Close() {
	in.closing.Do(func() {
		finalized := errs.New(errs.Other, "MPI has been finalized")
		in.dpm.Close(finalized)
		in.tools.close()
		in.engine.Lock()
		in.stopped = true
		if in.pml != nil {
			in.pml.Fail(finalized)
			in.peers.FailAll(finalized)
			in.pml.Close()
		}
		if in.colls != nil {
			in.colls.Close()
		}
		in.engine.Unlock()
		in.engine.Close()
	})
}

// Abort ends the job. It takes no lock, so it works from anywhere. Reason completes a sentence
// that begins with the rank.
func (in *Instance) Abort(code int, reason string) { in.pmi.Abort(pmi.ExitStatus(code), reason) }

// AbortOn ends the job because of an error that the program did not handle.
func (in *Instance) AbortOn(code int, err error) {
	// The peer's own failure is the news. Give the launcher time to report that one.
	if errs.ClassOf(err) == errs.ProcAborted && in.pmi.Job().Launcher != 0 {
		time.Sleep(500 * time.Millisecond)
	}
	in.Abort(code, fmt.Sprintf("failed: %v", err))
}
