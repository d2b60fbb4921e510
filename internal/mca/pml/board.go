package pml

import (
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// Posting is a Module that can lend out its transports' boards.
type Posting interface {
	// Poster returns the way to a peer's board, or nil if there is none.
	Poster(peer pmi.Proc) btl.Poster
}
