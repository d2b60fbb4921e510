package external

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/covey-mpi/covey/internal/rte/pmi"
	published "github.com/covey-mpi/covey/mpi/mca/btl"
)

// holdingModule holds packets for some ranks.
type holdingModule struct {
	published.Module
	held map[int]bool
}

func (holdingModule) Poll([]published.Event) int { return 0 }
func (m holdingModule) Drained() bool            { return len(m.held) == 0 }
func (m holdingModule) Drop(rank int)            { delete(m.held, rank) }

func TestALossGivesUpOnlyThePacketsToTheLostRank(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := holdingModule{held: map[int]bool{1: true, 2: true}}
		x := &transport{module: m}
		x.Drop(x.proc(1))
		x.Drop(pmi.Proc{Job: x.env.Self.Job + 1, Rank: 2})
		for range 2 {
			if x.Drained() {
				t.Error("a packet to a live rank is not waited for")
			}
			time.Sleep(time.Hour)
		}
		delete(m.held, 2)
		if !x.Drained() {
			t.Error("a packet to the lost rank is waited for")
		}
	})
}
