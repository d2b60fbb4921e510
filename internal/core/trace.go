package core

import (
	"github.com/covey-mpi/covey/internal/base/param"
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

// monitor has the window's accesses recorded with the rank's messages.
func (w *Window) monitor() {
	if in := w.comm.instance; in.monitor != nil {
		in.engine.Lock()
		defer in.engine.Unlock()
		w.module = in.monitor.Window(w.module, &w.comm.p)
	}
}
