//go:build ofi && ucx && cgo

package osc_test

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/covey-mpi/covey/internal/mca/mtl"
	"github.com/covey-mpi/covey/internal/mca/osc"
	"github.com/covey-mpi/covey/internal/rma"
)

func init() {
	if err := errors.Join(os.Setenv("FI_TCP_IFACE", "lo"), os.Setenv("UCX_TLS", "self,sm")); err != nil {
		panic(err)
	}
	setups["created and ofi"] = setup{flavor: rma.Created, params: []string{"pml=cm", "mtl=ofi", "mtl_ofi_provider_include=tcp"}}
	setups["dynamic and ucx"] = setup{flavor: rma.Dynamic, params: []string{"pml=ucx"}}
	setups["allocated and ucx"] = setup{flavor: rma.Allocated, params: []string{"pml=ucx"}, hosts: []int{0, 1, 1}}
	setups["created and ucx"] = setup{flavor: rma.Created, params: []string{"pml=ucx"}, hosts: []int{0, 0, 1}}
}

// counted counts the transfers that a network library starts.
type counted struct {
	mtl.Module
	mtl.RDMA
	started *[mtl.CompareSwap + 1]atomic.Int32
}

func (c counted) Properties() mtl.Properties {
	p := c.Module.Properties()
	if p.RDMA != nil {
		p.RDMA = c
	}
	return p
}

func (c counted) Start(t *mtl.Transfer, id mtl.ID) error {
	err := c.RDMA.Start(t, id)
	if err == nil {
		c.started[t.Access].Add(1)
	}
	return err
}

func TestWindowsUseTheRDMAAndTheAtomicsOfNetworkLibraries(t *testing.T) {
	for name, params := range map[string][]string{"ofi": setups["created and ofi"].params, "ucx": {"pml=ucx"}, "off": {"pml=ucx", "pml_cm_rdma=0"}} {
		t.Run(name, func(t *testing.T) {
			var started [mtl.CompareSwap + 1]atomic.Int32
			s := setup{flavor: rma.Created, params: params, hosts: []int{0, 1, 2}, network: func(inner mtl.Module) mtl.Module {
				return counted{inner, inner.Properties().RDMA, &started}
			}}
			s.run(t, func(w *rma.Window) error {
				mine, got := slices.Repeat([]int32{int32(w.Rank() + 1)}, share-4), make([]int32, share-4)
				at := w.Rank()*share + 4
				err := cmp.Or(count(w, 0), w.LockAll(false), w.Access(access(osc.Put, mine, nil, 0, at, word, len(mine))), w.Flush(0, false),
					w.Access(access(osc.Get, nil, got, 0, at, word, len(got))), w.UnlockAll())
				if err == nil && !slices.Equal(got, mine) {
					err = errors.New("a get did not find what its rank put")
				}
				return err
			})
			for access := range started {
				if n := started[access].Load(); (n >= ranks-1) == (name == "off") {
					t.Errorf("the library started %d transfers of the kind %d", n, access)
				}
			}
		})
	}
}
