package capi

import (
	"cmp"
	"fmt"
	"os"
	"sync"
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/libmpi/internal/headroom"
)

// The rank starts with MPI_Init or the first session. It then lasts as long as the process, since
// a session may open at any later time and must find its peers as they were.
var (
	instance   *core.Instance                 // see awaitRank
	job        pmi.Client                     // set when start returns, which may be before there is an instance
	rankParams atomic.Pointer[param.Registry] // nil until the rank has started
	users      atomic.Int32                   // the open sessions, and one more between MPI_Init and MPI_Finalize
	// These change only in MPI_Init and MPI_Finalize, when no other thread may use them.
	world, self *comm
	threadLevel int32 = abiThreadMultiple
	finalized   atomic.Bool
)

var lifecycle struct {
	sync.Mutex
	suspended bool // the job knows that this process may exit
	exiting   bool
	watchExit sync.Once
}

var threadLevels = map[int]btl.ThreadLevel{
	abiThreadSingle: btl.ThreadSingle, abiThreadFunneled: btl.ThreadFunneled,
	abiThreadSerialized: btl.ThreadSerialized, abiThreadMultiple: btl.ThreadMultiple,
}

// notRunning returns the error for a call that neither MPI_Init nor a session covers, or nil.
func notRunning() error {
	switch {
	case users.Load() > 0:
		return nil
	case finalized.Load():
		return errs.New(errs.Other, "MPI_Finalize has already been called")
	}
	return errs.New(errs.Other, "MPI_Init has not been called, and no session is open")
}

// enter adds a user of the rank. It needs the lifecycle's lock.
func enter(threads btl.ThreadLevel, session bool) (err error) {
	switch {
	case instance == nil && pending.Load() == nil:
		err = start(threads, session)
	case lifecycle.suspended:
		lifecycle.suspended, err = false, instance.Resume()
	}
	if err == nil {
		users.Add(1)
	}
	return err
}

// Exit runs as a process that has opened a session exits with status 0.
func Exit() {
	headroom.Reserve()
	// Another thread that holds the lock may be waiting for ever, and exit must not.
	if !lifecycle.TryLock() {
		return
	}
	defer lifecycle.Unlock()
	lifecycle.exiting = true
	if err := depart(); err != nil {
		fatal(int(errs.ClassOf(err)), err)
	}
}

// depart keeps an exiting process until its peers need it no more. Ending a session cannot do
// that, since the peers' own sessions may stay open. It needs the lifecycle's lock.
func depart() error {
	if !lifecycle.exiting || users.Load() > 0 {
		return nil
	}
	awaitRank()
	if lifecycle.suspended && instance.Resume() != nil {
		return nil //nolint:nilerr // another launcher has already let the process go
	}
	host.Flush()
	conclude()
	lifecycle.suspended = true
	return cmp.Or(instance.Leave(), instance.Fence(), instance.Suspend())
}

// Every thread level is supported at no cost, so a program gets the one that it asks for.
func (*call) mpiInitThread(_ *int32, _ uintptr, required int, provided *int32) error {
	lifecycle.Lock()
	defer lifecycle.Unlock()
	if world != nil || finalized.Load() {
		return errs.New(errs.Other, "MPI can be initialized only once")
	}
	threads, known := threadLevels[required]
	if !known {
		return errs.New(errs.Arg, "required is %d, which is no thread level", required)
	}
	if err := enter(threads, false); err != nil {
		return err
	}
	if err := awaitRank().AwaitWorld(); err != nil {
		return err
	}
	threadLevel, *provided = int32(required), int32(required)
	world = predefinedComm(instance.World(), abiCommWorld, "MPI_COMM_WORLD")
	self = predefinedComm(instance.Self(), abiCommSelf, "MPI_COMM_SELF")
	return nil
}

func beforeSleep() {
	headroom.Reserve()
	host.GuardLateHandlers()
}

func (*call) mpiFinalize() error {
	if world == nil {
		return cmp.Or(notRunning(), errs.New(errs.Other, "MPI_Init has not been called, or MPI_Finalize has"))
	}
	for _, m := range []*comm{self, world} {
		if err := m.owner().deleteAttrs(); err != nil {
			return err
		}
	}
	host.Flush()
	if users.Load() == 1 {
		conclude()
		if err := instance.Leave(); err != nil {
			return err
		}
	}
	if err := instance.Fence(); err != nil {
		return err
	}
	lifecycle.Lock()
	defer lifecycle.Unlock()
	world, self = nil, nil
	finalized.Store(true)
	if lifecycle.suspended = users.Add(-1) == 0; lifecycle.suspended {
		return instance.Suspend()
	}
	return nil
}

func (*call) mpiQueryThread(provided *int32) error {
	*provided = threadLevel
	return notRunning()
}

func (*call) mpiAbort(_ handle, code int) error {
	host.Flush()
	if job != nil {
		job.Abort(pmi.ExitStatus(code), fmt.Sprintf("called MPI_Abort with code %d", code))
	}
	fmt.Fprintf(os.Stderr, "covey: MPI_Abort was called with code %d\n", code)
	os.Exit(pmi.ExitStatus(code))
	return nil
}

// fatal ends the job because of an error.
func fatal(code int, err error) {
	host.RefuseSecondMPI()
	host.Flush()
	if instance != nil {
		instance.AbortOn(code, err)
	} else if job != nil {
		job.Abort(pmi.ExitStatus(code), fmt.Sprintf("failed: %v", err))
	}
	fmt.Fprintln(os.Stderr, "covey:", err)
	os.Exit(pmi.ExitStatus(code))
}

// The front answers these calls. It passes one on only to have a bad pointer reported.

func (*call) mpiInitialized(*int32) error              { return nil }
func (*call) mpiFinalized(*int32) error                { return nil }
func (*call) mpiIsThreadMain(*int32) error             { return nil }
func (*call) mpiGetVersion(_, _ *int32) error          { return nil }
func (*call) mpiAbiGetVersion(_, _ *int32) error       { return nil }
func (*call) mpiGetLibraryVersion(text, *int32) error  { return nil }
func (*call) mpiGetAddress(uintptr, *int) error        { return nil }
func (*call) mpiStatusC2f(*status, array[int32]) error { return errNullStatus }
func (*call) mpiStatusF2c(array[int32], *status) error { return errNullStatus }

var errNullStatus = errs.New(errs.Arg, "a status is not a valid pointer")
