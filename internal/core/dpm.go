package core

import "github.com/covey-mpi/covey/internal/base/param"

// DPM is all that core knows of dynamic process management, which is package dpm.
type DPM interface {
	// Start follows the job's first fence. It connects a spawned job to its parent.
	Start() error
	// Close says that the rank has failed or is closing. It may be called again, and with or
	// without the lock.
	Close(cause error)
}

// DPMComponent opens the DPM of a rank.
type DPMComponent struct {
	Params []*param.Param // they join those of the mpi framework
	// Open is called before the rank can communicate.
	Open func(in *Instance, environ []string) DPM
}

// DPM returns what Open returned for this rank.
func (in *Instance) DPM() DPM { return in.dpm }
