package pml_test

import (
	"bytes"
	"errors"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/mpi"
)

func TestOb1IsPolledOnlyWhileItHasDeferredWork(t *testing.T) {
	var s spy
	s.on(overSM).run(t, 2, func(world *mpi.Comm) {
		if world.Rank() == 1 {
			must(mpi.Recv(world, make([]byte, 8), 0, 0))
			must(mpi.Recv(world, make([]byte, 8), 0, 0))
			return
		}
		engine := s.engine(world)
		sources := func() int {
			engine.Lock()
			defer engine.Unlock()
			return engine.Sources()
		}
		idle := sources()
		require(idle == 1, "an idle rank polls %d sources, not just sm", idle)
		check(mpi.Send(world, content(0, 8), 1, 0))
		require(sources() == idle, "a send that had room left a source enabled")

		s.limit(0)
		r := must(mpi.Isend(world, content(0, 8), 1, 0))
		require(sources() == idle+1, "nothing is polled for a refused send")
		s.lift()
		must(r.Wait())
		require(sources() == idle, "ob1 is still polled with no work")
	})
}

func TestSenderWaitsOnceItsCreditIsSpent(t *testing.T) {
	const credit, size, count = 512 << 10, 1 << 10, 2000
	for _, s := range []setup{overSM, overTCP} {
		s.with("credit", "pml_ob1_eager_credit=512k", "pml_base_unexpected_limit=1").run(t, 2, func(world *mpi.Comm) {
			for range 3 { // the credit comes back each time
				if world.Rank() == 1 {
					check(world.Barrier())
					check(world.Barrier())
					buf := make([]byte, size)
					for i := range count {
						must(mpi.Recv(world, buf, 0, 0))
						require(bytes.Equal(buf, content(i, size)), "message %d is wrong", i)
					}
					check(world.Barrier())
					continue
				}
				var requests []mpi.Request
				for i := range count {
					requests = append(requests, must(mpi.Isend(world, content(i, size), 1, 0)))
				}
				check(world.Barrier())
				eager := 0
				for _, r := range requests {
					if _, done, _ := r.Test(); done {
						eager += size
					}
				}
				require(eager > credit/4 && eager <= credit, "%d bytes left with no receive posted, on a credit of %d", eager, credit)
				check(world.Barrier())
				check(mpi.WaitAll(requests...))
				check(world.Barrier())
			}
		})
	}
}

// sendAhead starts sends to rank 0, which posts no receive for them yet, and returns how many bytes have left.
func sendAhead(world *mpi.Comm, count, size int) (requests []mpi.Request, left int) {
	for i := range count {
		requests = append(requests, must(mpi.Isend(world, content(i, size), 0, 0)))
	}
	check(mpi.Send(world, []byte{}, 0, 1))
	must(mpi.Recv(world, []byte{}, 0, 1))
	for _, r := range requests {
		if _, done, _ := r.Test(); done {
			left += size
		}
	}
	return requests, left
}

func receiveAll(world *mpi.Comm, source, count, size int) {
	buf := make([]byte, size)
	for i := range count {
		must(mpi.Recv(world, buf, source, 0))
		require(bytes.Equal(buf, content(i, size)), "message %d of rank %d is wrong", i, source)
	}
}

func TestAllSendersTogetherLeaveABoundedAmount(t *testing.T) {
	const ranks, total, size, count = 6, 1 << 20, 1 << 10, 1000
	overSM.with("total", "pml_ob1_eager_total=1m", "pml_base_unexpected_limit=1").run(t, ranks, func(world *mpi.Comm) {
		var requests []mpi.Request
		left := []int{0}
		if world.Rank() > 0 {
			requests, left[0] = sendAhead(world, count, size)
		}
		for source := 1; source < ranks && world.Rank() == 0; source++ {
			must(mpi.Recv(world, []byte{}, source, 1))
			check(mpi.Send(world, []byte{}, source, 1))
		}
		check(mpi.Allreduce(world, left, left, mpi.Sum))
		require(left[0] > total/3 && left[0] <= total, "%d bytes left with no receive posted, under a bound of %d", left[0], total)
		for source := 1; source < ranks && world.Rank() == 0; source++ {
			receiveAll(world, source, count, size)
		}
		check(mpi.WaitAll(requests...))
	})
}

func TestCreditFollowsTheBusySender(t *testing.T) {
	const ranks, size, count = 4, 1 << 10, 400 // a share is 128 KiB, and the spare credit makes one window of 512
	overSM.with("total", "pml_ob1_eager_total=1m", "pml_base_unexpected_limit=1").run(t, ranks, func(world *mpi.Comm) {
		for busy := 1; busy < ranks; busy++ {
			for left := []int{0}; left[0] < count*size*3/4; check(mpi.Bcast(world, left, busy)) { // a recall takes time
				if world.Rank() == 0 {
					must(mpi.Recv(world, []byte{}, busy, 1))
					check(mpi.Send(world, []byte{}, busy, 1))
					must(mpi.Recv(world, []byte{}, busy, 1))
					receiveAll(world, busy, count, size)
				} else if world.Rank() == busy {
					var requests []mpi.Request
					requests, left[0] = sendAhead(world, count, size)
					check(mpi.Send(world, []byte{}, 0, 1))
					check(mpi.WaitAll(requests...))
				}
			}
		}
	})
}

func TestProgramsThatRelyOnBufferingRunOnASmallTotal(t *testing.T) {
	const ranks, size, count = 5, 20 << 10, 20
	overSM.with("total", "pml_ob1_eager_total=64k").run(t, ranks, func(world *mpi.Comm) {
		for i := range count * ranks {
			check(mpi.Send(world, content(i/ranks, size), i%ranks, 0))
		}
		for source := range ranks {
			receiveAll(world, source, count, size)
		}
	})
}

