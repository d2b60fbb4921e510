package btltest_test

import (
	"testing"

	"github.com/covey-mpi/covey/internal/components"
	"github.com/covey-mpi/covey/internal/mca/btl/btltest"
	"github.com/covey-mpi/covey/internal/mca/btl/sm"
)

const loopback = "btl_tcp_if_include=lo"

// Each linked transport that can run on this machine is tested, with its default parameters.
func TestEveryTransport(t *testing.T) {
	for _, c := range components.All().BTL {
		if c.Extends == "" {
			t.Run(c.Name, func(t *testing.T) { btltest.RunIfAvailable(t, c, loopback) })
		}
	}
}

func TestSMTunedForIntel(t *testing.T) { btltest.Run(t, sm.Component, "btl_sm_tune_for=intel") }

func TestSMWithOneRingAndLittleRoom(t *testing.T) {
	btltest.Run(t, sm.Component, "btl_sm_pool_size=16k", "btl_sm_fbox_max=1", "btl_sm_fbox_threshold=1", "btl_sm_tune_for=amd")
}

func TestUnreliableKeepsTheContract(t *testing.T) {
	btltest.Run(t, btltest.Unreliable(sm.Component, 1))
}
