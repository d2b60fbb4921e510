package pml_test

import (
	"bytes"
	"errors"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/components/goapi"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/test/testenv"
	"github.com/covey-mpi/covey/mpi"
)

func eachNetwork(t *testing.T, ranks int, f func(world *mpi.Comm)) {
	for _, s := range networks {
		t.Run(s.name, func(t *testing.T) { s.run(t, ranks, f) })
	}
}

// The libraries' queues hold 1024 or 2048.
func TestMoreOperationsThanTheLibraryHasRoomFor(t *testing.T) {
	const count = 5000
	eachNetwork(t, 2, func(world *mpi.Comm) {
		for _, early := range []int{0, 1} { // the sender, then the receiver
			requests, in := make([]mpi.Request, count), make([]byte, 4*count)
			for i := range requests {
				switch {
				case world.Rank() != early:
				case early == 0:
					requests[i] = must(mpi.Issend(world, content(i, 4), 1, i/(count-1)))
				default:
					requests[i] = must(mpi.Irecv(world, in[4*i:][:4], 0, i/(count-1)))
				}
			}
			check(world.Barrier())
			if world.Rank() == early {
				must(requests[count-1].Wait())
				check(world.Barrier())
				check(mpi.WaitAll(requests[:count-1]...))
			}
			for i := 0; i < count && world.Rank() != early; i++ {
				number := (i + count - 1) % count // the last comes first
				if early == 0 {
					must(mpi.Recv(world, in[4*number:][:4], 0, number/(count-1)))
				} else {
					check(mpi.Send(world, content(number, 4), 1, number/(count-1)))
				}
				if i == 0 {
					check(world.Barrier())
				}
			}
			require(world.Rank() == 0 || bytes.Equal(in, content(0, 4*count)), "the messages are out of order")
		}
	})
}

func TestReceiveDoesNotOvertakeOneOfUnknownLength(t *testing.T) {
	eachNetwork(t, 2, func(world *mpi.Comm) {
		if world.Rank() == 0 {
			check(world.Barrier())
			check(mpi.Send(world, content(1, longest), 1, 5))
			check(mpi.Send(world, content(2, 8), 1, 5))
			return
		}
		var first []byte
		open := must(goapi.ToCore(world).IrecvNew(mpi.AnySource, 5, func(size int64) datatype.Buffer {
			first = make([]byte, size)
			return datatype.Bytes(first)
		}))
		second := make([]byte, 8)
		r := must(mpi.Irecv(world, second, 0, mpi.AnyTag))
		check(world.Barrier())
		must(r.Wait())
		must(open.Wait())
		require(bytes.Equal(first, content(1, longest)) && bytes.Equal(second, content(2, 8)), "the receives swapped messages")
	})
}

func TestEveryLengthIsTruncatedByAnEmptyBuffer(t *testing.T) {
	eachNetwork(t, 2, func(world *mpi.Comm) {
		for size, peer := 1, 1-world.Rank(); size < 2<<20; size *= 16 {
			r := must(mpi.Issend(world, content(0, size), peer, mpi.MaxTag))
			status, err := mpi.Recv(world, []byte{}, mpi.AnySource, mpi.AnyTag)
			require(errors.Is(err, mpi.ErrTruncate) && status == mpi.Status{Source: peer, Tag: mpi.MaxTag}, "%d bytes gave %+v, %v", size, status, err)
			must(r.Wait())
		}
	})
}

func TestSynchronousSendEndsOnlyOnceItIsReceived(t *testing.T) {
	eachNetwork(t, 1, func(world *mpi.Comm) {
		for _, size := range []int{0, 8, 4000, longest} {
			r := must(mpi.Issend(world, content(0, size), 0, 0))
			must(world.Probe(0, 0))
			for range 100 {
				_, done, err := r.Test()
				require(!done && err == nil, "a send of %d bytes ended with no receive: %v", size, err)
			}
			must(mpi.Recv(world, make([]byte, size), 0, 0))
			must(r.Wait())
		}
	})
}

// Flow control's samples are among these, and end before the library has finished with them.
func TestBufferMayChangeOnceItsSendHasEnded(t *testing.T) {
	eachNetwork(t, 2, func(world *mpi.Comm) {
		for _, size := range []int{4000, longest, 2 << 20} {
			buf := make([]byte, size)
			for i := range 70 {
				if world.Rank() == 0 {
					copy(buf, content(i, size))
					check(mpi.Send(world, buf, 1, 0))
					clear(buf)
					continue
				}
				must(mpi.Recv(world, buf, 0, 0))
				require(bytes.Equal(buf, content(i, size)), "message %d of %d bytes is wrong", i, size)
			}
		}
	})
}

