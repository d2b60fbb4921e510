package core

import (
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/mca/osc"
	"github.com/covey-mpi/covey/internal/tools/trace"
	"github.com/covey-mpi/covey/internal/tools/trace/monitoring"
)

// startTrace records the rank's calls and messages, if its mpirun asks for them.
func (in *Instance) startTrace(environ []string) error {
	collector := param.Getenv(environ, trace.EnvCollector)
	if collector == "" {
		return nil
	}
	recorder, err := trace.Connect(collector, in.pmi.Self())
	if err != nil {
		return err
	}
	in.Observe(recorder)
	in.monitor = monitoring.Wrap(in.pml, in.pmi.Job(), recorder, in.calls)
	in.pml = in.monitor
	return nil
}

// ObserveWindowLocked returns the module to use for a window on c, so that tools see its accesses.
func (c *Comm) ObserveWindowLocked(module osc.Module) osc.Module {
	if monitor := c.instance.monitor; monitor != nil {
		return monitor.Window(module, &c.p)
	}
	return module
}
