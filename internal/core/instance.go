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
	"slices"
	"sync"
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/bytepool"
	"github.com/covey-mpi/covey/internal/base/callsite"
	"github.com/covey-mpi/covey/internal/base/observe"
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/request"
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
	divided       pml.Divided      // the same, if it is one

	// The rank's lock guards these.
	pml               pml.Module // the first contact with another job may replace it
	colls             *coll.Runner
	joins             request.Joins
	pool              bytepool.Pool
	buffer, automatic SendBuffer // for the modes Buffered and Automatic
	bootstrap         bootstrap
	peers             *bml.Table
	memberships       memberships
	faults            rankFaults
	fence             *request.Request // the one that a caller waits in, or nil
	fences            int              // how many the rank has passed
	externalWaits     int              // calls in AwaitExternalLocked
	inWorld           bool             // the world model has begun and not ended
	leaving           leaving
	answering         progress.Need // held once the rank has finalized while connected to another job
	stopped           bool          // the rank has failed or closed
	generalized       int           // how many requests of that kind have not completed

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
