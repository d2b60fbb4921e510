//go:build !ofi || !cgo

package ofi

import (
	"errors"

	"github.com/covey-mpi/covey/internal/mca/mtl"
)

var errAbsent = errors.New("this program was built without it (it needs libfabric-dev, cgo and -tags ofi)")

func openEndpoint(mtl.Env, string, string, string) (mtl.Module, error) { return nil, errAbsent }
