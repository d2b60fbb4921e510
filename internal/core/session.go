package core

import (
	"time"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// earlyStart is the state of a rank that started for a session, without waiting for the others.
// Only a constructor's bootstrap messages can go to a rank that has not started, so only they check.
type earlyStart struct {
	launcher pmi.Mpirun
	done     chan struct{}     // closed when the job's first fence has ended
	err      error             // of that fence
	started  map[pmi.Proc]bool // the peers that are known to have started; the rank's lock guards it
}

// startEarly enters the first fence in the background, since ranks in MPI_Init wait for it.
func (in *Instance) startEarly(launcher pmi.Mpirun) {
	e := &earlyStart{launcher: launcher, done: make(chan struct{}), started: map[pmi.Proc]bool{}}
	in.early = e
	go func() {
		e.err = in.pmi.Fence()
		close(e.done)
	}()
}

// fenced waits for the end of the first fence. A nil e has passed it.
func (e *earlyStart) fenced() error {
	if e == nil {
		return nil
	}
	<-e.done
	return e.err
}

// awaitWorld returns once every rank has started, which the world communicator needs.
func (in *Instance) awaitWorld() error {
	in.engine.Lock()
	in.inWorld = true
	in.engine.Unlock()
	if in.early == nil {
		return nil
	}
	if err := in.early.launcher.RequireAll(); err != nil {
		return err
	}
	in.engine.Lock()
	err := in.AwaitExternalLocked(in.early.fenced)
	in.engine.Unlock()
	if err != nil {
		return err
	}
	return in.verify()
}

// awaitStartLocked returns once a peer can take messages. It lets go of the lock at times.
func (in *Instance) awaitStartLocked(peer pmi.Proc) error {
	if in.early == nil || peer.Job != in.Proc().Job || in.early.started[peer] {
		return nil
	}
	err := in.AwaitExternalLocked(func() (err error) {
		var stage string
		pollUntil(func() bool {
			stage, err = in.pmi.Get(peer, pmi.StartKey)
			return stage != "" || err != nil
		})
		switch {
		case err != nil:
			return err
		case stage == pmi.Exited:
			return errs.New(in.Job().LossClass(), "%v of the job has exited without making this call", peer)
		}
		return in.verifyTools(peer)
	})
	in.early.started[peer] = err == nil
	return err
}

// pollUntil asks less and less often.
func pollUntil(done func() bool) {
	for pause := 100 * time.Microsecond; !done(); pause = min(2*pause, 50*time.Millisecond) {
		time.Sleep(pause)
	}
}

// idle follows the end of the rank's last session. It returns once all that the rank has sent has
// left, so that the process may end without a last Fence, as by _exit.
func (in *Instance) idle() error {
	if in.checker != nil { // the check is complete only after that Fence
		return nil
	}
	if err := in.drain(); err != nil {
		return err
	}
	if launcher, ok := in.pmi.(pmi.Mpirun); ok {
		return launcher.Idle()
	}
	return nil
}

// resume ends the state that idle or suspend has begun, so that the rank's death is a failure again.
func (in *Instance) resume() error {
	in.engine.Lock()
	in.pml.WarnOfExit(false)
	in.peers.Leaving = false
	in.answering.Release()
	in.engine.Unlock()
	return in.pmi.Resume()
}

func (in *Instance) drain() error {
	in.engine.Lock()
	defer in.engine.Unlock()
	in.pml.WarnOfExit(true)
	if in.drainedLocked() {
		return nil
	}
	return in.AwaitExternalLocked(func() error {
		pollUntil(func() bool {
			in.engine.Lock()
			defer in.engine.Unlock()
			return in.drainedLocked()
		})
		return nil
	})
}

func (in *Instance) drainedLocked() bool {
	dump := in.pml.DumpQueues()
	return !dump.Busy && len(dump.Sends) == 0 && in.peers.Drained()
}
