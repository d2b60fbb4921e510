package capi

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/callsite"
	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/goruntime"
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/libmpi/internal/mpit"
)

var (
	lifecycle  core.Lifecycle
	instance   *core.Instance                 // a call that has no communicator uses awaitRank
	rankProc   pmi.Proc                       // set with instance
	rankParams atomic.Pointer[param.Registry] // nil until the rank has started
	// These change only in MPI_Init and MPI_Finalize, when no other thread may use them.
	world, self *comm
	threadLevel int32 = abiThreadMultiple
)

var threadLevels = map[int]btl.ThreadLevel{
	abiThreadSingle: btl.ThreadSingle, abiThreadFunneled: btl.ThreadFunneled,
	abiThreadSerialized: btl.ThreadSerialized, abiThreadMultiple: btl.ThreadMultiple,
}

func notRunning() error         { return lifecycle.CheckRunning() }
func (c *call) needRunning()    { c.err = cmp.Or(c.err, notRunning()) }
func awaitRank() *core.Instance { return lifecycle.Rank() }

// rankEnviron puts the library's own prefix first, so that mpirun's outranks it.
func rankEnviron() []string {
	return append([]string{param.EnvInstallPrefix + "=" + filepath.Dir(filepath.Dir(host.LibraryPath()))}, host.Environ()...)
}

// startEnviron is C's environment as the rank started. It is read on the program's thread.
var startEnviron = sync.OnceValue(rankEnviron)

// prepareStart comes before each call that may start the rank.
func prepareStart() {
	if lifecycle.Launcher() == nil {
		startEnviron()
		host.Flush()
	}
}

func start(threads btl.ThreadLevel, session func(pmi.Client)) (*core.Instance, error) {
	return mpit.StartRank(core.Config{
		Environ: startEnviron(), Threads: threads, Session: session,
		Caller: caller, CallerInFull: callerInFull, Callers: host.Calls, CThreads: true, Guard: guardHelper,
	})
}

func useRank(rank *core.Instance) {
	instance, rankEngine, rankProc = rank, rank.Engine(), rank.Self().Group().Proc(0)
	observed.Store(rank.Calls())
	rankParams.Store(rank.Params())
	gpus.use(withSanitizer(rank.Accelerator()))
	describeJob(rank.Job(), startEnviron())
}

// Exit runs as a process that has opened a session exits with status 0.
func Exit() {
	goruntime.ReserveStack()
	if err := lifecycle.Exit(); err != nil {
		fatal(int(errs.ClassOf(err)), err)
	}
}

// Every thread level is supported at no cost, so a program gets the one that it asks for.
func (*call) mpiInitThread(_ *int32, _ uintptr, required int, provided *int32) error {
	threads, known := threadLevels[required]
	if !known {
		return errs.New(errs.Arg, "required is %d, which is no thread level", required)
	}
	prepareStart()
	if err := lifecycle.Init(threads); err != nil {
		return err
	}
	threadLevel, *provided = int32(required), int32(required)
	world = predefinedComm(instance.World(), abiCommWorld, "MPI_COMM_WORLD")
	self = predefinedComm(instance.Self(), abiCommSelf, "MPI_COMM_SELF")
	return nil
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
	err := lifecycle.Finalize()
	if lifecycle.Finalized() {
		world, self = nil, nil
		unlistComms()
	}
	return err
}

func departing() []callsite.Site {
	host.Flush()
	return leakedHandles()
}

func (*call) mpiQueryThread(provided *int32) error {
	*provided = threadLevel
	return notRunning()
}

func (*call) mpiAbort(h handle, code int) error {
	host.Flush()
	if h == abiCommSelf && instance != nil {
		instance.Quit(pmi.ExitStatus(code), fmt.Sprintf("called MPI_Abort on MPI_COMM_SELF with code %d", code))
	}
	if job := lifecycle.Launcher(); job != nil {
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
	} else if job := lifecycle.Launcher(); job != nil {
		job.Abort(pmi.ExitStatus(code), fmt.Sprintf("failed: %v", err))
	}
	fmt.Fprintln(os.Stderr, "covey:", err)
	os.Exit(pmi.ExitStatus(code))
}

// The front answers the calls that these two serve. It passes one on only to have a bad pointer reported.
func (*call) checkOnly(...any) error    { return nil }
func (*call) refuseStatus(...any) error { return errs.New(errs.Arg, "a status is not a valid pointer") }
