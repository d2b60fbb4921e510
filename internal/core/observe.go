package core

import (
	"github.com/covey-mpi/covey/internal/base/observe"
	"github.com/covey-mpi/covey/internal/tools/trace/monitoring"
)

// tools holds the state of those that run.
type tools struct {
	monitor *monitoring.Module // nil unless the job is recorded
}

// firstCall names the start of a rank to its observers.
func (c *Config) firstCall() string {
	if c.CThreads {
		return "MPI_Init"
	}
	return "Init"
}

// Calls returns where an API reports the program's calls, or nil if nothing observes them.
func (in *Instance) Calls() *observe.Calls { return in.calls }

// startTools starts the tools that the parameters ask for. Each may add an observer of calls, and
// put a [pml.Wrapper] in place of in.pml, which nothing has used yet.
func (in *Instance) startTools(config *Config) error {
	return in.startTrace(config.Environ)
}

// Observe adds an observer of calls. It comes before the rank's first.
func (in *Instance) Observe(o observe.Observer) {
	if in.calls == nil {
		in.calls = &observe.Calls{}
	}
	in.calls.Observers = append(in.calls.Observers, o)
}
