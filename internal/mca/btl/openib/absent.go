//go:build !verbs || !cgo

package openib

import (
	"errors"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/mca/btl"
)

var errAbsent = errors.New("this program was built without it (it needs libibverbs-dev, librdmacm-dev, cgo and -tags verbs)")

func check(*param.Registry) error { return errAbsent }

func open(btl.Env) (btl.Module, error) { return nil, errAbsent }
