// Package core holds MPI's objects and their rules: the instance that is one rank, and its
// communicators. Both APIs stand on it. It imports the protocols, the data packages,
// the transports' framework and the base, but no component.
//
// A rank has one lock, that of its progress engine. Exported methods check their arguments and take
// it themselves, so any thread may call them. A function that needs it held has a name that ends in
// Locked, or belongs to a type that says so. It is released while a caller waits for a request.
package core

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/covey-mpi/covey/internal/base/bytepool"
	"github.com/covey-mpi/covey/internal/base/callsite"
	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/goruntime"
	"github.com/covey-mpi/covey/internal/base/observe"
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/mca/accelerator"
	"github.com/covey-mpi/covey/internal/mca/bml"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/mca/mtl"
	"github.com/covey-mpi/covey/internal/mca/osc"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// Components are the ones that a rank can choose from.
type Components struct {
	BTL         []*btl.Component
	MTL         []*mtl.Component
	PML         []*pml.Component
	Coll        []*coll.Component
	OSC         []*osc.Component
	Accelerator []*accelerator.Component
	Tools       []*ToolComponent
	DPM         DPMComponent
	// Skipped says which others could not be added, and why.
	Skipped []string
}

// Frameworks describes the components and all of their parameters.
func (c Components) Frameworks() []*param.Framework {
	mpi := &param.Framework{Name: "mpi", Params: slices.Concat(params, c.DPM.Params), Warnings: c.Skipped}
	for _, tool := range c.Tools {
		mpi.Params = append(mpi.Params, tool.Params...)
	}
	slices.SortFunc(mpi.Params, func(a, b *param.Param) int { return cmp.Compare(a.Name, b.Name) })
	return []*param.Framework{
		param.Base,
		mpi,
		accelerator.Framework(c.Accelerator),
		param.NewFramework(btl.Name, c.BTL),
		param.NewFramework(coll.Name, c.Coll),
		param.NewFramework(mtl.Name, c.MTL),
		param.NewFramework(osc.Name, c.OSC),
		param.NewFramework(pml.Name, c.PML, pml.UnexpectedLimit),
	}
}

// Config is all that a rank is made from.
type Config struct {
	Components Components
	Environ    []string
	PMI        pmi.Client
	Threads    btl.ThreadLevel
	// Session is set if the rank starts for a session, and so should wait for no other. Where the
	// launcher or the network leaves no choice, Start calls it and then waits.
	Session func(pmi.Client)
	// Caller returns the site of the program's call that it runs in. Nil means callsite.Caller.
	Caller func() callsite.Site
	// CallerInFull, unless it is nil, is a slower Caller that also says how the program came to a library's call.
	CallerInFull func() callsite.Site
	// Callers counts the threads of a C program that are in a call. It is nil in a Go program.
	Callers func() int
	// These are those of progress.Config.
	CThreads bool
	Guard    func(run func())
}

// Instance is one rank. There are no globals: a process may hold several.
type Instance struct {
	// These four are set by Start, and need no lock. They come first because every call reads them.
	engine        *progress.Engine // its lock is the rank's lock
	calls         *observe.Calls   // nil unless a tool watches them
	checker       Checker          // nil unless a tool has one
	direct        pml.Direct       // the messaging layer, if it is one and no tool watches calls
	maxRecvDirect int              // of that

	// The rank's lock guards these.
	pml               pml.Module // the first contact with another job may replace it
	colls             *coll.Runner
	joins             request.Joins
	pool              bytepool.Pool
	buffer, automatic SendBuffer // for the modes Buffered and Automatic
	bootstrap         bootstrap
	peers             *bml.Table
	faults            rankFaults
	fence             *request.Request // the one that a caller waits in, or nil
	fences            int              // how many the rank has passed
	externalWaits     int              // calls in AwaitExternalLocked
	stopped           bool             // the rank has failed or closed

	// These too are set by Start, and need no lock.
	caller       func() callsite.Site
	callerInFull func() callsite.Site
	pmi          pmi.Client
	params       *param.Registry
	gpus         accelerator.Module
	world, self  *Comm
	pmlEnv       pml.Env // for a router
	dpm          DPM
	early        *earlyStart // nil unless Start did not wait for the other ranks
	components   Components
	gatherLimit  int // the value of that parameter
	tools        tools

	// These synchronize themselves.
	occupied   atomic.Int32 // calls of Occupy that are not done
	closing    sync.Once
	finalizers sync.Map // its keys are the *func() of OnFinalize
}

// Start makes a rank. Unless it is for a session, it returns once every rank of the job has called it.
func Start(config Config) (*Instance, error) {
	in := &Instance{pmi: config.PMI, components: config.Components, caller: config.Caller, callerInFull: config.CallerInFull}
	if in.caller == nil {
		in.caller = callsite.Caller
	}
	var err error
	in.params, err = param.Load(config.Components.Frameworks(), config.Environ)
	if err != nil {
		return nil, err
	}
	if in.pmi.Self().Rank == 0 {
		announce(in.params)
	}
	in.gpus, err = accelerator.Select(in.params, config.Components.Accelerator)
	if err != nil {
		return nil, err
	}
	if _, underMpirun := in.pmi.(pmi.Mpirun); config.Session != nil && !underMpirun && in.pmi.Size() > 1 {
		config.Session(in.pmi)
	}
	waiting := waitingConfig(in.params, in.pmi.Job())
	waiting.CThreads, waiting.Guard = config.CThreads, config.Guard
	in.engine, err = progress.New(waiting)
	if err != nil {
		return nil, err
	}
	in.joins.Engine, in.buffer.instance = in.engine, in
	in.automatic = SendBuffer{instance: in, attached: true, limit: Unlimited}
	in.peers = bml.New(bml.Config{Params: in.params, Engine: in.engine, PMI: in.pmi, Threads: config.Threads, Components: config.Components.BTL})
	in.dpm = config.Components.DPM.Open(in, config.Environ)
	err = in.open(&config)
	if err == nil {
		if in.calls != nil {
			defer in.calls.Enter(config.firstCall()).Leave()
		}
		err = in.joinJob(&config)
	}
	if err != nil {
		in.Close()
		return nil, err
	}
	in.tools.started()
	return in, nil
}

