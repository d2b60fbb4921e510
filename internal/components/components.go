// Package components is the one list of the components that are linked into Covey. It imports
// every layer below the APIs.
package components

import (
	"github.com/covey-mpi/covey/internal/base/descriptor"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// All returns the components that are linked into this program: Covey's own, and those that packages
// have registered. Their order means nothing.
func All() core.Components {
	all := own()
	addRegistered(&all)
	return all
}

// Start makes this process a rank of the job that config.Environ describes, with all the
// components. If it has joined a job and then cannot start, it ends that job.
func Start(config core.Config) (*core.Instance, error) {
	// With fewer, Go's poller would crash the process, or a transport would decline and leave peers out of reach.
	if err := descriptor.Require(12); err != nil {
		return nil, err
	}
	var err error
	config.PMI, err = pmi.Connect(config.Environ, config.Session != nil)
	if err != nil {
		return nil, err
	}
	config.Components = Load(config.Environ)
	instance, err := core.Start(config)
	if err != nil {
		config.PMI.Abort(1, "could not start MPI: "+err.Error())
	}
	return instance, err
}
