//go:build ofi && ucx && cgo

package osc_test

import (
	"errors"
	"os"

	"github.com/covey-mpi/covey/internal/rma"
)

func init() {
	if err := errors.Join(os.Setenv("FI_TCP_IFACE", "lo"), os.Setenv("UCX_TLS", "self,sm")); err != nil {
		panic(err)
	}
	setups["created and ofi"] = setup{flavor: rma.Created, params: []string{"pml=cm", "mtl=ofi", "mtl_ofi_provider_include=tcp"}}
	setups["dynamic and ucx"] = setup{flavor: rma.Dynamic, params: []string{"pml=ucx"}}
}
