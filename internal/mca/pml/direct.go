package pml

import (
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// Storing is a Module that can lend out its transports' access to remote memory.
type Storing interface {
	Transport(peer pmi.Proc) string
	// Storer returns the way into a peer's memory and the fewest bytes that it pays for, or nil.
	Storer(peer pmi.Proc) (storer btl.Storer, least int)
}
