package external

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/covey-mpi/covey/internal/rte/pmi"
	published "github.com/covey-mpi/covey/mpi/mca/btl"
)

type holdingModule struct {
	published.Module
	holds bool
}

func (*holdingModule) Poll([]published.Event) int { return 0 }
func (m *holdingModule) Drained() bool            { return !m.holds }

func TestALossDoesNotCutOffPacketsToTheLiving(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &holdingModule{}
		x := &transport{module: m}
		drainsWithin := func(limit time.Duration) bool {
			x.Drained()
			time.Sleep(limit)
			return x.Drained()
		}
		x.Drop(pmi.Proc{})
		m.holds = true
		if drainsWithin(time.Hour) {
			t.Error("a packet that was sent after the loss is not waited for")
		}
		x.Taken++
		x.Drop(pmi.Proc{})
		if drainsWithin(stuckTime / 2) {
			t.Error("a packet that may be for a live rank gets no time")
		}
		if !drainsWithin(stuckTime) {
			t.Error("a packet that may be for the lost rank is waited for without end")
		}
	})
}