func TestShortMessagesOverCMAllocateNothing(t *testing.T) {
	if testenv.Race {
		t.Skip("the race detector allocates")
	}
	for _, s := range networks {
		if s.network != nil {
			continue // the network in memory allocates
		}
		s.run(t, 1, func(world *mpi.Comm) {
			out, in := content(0, 1000), make([]byte, 1000)
			exchange := func() { exchangeEveryWay(world, out, in, 0) }
			exchange()
			n := testing.AllocsPerRun(100, exchange)
			require(n == 0, "%s: an exchange allocates %v times", s.name, n)
		})
	}
}

func TestRankThatWaitsOverCMSleeps(t *testing.T) {
	if testing.Short() {
		t.Skip("short runs are for the race detector and emulators, under which the polls between two naps take most of the time")
	}
	const delay = 400 * time.Millisecond
	used := func() time.Duration {
		var now unix.Timespec
		check(unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &now))
		return time.Duration(now.Nano())
	}
	eachNetwork(t, 2, func(world *mpi.Comm) {
		check(world.Barrier())
		if world.Rank() == 0 {
			before := used()
			time.Sleep(delay)
			require(used()-before < delay/2, "the waiting rank used %v of %v", used()-before, delay)
		}
		check(world.Barrier())
	})
}

// The receipt of the second may come before the answer that cancels the first is read.
func TestCancelledSendLeavesItsReceiptToTheNext(t *testing.T) {
	eachNetwork(t, 2, func(world *mpi.Comm) {
		for round := range 50 {
			size, in := 4<<(round%2*14), make([]byte, longest)
			if world.Rank() == 1 {
				must(mpi.Recv(world, in, 0, 1)) // it is held back until the cancel is answered
				status := must(mpi.Recv(world, in, 0, 0))
				require(status.Count == size && bytes.Equal(in[:size], content(2, size)), "the wrong message was dropped")
				continue
			}
			first, second := must(mpi.Issend(world, content(1, size), 1, 0)), must(mpi.Issend(world, content(2, size), 1, 0))
			check(first.Cancel())
			check(mpi.Send(world, []byte{}, 1, 1))
			require(must(first.Wait()).Cancelled && !must(second.Wait()).Cancelled, "the wrong send was cancelled")
		}
	})
}

// The lengths are around the longest message of each network that has a short one.
func TestSplitMessagesMayBeReceivedInAnyOrder(t *testing.T) {
	var sizes []int
	for _, limit := range []int{30_000, 65_535, 70_001, 100_001} {
		sizes = append(sizes, limit, limit+1, 2*limit, 2*limit+1)
	}
	eachNetwork(t, 2, func(world *mpi.Comm) {
		var sends []mpi.Request
		var messages []*mpi.Message
		for i, size := range sizes {
			sends = append(sends, must(mpi.Isend(world, content(i, size), 1-world.Rank(), 0)))
			messages = append(messages, must(world.Mprobe(mpi.AnySource, 0)))
		}
		for i, size := range slices.Backward(sizes) {
			want, in := mpi.Status{Source: 1 - world.Rank(), Count: size}, make([]byte, size+1)
			require(messages[i].Status == want, "a probe of %d bytes gave %+v", size, messages[i].Status)
			status := must(must(mpi.Imrecv(messages[i], in)).Wait())
			require(status == want && bytes.Equal(in[:size], content(i, size)) && in[size] == 0, "%d bytes came wrong, as %+v", size, status)
		}
		check(mpi.WaitAll(sends...))
	})
}

// The ranks are in another order than in the job, by whose ranks a library may match.
func TestThousandsOfCommunicators(t *testing.T) {
	eachNetwork(t, 2, func(world *mpi.Comm) {
		comm := must(world.Split(0, -world.Rank()))
		for range 2100 {
			comm = must(comm.Dup())
		}
		peer := 1 - comm.Rank()
		for _, source := range []int{peer, mpi.AnySource} {
			status := must(mpi.Sendrecv(comm, content(0, 8), peer, 3, make([]byte, 8), source, 3))
			require(status.Source == peer, "a message from %d has the status %+v", peer, status)
		}
	})
}
