package coll

import "github.com/covey-mpi/covey/internal/mca/pml"

// Use has the runner send through a module that stands in front of the one that it had.
func (r *Runner) Use(messages pml.Module) { r.pml, r.direct = messages, nil }
