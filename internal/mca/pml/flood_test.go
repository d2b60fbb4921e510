package pml_test

import (
	"bytes"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/covey-mpi/covey/mpi"
)

func everywhere(t *testing.T, f func(t *testing.T, s setup)) {
	for _, s := range append([]setup{overSM, overTCP}, networks...) {
		t.Run(s.name, func(t *testing.T) { f(t, s) })
	}
}

// floodSizes returns only the last size in a short run, since a flood of those has the fewest messages.
func floodSizes(sizes ...int) []int {
	if testing.Short() {
		return sizes[len(sizes)-1:]
	}
	return sizes
}

// probeUntilStalled lets messages in, and receives none, until the sender has stopped.
func probeUntilStalled(world *mpi.Comm, sent *atomic.Int64) {
	for last, since := int64(-1), time.Now(); time.Since(since) < 100*time.Millisecond; {
		_, _, err := world.Iprobe(1, 0)
		check(err)
		if now := sent.Load(); now != last {
			last, since = now, time.Now()
		}
	}
}

func TestFloodOfBlockingSendsIsHeldBackAtTheLimit(t *testing.T) {
	everywhere(t, func(t *testing.T, s setup) {
		for _, size := range floodSizes(8, 2000) {
			var sent atomic.Int64
			limit := 12 << 20 / (size + 128)
			s.with("limited", "pml_base_unexpected_limit=1m").run(t, 2, func(world *mpi.Comm) {
				buf := make([]byte, size)
				for i := range 2 * limit {
					if world.Rank() == 0 {
						check(mpi.Send(world, content(i, size), 1, 0))
						sent.Add(1)
						continue
					}
					if i%limit == 0 {
						probeUntilStalled(world, &sent)
					}
					if ahead := int(sent.Load()) - i; ahead > limit {
						panic(fmt.Sprintf("the sender is %d messages of %d bytes ahead", ahead, size))
					}
					must(mpi.Recv(world, buf, 0, 0))
					require(bytes.Equal(buf, content(i, size)), "a message is wrong")
				}
			})
		}
	})
}

// The standard calls this unsafe, but many programs do it.
func TestABlockedReceiverLetsItsSenderGoOn(t *testing.T) {
	everywhere(t, func(t *testing.T, s setup) {
		for _, size := range floodSizes(8, 200, 3000) {
			count := 10 << 20 / (size + 256)
			s.run(t, 2, func(world *mpi.Comm) {
				buf, peer := make([]byte, size), 1-world.Rank()
				receiveAll := func() {
					for i := range count {
						must(mpi.Recv(world, buf, peer, 0))
						require(bytes.Equal(buf, content(i, size)), "message %d is wrong", i)
					}
				}
				// Both ranks are blocked in their sends.
				for i := range count {
					check(mpi.Send(world, content(i, size), peer, 0))
				}
				receiveAll()
				// Rank 1 is blocked in a loop of probes, and rank 0 in a wait for all its sends.
				if world.Rank() == 1 {
					for found := false; !found; {
						var err error
						_, found, err = world.Iprobe(0, 1)
						check(err)
					}
					must(mpi.Recv(world, buf, 0, 1))
					receiveAll()
					return
				}
				var sends []mpi.Request
				for i := range count {
					sends = append(sends, must(mpi.Isend(world, content(i, size), 1, 0)))
				}
				check(mpi.WaitAll(sends...))
				check(mpi.Send(world, buf, 1, 1))
			})
		}
	})
}

func TestRanksThatKeepUpMayBothSendFirst(t *testing.T) {
	const size, batch = 500, 100
	everywhere(t, func(t *testing.T, s setup) {
		s.run(t, 2, func(world *mpi.Comm) {
			buf, peer := make([]byte, size), 1-world.Rank()
			for range 12 << 20 / size / batch {
				for i := range batch {
					check(mpi.Send(world, content(i, size), peer, 0))
				}
				for i := range batch {
					must(mpi.Recv(world, buf, peer, 0))
					require(bytes.Equal(buf, content(i, size)), "a message is wrong")
				}
			}
		})
	})
}
