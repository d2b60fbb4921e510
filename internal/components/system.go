//go:build linux && !portable

package components

import (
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
	"github.com/covey-mpi/covey/internal/tools/check"
	"github.com/covey-mpi/covey/internal/tools/deadlock/agent"
	"github.com/covey-mpi/covey/internal/tools/trace/monitoring"
)

// own returns the components. Their order means nothing.
func own() core.Components {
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
