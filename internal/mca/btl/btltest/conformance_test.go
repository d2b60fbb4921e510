package btltest_test

import (
	"testing"

	"github.com/covey-mpi/covey/internal/components"
	"github.com/covey-mpi/covey/internal/mca/btl/btltest"
	"github.com/covey-mpi/covey/internal/mca/btl/openib"
	"github.com/covey-mpi/covey/internal/mca/btl/sm"
)

const loopback = "btl_tcp_if_include=lo"

// Each linked transport is tested with its default parameters. One that extends another has tests of its own.
func TestEveryTransport(t *testing.T) {
	for _, c := range components.All().BTL {
		run := btltest.Run
		if c == openib.Component { // it needs a device
			run = btltest.RunIfAvailable
		}
		if c.Extends == "" {
			t.Run(c.Name, func(t *testing.T) { run(t, c, loopback) })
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
