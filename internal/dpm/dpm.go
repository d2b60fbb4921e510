// Package dpm is dynamic process management: spawning jobs, ports, connecting, joining and
// published names. It is built on core, and finds other jobs through package ports.
//
// Every way to meet another job ends alike. The two leaders get a byte stream to each other, and
// core builds an intercommunicator over it (leaders.go).
package dpm

import (
	"context"
	"sync"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/rte/ports"
)

var (
	dynamicsEnabled = &param.Param{
		Name: "mpi_dynamics_enabled", Type: param.Bool, Default: "true", Level: param.UserAll, Scope: param.AllEqual,
		Help: "Whether ranks may spawn processes, open ports, connect to other jobs and publish names.",
	}
	connectTimeout = &param.Param{
		Name: "mpi_connect_timeout", Type: param.Size, Default: "180", Min: 1, Max: 1 << 30, Level: param.UserDetail,
		Help: "Seconds that a connect with no limit of its own waits for the owner of a port to accept it.",
	}
)

// Component is how core opens this package for a rank.
var Component = core.DPMComponent{Params: []*param.Param{connectTimeout, dynamicsEnabled}, Open: open}

// Rank is the part of a rank that deals with other jobs. Any thread may call its methods.
type Rank struct {
	in      *core.Instance
	environ []string
	alive   context.Context // it ends when the rank fails or closes
	end     context.CancelCauseFunc
	parent  *core.Comm  // nil unless the job was spawned; it is set before the rank has started
	names   ports.Names // what the rank has published, if it has no mpirun

	mu        sync.Mutex // guards the fields below
	ports     map[string]*ports.Port
	launchers map[*ports.Launcher]bool // of the jobs that the rank has spawned, if it has no mpirun
	finalized bool
}

func open(in *core.Instance, environ []string) core.DPM {
	r := &Rank{in: in, environ: environ, ports: map[string]*ports.Port{}, launchers: map[*ports.Launcher]bool{}}
	r.alive, r.end = context.WithCancelCause(context.Background())
	in.OnFinalize(r.detachSpawned)
	return r
}

// Of returns that part of a rank.
func Of(in *core.Instance) *Rank { return in.DPM().(*Rank) }

// Close ends the calls that wait for another job, and withdraws the rank's ports and names.
func (r *Rank) Close(cause error) {
	r.end(cause)
	r.names.Close()
}

func (r *Rank) checkEnabled() error {
	if params := r.in.Params(); !params.Bool(dynamicsEnabled) {
		return errs.New(errs.UnsupportedOperation, "spawning, ports and published names are off, because %s is false (%s)",
			dynamicsEnabled.Name, params.Value(dynamicsEnabled).Source)
	}
	return nil
}

// withClass gives a class to an error that has none.
func withClass(class errs.Class, err error) error {
	if errs.ClassOf(err) != errs.Other {
		return err
	}
	return errs.New(class, "%w", err)
}
