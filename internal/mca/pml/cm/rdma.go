package cm

import (
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

func (*module) Network(*pml.Comm, int) btl.Endpoint { return btl.Endpoint{} }
