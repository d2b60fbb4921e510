// Package components is the one list of the components that are linked into Covey. It imports
// every layer below the APIs.
package components

import (
	"github.com/covey-mpi/covey/internal/base/descriptor"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/dpm"
	"github.com/covey-mpi/covey/internal/mca/accelerator"
	"github.com/covey-mpi/covey/internal/mca/accelerator/cuda"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/btl/openib"
	"github.com/covey-mpi/covey/internal/mca/btl/self"
	"github.com/covey-mpi/covey/internal/mca/btl/sm"
	"github.com/covey-mpi/covey/internal/mca/btl/smcuda"
	"github.com/covey-mpi/covey/internal/mca/btl/tcp"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/mca/coll/basic"
	"github.com/covey-mpi/covey/internal/mca/coll/han"
	collsm "github.com/covey-mpi/covey/internal/mca/coll/sm"
	"github.com/covey-mpi/covey/internal/mca/coll/tuned"
	"github.com/covey-mpi/covey/internal/mca/mtl"
	"github.com/covey-mpi/covey/internal/mca/mtl/ofi"
	"github.com/covey-mpi/covey/internal/mca/mtl/ucx"
	"github.com/covey-mpi/covey/internal/mca/osc"
	"github.com/covey-mpi/covey/internal/mca/osc/pt2pt"
	oscsm "github.com/covey-mpi/covey/internal/mca/osc/sm"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/mca/pml/cm"
	"github.com/covey-mpi/covey/internal/mca/pml/ob1"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/tools/check"
	"github.com/covey-mpi/covey/internal/tools/deadlock/agent"
	"github.com/covey-mpi/covey/internal/tools/trace/monitoring"
)

// All returns the components. Their order means nothing.
func All() core.Components {
	return core.Components{
		BTL:         []*btl.Component{self.Component, sm.Component, smcuda.New(sm.Component, cuda.Component), tcp.Component, openib.Component},
		MTL:         []*mtl.Component{ofi.Component, ucx.Component},
		PML:         []*pml.Component{cm.Component, cm.UCX, ob1.Component},
		Accelerator: []*accelerator.Component{cuda.Component},
		OSC:         []*osc.Component{pt2pt.Component, oscsm.Component},
		Coll:        []*coll.Component{basic.Component, han.Component, collsm.Component, tuned.Component},
		DPM:         dpm.Component,
		Tools:       []*core.ToolComponent{agent.Component, check.Component, monitoring.Component},
	}
}

// Start makes this process a rank of the job that config.Environ describes, with all the
// components. If it has joined a job and then cannot start, it ends that job.
func Start(config core.Config) (*core.Instance, error) {
	// With fewer, Go's poller would crash the process, or a transport would decline and leave peers out of reach.
	if err := descriptor.Require(12); err != nil {
		return nil, err
	}
	var err error
	if config.PMI, err = pmi.Connect(config.Environ, config.Session != nil); err != nil {
		return nil, err
	}
	config.Components = All()
	instance, err := core.Start(config)
	if err != nil {
		config.PMI.Abort(1, "could not start MPI: "+err.Error())
	}
	return instance, err
}
