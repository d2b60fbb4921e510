package core

import (
	"github.com/covey-mpi/covey/internal/base/observe"
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/mca/osc"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// This file is the whole seam between a rank and the tools that watch it, such as mpirun's --check
// and --trace. A tool is a package above core: it is listed in internal/components, core calls the
// hooks of its Tool, and it calls back through the exported methods, extension.go's included.

// ToolComponent is a tool that is linked in.
type ToolComponent struct {
	// Params are the tool's parameters. They belong to the framework "mpi".
	Params []*param.Param
	// Open returns the tool's hooks for one rank, or nil if the tool is off. It runs without the
	// lock, before the job's first fence. The rank has its parameters, its engine and its launcher,
	// but no messaging layer and no communicators yet.
	Open func(in *Instance, config *Config) (*Tool, error)
}

// Tool is the hooks of a tool that is on. Any of them may be nil. Those whose names end in Locked
// run with the rank's lock, and the others without it.
type Tool struct {
	// Started says that start-up is over: the rank is about to be handed to the program.
	Started func()
	// Close runs once, while the engine still works. It also follows a start-up that failed.
	Close func()

	// Calls is told when each of the program's calls begins and ends.
	Calls observe.Observer
	// WrapPMLLocked returns the messaging layer to use in place of one that nothing has used yet.
	WrapPMLLocked func(inner pml.Module) pml.Module
	// WrapWindowLocked returns the module to use for a new window, whose private communicator is c.
	WrapWindowLocked func(inner osc.Module, c *Comm) osc.Module

	// CommCreatedLocked is told of every communicator, the library's own included. So far c has
	// only its context: its ranks, its Owner and its Origin are set later.
	CommCreatedLocked func(c *Comm)
}

// openTools opens the tools that are on. If one fails, Close still closes those before it.
func (in *Instance) openTools(config *Config) error {
	for _, component := range config.Components.Tools {
		t, err := component.Open(in, config)
		if err != nil {
			return err
		}
		if t == nil {
			continue
		}
		in.tools = append(in.tools, t)
		if t.Calls != nil {
			if in.calls == nil {
				in.calls = &observe.Calls{}
			}
			in.calls.Observers = append(in.calls.Observers, t.Calls)
		}
	}
	return nil
}

// Calls returns where an API reports the program's calls, or nil if no tool watches them.
func (in *Instance) Calls() *observe.Calls { return in.calls }

// firstCall names the start of a rank to its observers.
func (c *Config) firstCall() string {
	if c.CThreads {
		return "MPI_Init"
	}
	return "Init"
}

// tools is the tools that are on, in the order of their list. It does not change after start-up.
// Each method runs one hook of every tool that has it.
type tools []*Tool

func (ts tools) started() {
	for _, t := range ts {
		if t.Started != nil {
			t.Started()
		}
	}
}

func (ts tools) close() {
	for _, t := range ts {
		if t.Close != nil {
			t.Close()
		}
	}
}

func (ts tools) wrapPMLLocked(m pml.Module) pml.Module {
	for _, t := range ts {
		if t.WrapPMLLocked != nil {
			m = t.WrapPMLLocked(m)
		}
	}
	return m
}

// ObserveWindowLocked returns the module to use for a window on c, so that tools see its accesses.
func (c *Comm) ObserveWindowLocked(m osc.Module) osc.Module {
	for _, t := range c.instance.tools {
		if t.WrapWindowLocked != nil {
			m = t.WrapWindowLocked(m, c)
		}
	}
	return m
}

func (ts tools) commCreatedLocked(c *Comm) {
	for _, t := range ts {
		if t.CommCreatedLocked != nil {
			t.CommCreatedLocked(c)
		}
	}
}
