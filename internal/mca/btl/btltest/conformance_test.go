package btltest_test

import (
	"testing"

	"github.com/covey-mpi/covey/internal/mca/btl/btltest"
	"github.com/covey-mpi/covey/internal/mca/btl/self"
	"github.com/covey-mpi/covey/internal/mca/btl/sm"
	"github.com/covey-mpi/covey/internal/mca/btl/tcp"
)

const loopback = "btl_tcp_if_include=lo"

func TestSelf(t *testing.T) { btltest.Run(t, self.Component) }

func TestSM(t *testing.T) { btltest.Run(t, sm.Component, "btl_sm_tune_for=intel") }

func TestSMWithOneRingAndLittleRoom(t *testing.T) {
	btltest.Run(t, sm.Component, "btl_sm_pool_size=16k", "btl_sm_fbox_max=1", "btl_sm_fbox_threshold=1", "btl_sm_tune_for=amd")
}

func TestTCP(t *testing.T) { btltest.Run(t, tcp.Component, loopback) }

func TestUnreliableKeepsTheContract(t *testing.T) {
	btltest.Run(t, btltest.Unreliable(sm.Component, 1))
}