func needsSingleCopy(t *testing.T) {
	if err := shm.ReadProcess(os.Getpid(), make([]byte, 1), shm.Address(counting)); err != nil {
		t.Skipf("this system refuses single copy: %v", err)
	}
}

func TestReceiverFinishesWhileTheSenderCannotRun(t *testing.T) {
	needsSingleCopy(t)
	for _, oversubscribed := range []string{"0", "1"} {
		var s spy
		var stopped, received sync.WaitGroup
		stopped.Add(1)
		received.Add(1)
		s.on(overSM.with("yield", "mpi_yield_when_idle="+oversubscribed)).run(t, 2, func(world *mpi.Comm) {
			check(world.Barrier()) // nothing leaves before the two are connected
			if world.Rank() == 0 {
				r := must(mpi.Isend(world, content(0, 1<<20), 1, 0))
				s.engine(world).Lock()
				stopped.Done()
				received.Wait()
				s.engine(world).Unlock()
				must(r.Wait())
				return
			}
			defer received.Done()
			stopped.Wait()
			buf := make([]byte, 1<<20)
			must(mpi.Recv(world, buf, 0, 0))
			require(bytes.Equal(buf, content(0, len(buf))), "the message is wrong")
		})
	}
}

func TestRefusedSingleCopyFallsBackAndIsNotTriedAgain(t *testing.T) {
	s := spy{refuseGet: true}
	s.on(overSM.with("oversubscribed", "mpi_yield_when_idle=1")).run(t, 2, func(world *mpi.Comm) {
		buf := make([]byte, 1<<20)
		for i := range 3 {
			if world.Rank() == 0 {
				must(must(mpi.Isend(world, content(i, len(buf)), 1, 0)).Wait())
				continue
			}
			must(mpi.Recv(world, buf, 0, 0))
			require(bytes.Equal(buf, content(i, len(buf))), "message %d is wrong", i)
		}
	})
	if n := s.gets.Load(); n != 1 {
		t.Errorf("%d gets were tried", n)
	}
}

func TestLongSendProgressesWhileItsOwnerIsAway(t *testing.T) {
	for _, s := range []setup{overSM.with("copy", "btl_sm_single_copy_mechanism=none"), overTCP} {
		received := make(chan struct{})
		s.run(t, 2, func(world *mpi.Comm) {
			if world.Rank() == 0 {
				r := must(mpi.Isend(world, content(0, 3<<20), 1, 0))
				<-received
				must(r.Wait())
				return
			}
			defer close(received)
			buf := make([]byte, 3<<20)
			must(mpi.Recv(world, buf, 0, 0))
			require(bytes.Equal(buf, content(0, len(buf))), "the message is wrong")
		})
	}
}

func TestLostPeerFailsEveryOperationThatNeedsIt(t *testing.T) {
	var s spy
	s.on(overSM).run(t, 2, func(world *mpi.Comm) {
		if world.Rank() == 1 {
			return
		}
		own := must(mpi.Irecv(world, make([]byte, 8), 0, 0))
		doomed := []mpi.Request{
			must(mpi.Irecv(world, make([]byte, 8), 1, 0)),
			must(mpi.Irecv(world, make([]byte, 8), mpi.AnySource, 1)),
			must(mpi.Issend(world, content(0, 8), 1, 0)),
			must(mpi.Isend(world, content(0, 1<<20), 1, 0)),
		}
		s.limit(0)
		doomed = append(doomed, must(mpi.Isend(world, content(0, 8), 1, 0)))
		time.AfterFunc(time.Millisecond, func() { s.cutOff(0) })
		_, err := world.Probe(1, 5)
		failures := []error{err, mpi.Send(world, content(0, 8), 1, 0)}
		for _, r := range doomed {
			_, err := r.Wait()
			failures = append(failures, err)
		}
		for i, err := range failures {
			require(errors.Is(err, mpi.ErrProcAborted), "operation %d gave %v", i, err)
		}
		check(mpi.Send(world, content(0, 8), 0, 0))
		must(own.Wait())
	})
}

// The one-way message at the end never takes it.
func TestOnlyALongExchangeTakesTheSingleCopy(t *testing.T) {
	for _, c := range []struct {
		maker string
		size  int
		gets  int32
	}{{"intel", 512 << 10, 2}, {"intel", 512<<10 - 1, 0}, {"amd", 512 << 10, 0}} {
		s := &spy{}
		s.on(overSM.with(c.maker, "btl_sm_tune_for="+c.maker, "pml_ob1_get_delay_us=1m")).run(t, 2, func(world *mpi.Comm) {
			peer, out, in := 1-world.Rank(), bytes.Repeat([]byte{byte(1 + world.Rank())}, c.size), make([]byte, c.size)
			check(world.Barrier()) // it connects them
			// A send that nothing receives yet keeps each rank busy, whichever of the two gets first.
			pending := must(mpi.Isend(world, out, peer, 1))
			must(mpi.Sendrecv(world, out, peer, 0, in, peer, 0))
			require(bytes.Count(in, []byte{byte(1 + peer)}) == c.size, "the exchange brought other bytes")
			check(world.Barrier())
			check(pending.Cancel())
			require(must(pending.Wait()).Cancelled, "the send was not cancelled")
			check(world.Barrier())
			if world.Rank() == 0 {
				check(mpi.Send(world, out, 1, 2))
			} else {
				must(mpi.Recv(world, in, 0, 2))
			}
		})
		if n := s.gets.Load(); n != c.gets {
			t.Errorf("%d bytes for %s took %d gets, not %d", c.size, c.maker, n, c.gets)
		}
	}
}
