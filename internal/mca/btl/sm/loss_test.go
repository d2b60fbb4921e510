package sm

import (
	"testing"

	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// withoutRank1 ignores the packets of rank 1, as ob1 does those of a lost peer.
type withoutRank1 struct{ *testRank }

func (r withoutRank1) Deliver(from pmi.Proc, h btl.Header, payload []byte) {
	if from.Rank != 1 {
		r.testRank.Deliver(from, h, payload)
	}
}

func TestAWriterThatDiesInMidPacketBlocksNobody(t *testing.T) {
	for name, lastSteps := range map[string]func(e *endpoint){
		"before it moves the tail": func(e *endpoint) {
			tail := e.tail.Load()
			e.allocate(5000)
			e.tail.Store(tail)
		},
		"while it copies":       func(e *endpoint) { e.allocate(5000) },
		"with an inline packet": func(e *endpoint) { e.allocate(8) },
		"as it publishes a notice": func(e *endpoint) {
			_, at, _ := e.allocate(0)
			e.cell(at).info = e.writer<<lengthBits | ringNotice
		},
	} {
		for _, before := range []int{0, 3} {
			ranks := linkedRanks(t, progress.Config{})
			for _, r := range ranks {
				r.env.Job.FaultTolerant, r.busyAfter = true, 1<<30
				r.endpoints[0].untilBusy = r.busyAfter
			}
			reader, writer := ranks[0], ranks[2]
			lastSteps(ranks[1].endpoints[0])
			for range before {
				writer.send(0, 3000)
			}
			reader.Drop(pmi.Proc{Rank: 1})
			reader.receiver = withoutRank1{reader}
			const packets = 3 * cellCount
			for i := range packets {
				writer.send(0, i*37%9000)
				for reader.Poll() {
					continue
				}
			}
			if got := reader.received[2]; got != uint64(before+packets) {
				t.Errorf("after a death %s, %d of %d packets came", name, got, before+packets)
			}
		}
	}
}
