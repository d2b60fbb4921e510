//go:build !dlopen || !cgo || !linux

package dlopen

import (
	"github.com/covey-mpi/covey/mpi/mca/btl"
	"github.com/covey-mpi/covey/mpi/mca/mtl"
)

// BTL returns ErrAbsent.
func BTL(File) (btl.Component, error) { return btl.Component{}, ErrAbsent }

// MTL returns ErrAbsent.
func MTL(File) (mtl.Component, error) { return mtl.Component{}, ErrAbsent }