func (in *Instance) open(config *Config) error {
	if err := in.openTools(config); err != nil {
		return err
	}
	components := config.Components
	in.engine.Lock()
	defer in.engine.Unlock()
	env := pml.Env{Params: in.params, Engine: in.engine, PMI: in.pmi, Peers: in.peers, Networks: components.MTL}
	env.Contexts, env.CProgram, env.GPUs = new(pml.Contexts), config.CThreads, len(in.gpus.Kinds()) > 0
	env.Notices = in.hearLocked
	messages, err := pml.Select(env, components.PML)
	if err != nil {
		return err
	}
	in.pml = in.tools.wrapPMLLocked(messages)
	if in.calls == nil && in.checker == nil {
		in.direct, _ = in.pml.(pml.Direct)
		if in.direct != nil {
			in.maxRecvDirect = in.direct.MaxRecvDirect()
		}
	}
	in.pmlEnv, in.gatherLimit = env, in.params.Int(gatherLimit)
	in.colls, err = coll.NewRunner(in.params, in.engine, in.pml, in.peers, components.Coll)
	if err != nil {
		return err
	}
	in.openFaultsLocked()
	// Every rank attaches these three first, so they have the same contexts everywhere.
	self := in.pmi.Self()
	in.world = in.newCommLocked()
	in.world.p.Rank, in.world.p.Peers = int(self.Rank), group.Range(pmi.Proc{Job: self.Job}, in.pmi.Job().Size)
	in.self = in.newCommLocked()
	in.self.p.Peers = group.Range(self, 1)
	in.world.localSize, in.self.localSize = in.pmi.Job().Size, 1
	in.world.p.Owner, in.self.p.Owner = pml.OwnedByProgram, pml.OwnedByProgram
	in.bootstrap = bootstrap{in.newCommLocked(), map[pmi.Proc]*inbox{}}
	in.bootstrap.comm.copyRanksLocked(in.world)
	return nil
}

// joinJob passes the job's first fence, or in a session leaves that to the background.
func (in *Instance) joinJob(config *Config) error {
	connectsAll := in.Job().Size < in.params.Int(addProcsCutoff)
	if launcher, ok := in.pmi.(pmi.Mpirun); ok && config.Session != nil {
		if !connectsAll && in.Job().Parent == "" && !in.pml.NeedsAll() {
			in.startEarly(launcher)
			return nil
		}
		config.Session(in.pmi)
		if err := launcher.RequireAll(); err != nil {
			return err
		}
	}
	var err error
	goruntime.Await(func() { err = in.pmi.Fence() })
	if err == nil {
		err = in.verify()
	}
	if err == nil && connectsAll {
		err = in.connectAll()
	}
	if err == nil {
		err = in.dpm.Start()
	}
	return err
}

// verify follows the first fence. If ranks have settings that cannot work together, it fails on some.
func (in *Instance) verify() error {
	next := in.world.p.Peers.Proc((in.world.Rank() + 1) % in.world.Size())
	if err := in.messaging().Verify(); err != nil {
		return in.excuseLost(next, err)
	}
	return in.excuseLost(next, in.verifyTools(next))
}

func (in *Instance) connectAll() error {
	in.engine.Lock()
	defer in.engine.Unlock()
	for _, peer := range in.world.p.Peers.Procs() {
		if err := in.pml.Connect(peer); err != nil && !in.Job().FaultTolerant {
			return err
		}
	}
	connected := in.joins.Pending()
	in.peers.ConnectAll(&in.world.p.Peers, connected.Fail)
	connected.Await()
	if _, err := connected.Finish(); errs.ClassOf(err) != errs.ProcFailed {
		return err
	}
	return nil // the job goes on without the ranks that it has lost
}

// DumpQueuesLocked lists the rank's pending operations and unexpected messages.
func (in *Instance) DumpQueuesLocked() pml.QueueDump {
	dump := in.pml.DumpQueues()
	dump.Receives = append(dump.Receives, in.colls.MailboxReceives()...)
	return dump
}

// messaging returns the messaging layer to a caller that does not hold the lock.
func (in *Instance) messaging() pml.Module {
	in.engine.Lock()
	defer in.engine.Unlock()
	return in.pml
}

// World returns the communicator of all ranks of the job.
func (in *Instance) World() *Comm { return in.world }

// Self returns the communicator of this rank alone.
func (in *Instance) Self() *Comm { return in.self }

// Accelerator returns the driver that tells GPU memory from the host's.
func (in *Instance) Accelerator() accelerator.Module { return in.gpus }

// Proc returns the process that the rank is.
func (in *Instance) Proc() pmi.Proc { return in.self.p.Peers.Proc(0) }

// Caller returns the site of the program's call that it runs in. It needs no lock.
func (in *Instance) Caller() callsite.Site { return in.caller() }

// CallerInFull is Caller for a report. It may wait for Python's lock, so the caller must not hold the rank's.
func (in *Instance) CallerInFull() callsite.Site {
	if in.callerInFull == nil {
		return in.caller()
	}
	return in.callerInFull()
}

// Launcher returns the rank's link to its job.
func (in *Instance) Launcher() pmi.Client { return in.pmi }

// Job describes the rank's job.
func (in *Instance) Job() pmi.Job { return in.pmi.Job() }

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
