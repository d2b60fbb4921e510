//go:build !linux || portable

package components

import (
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/dpm"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/btl/local"
	"github.com/covey-mpi/covey/internal/mca/btl/self"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/mca/coll/basic"
	"github.com/covey-mpi/covey/internal/mca/coll/han"
	"github.com/covey-mpi/covey/internal/mca/coll/tuned"
	"github.com/covey-mpi/covey/internal/mca/osc"
	"github.com/covey-mpi/covey/internal/mca/osc/pt2pt"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/mca/pml/ob1"
	"github.com/covey-mpi/covey/internal/tools/check"
	"github.com/covey-mpi/covey/internal/tools/deadlock/agent"
)

// own returns the components that need nothing of Linux.
func own() core.Components {
	return core.Components{
		BTL:   []*btl.Component{self.Component, local.Component},
		PML:   []*pml.Component{ob1.Component},
		OSC:   []*osc.Component{pt2pt.Component},
		Coll:  []*coll.Component{basic.Component, han.Component, tuned.Component},
		DPM:   dpm.Component,
		Tools: []*core.ToolComponent{agent.Component, check.Component},
	}
}
