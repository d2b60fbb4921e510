//go:build !cuda || !cgo

package cuda

import (
	"errors"

	"github.com/covey-mpi/covey/internal/mca/accelerator"
)

func check() error {
	return errors.New("this program was built without CUDA (that needs cuda.h, cgo and -tags cuda)")
}

func open() (accelerator.Module, error) { return nil, check() }
