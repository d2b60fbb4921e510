// Package localjob runs all the ranks of a job as goroutines of one process, for tests. It
// stands beside internal/components, and imports core and below.
package localjob

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/tools/deadlock/agent"
)

// ErrGoexit is the failure of a rank that has called runtime.Goexit, as t.Fatal and t.Skip do.
var ErrGoexit = errors.New("it ended its goroutine")

type job struct {
	store  *pmi.Store
	killed sync.Map // its keys are ranks

	mu        sync.Mutex
	instances []*core.Instance // by rank; nil until it has started
	failure   error            // the first
	stopping  sync.WaitGroup
}

// Run runs f on size ranks, and returns the first failure. A failure, a panic or an abort on one
// rank makes the calls of all others fail. Params are NAME=VALUE strings; no file is read.
func Run(size int, components core.Components, params []string, f func(*core.Instance) error) error {
	return RunJob(pmi.NewJob(size, size > runtime.GOMAXPROCS(0)), components, params, f)
}

// Environ returns the environment of a job's ranks.
func Environ(params []string) []string {
	environ := []string{param.EnvPrefix + "mca_base_param_files=none", param.EnvPrefix + "btl_tcp_if_include=lo"}
	for _, setting := range params {
		environ = append(environ, param.EnvPrefix+setting)
	}
	return environ
}

// RunJob is Run for a job that the caller describes, to pretend that it spans hosts, say.
func RunJob(description pmi.Job, components core.Components, params []string, f func(*core.Instance) error) error {
	environ := Environ(params)
	if loaded, err := param.Load(components.Frameworks(), environ); err == nil && loaded.Bool(pmi.FaultTolerance) { // the ranks report an error
		description.FaultTolerant, description.LossTimeout = true, time.Hour
	}
	j := &job{instances: make([]*core.Instance, description.Size)}
	j.store = pmi.NewStore(description, func(rank, _ int, reason string) {
		j.fail(fmt.Errorf("rank %d %s", rank, reason))
		runtime.Goexit()
	})
	j.store.OnQuit = j.kill
	var ranks sync.WaitGroup
	for rank := range description.Size {
		ranks.Go(func() { j.runRank(rank, core.Config{Components: components, Environ: environ}, f) })
	}
	finished := make(chan struct{})
	go func() {
		ranks.Wait()
		close(finished)
	}()
	j.watch(finished)
	j.mu.Lock()
	failure, started := j.failure, j.started()
	j.mu.Unlock()
	j.stopping.Wait()
	if failure != nil {
		for _, instance := range started {
			instance.Close()
		}
	}
	return failure
}

// started needs the lock while ranks run.
func (j *job) started() []*core.Instance {
	return slices.DeleteFunc(slices.Clone(j.instances), func(in *core.Instance) bool { return in == nil })
}

func (j *job) runRank(rank int, config core.Config, f func(*core.Instance) error) {
	var instance *core.Instance
	err := ErrGoexit
	defer func() {
		value := recover()
		if _, killed := j.killed.Load(rank); killed {
			return
		}
		if instance != nil && agent.Of(instance).OnlyInterrupted(cmp.Or[any](value, err)) {
			return // the watcher reports the deadlock
		}
		if value != nil {
			err = fmt.Errorf("panic: %v\n\n%s", value, debug.Stack())
		}
		if err != nil {
			j.fail(fmt.Errorf("rank %d failed: %w", rank, err))
		}
	}()
	err = func() (err error) {
		config.PMI, err = j.store.Join(rank)
		if err != nil {
			return err
		}
		instance, err = core.Start(config)
		if err != nil {
			return err
		}
		if err := j.enlist(rank, instance); err != nil {
			return err
		}
		if err := f(instance); err != nil || agent.Of(instance).OnlyInterrupted(nil) {
			return err
		}
		return instance.Finalize()
	}()
}

// kill ends a rank without a word to its peers, and then the calling goroutine.
func (j *job) kill(rank int) {
	j.killed.Store(rank, true)
	j.mu.Lock()
	instance := j.instances[rank]
	j.mu.Unlock()
	instance.Close()
	j.store.Lose(j.store.Proc(rank))
	runtime.Goexit()
}

func (j *job) enlist(rank int, instance *core.Instance) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.instances[rank] = instance
	return j.failure
}

func (j *job) fail(err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.failure != nil {
		return
	}
	j.failure = err
	aborted := errs.New(errs.ProcAborted, "the job was ended by another failure")
	j.store.Break(aborted)
	for _, instance := range j.started() {
		j.stopping.Go(func() { instance.Fail(aborted) })
	}
}
