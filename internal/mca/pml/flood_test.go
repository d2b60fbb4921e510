package pml_test

import (
	"bytes"
	"fmt"
	"slices"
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

// fillWindow has each sender send to rank 0 until it must wait, and returns on all ranks how many bytes they have left there.
// Rank 0 then receives them.
func fillWindow(world *mpi.Comm, senders ...int) int {
	const size, batch = 2 << 10, 16
	sent, more := make([]int, world.Size()), []int{0}
	var requests []mpi.Request
	for _, sender := range senders {
		for more[0] = 1; more[0] == 1 && sent[sender] < 2<<20; sent[sender] += batch * size {
			for i := 0; i < batch && world.Rank() == sender; i++ {
				requests = append(requests, must(mpi.Isend(world, content(sent[sender]/size+i, size), 0, 0)))
			}
			for range 3 { // the library finishes what it can
				check(world.Barrier())
			}
			requests = slices.DeleteFunc(requests, func(r mpi.Request) bool {
				_, done, err := r.Test()
				return must(done, err)
			})
			more[0] = 1 - min(len(requests), 1)
			check(mpi.Bcast(world, more, sender))
		}
	}
	total := 0
	for sender, bytes := range sent {
		total += bytes
		if world.Rank() == 0 {
			receiveAll(world, sender, bytes/size, size)
		}
	}
	check(mpi.WaitAll(requests...))
	return total
}

func TestAllSendersTogetherLeaveABoundedAmountInALibrary(t *testing.T) {
	for _, s := range networks {
		s.with("total", "pml_cm_eager_total=1m", "pml_base_unexpected_limit=1").run(t, 4, func(world *mpi.Comm) {
			left := fillWindow(world, 1, 2, 3)
			require(left <= 1<<20, "over %s, the senders left %d bytes", s.name, left)
		})
	}
}

// A share is 170 KiB, a loan at most trebles that, and there is one wide window.
func TestAWideWindowFollowsTheBusySender(t *testing.T) {
	networks[0].with("total", "pml_cm_eager_total=2m", "pml_base_unexpected_limit=1").run(t, 6, func(world *mpi.Comm) {
		for _, busy := range []int{1, 2, 1} {
			for fillWindow(world, busy) < 640<<10 { // a recall takes time
				continue
			}
		}
	})
}

func TestProgramsThatRelyOnALibrarysBufferingRunOnASmallTotal(t *testing.T) {
	const ranks, size, count = 3, 2000, 100
	for _, s := range networks {
		s.with("total", "pml_cm_eager_total=64k").run(t, ranks, func(world *mpi.Comm) {
			for i := range count * ranks {
				check(mpi.Send(world, content(i/ranks, size), i%ranks, 0))
			}
			for source := range ranks {
				receiveAll(world, source, count, size)
			}
		})
	}
}
