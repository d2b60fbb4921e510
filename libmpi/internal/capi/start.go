package capi

import (
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/tools/check"
)

// pending waits for the end of a start that MPI_Session_init has left running, if there was one.
var pending atomic.Pointer[func()]

// awaitRank returns the instance to a call that has no communicator to show that there is one.
func awaitRank() *core.Instance {
	if finish := pending.Load(); finish != nil {
		(*finish)()
	}
	return instance
}

// rankEnviron puts the library's own prefix first, so that mpirun's outranks it.
func rankEnviron() []string {
	return append([]string{param.EnvInstallPrefix + "=" + filepath.Dir(filepath.Dir(host.LibraryPath()))}, host.Environ()...)
}

// start makes the process a rank. For a session it returns early where that takes other ranks.
func start(threads btl.ThreadLevel, session bool) (err error) {
	environ := rankEnviron()
	host.Flush()
	config := core.Config{Environ: environ, Threads: threads, Caller: caller, Callers: host.Calls, CThreads: true, BeforeSleep: beforeSleep, Guard: guardHelper}
	var rank *core.Instance
	if !session {
		rank, err = startRank(config)
	} else {
		waiting, done := make(chan pmi.Client), make(chan struct{})
		config.Session = func(client pmi.Client) { waiting <- client }
		var failure error // once there is a client, a failure ends the job instead
		go guardHelper(func() {
			rank, failure = startRank(config)
			close(done)
		})
		select {
		case job = <-waiting:
			pending.Store(new(sync.OnceFunc(func() {
				<-done
				useRank(rank, environ)
			})))
			return nil
		case <-done:
			err = failure
		}
	}
	if err == nil {
		job = rank.Launcher()
		useRank(rank, environ)
	}
	return err
}

func useRank(rank *core.Instance, environ []string) {
	instance = rank
	observed.Store(rank.Calls())
	rankParams.Store(rank.Params())
	checker = check.Of(rank)
	gpus.use(rank.Accelerator())
	describeJob(rank.Job(), environ)
}
