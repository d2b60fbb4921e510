package core

import (
	"github.com/covey-mpi/covey/internal/base/callsite"
	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/goruntime"
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/mca/accelerator"
	"github.com/covey-mpi/covey/internal/mca/bml"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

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
	in.memberships.instance, in.inWorld = in, config.Session == nil
	in.peers = bml.New(bml.Config{
		Params: in.params, Engine: in.engine, PMI: in.pmi, Threads: config.Threads, Components: config.Components.BTL, Directory: &in.memberships,
	})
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
			in.divided, _ = in.direct.(pml.Divided)
			in.engine.AllowDirect(true)
		}
	}
	in.pmlEnv, in.gatherLimit = env, in.params.Int(GatherLimit)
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
