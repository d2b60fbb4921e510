//go:build !ucx || !cgo

package ucx

import (
	"errors"

	"github.com/covey-mpi/covey/internal/mca/mtl"
)

var errAbsent = errors.New("this program was built without it (it needs libucx-dev, cgo and -tags ucx)")

func openWorker(mtl.Env, bool) (mtl.Module, error) { return nil, errAbsent }
