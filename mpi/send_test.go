package mpi_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/covey-mpi/covey/mpi"
	"github.com/covey-mpi/covey/mpi/mpitest"
)

// side is one rank of a pair. Its checks panic, which ends the job.
type side struct {
	*mpi.Comm
	peer int
}

// inPairs runs f on two ranks, over each transport.
func inPairs(t *testing.T, f func(s side)) {
	for _, transport := range transports {
		t.Run(transport, func(t *testing.T) {
			mpitest.Run(t, 2, func(world *mpi.Comm) error {
				f(side{world, 1 - world.Rank()})
				return nil
			}, "btl=self,"+transport)
		})
	}
}

func (side) ok(err error) {
	if err != nil {
		panic(err)
	}
}

func (side) equal(got, want any) {
	if got != want {
		panic(fmt.Sprintf("got %+v, want %+v", got, want))
	}
}

func (side) fails(err, class error, text string) {
	if !errors.Is(err, class) || !strings.Contains(err.Error(), text) {
		panic(fmt.Sprintf("error %v, want %v with %q", err, class, text))
	}
}

func (s side) status(status mpi.Status, err error) mpi.Status {
	s.ok(err)
	return status
}

func (s side) started(r mpi.Request, err error) mpi.Request {
	s.ok(err)
	return r
}

// ramp returns n numbers that count up from first.
func ramp(first, n int) []int32 {
	numbers := make([]int32, n)
	for i := range numbers {
		numbers[i] = int32(first + i)
	}
	return numbers
}

var messageLengths = []int{0, 1, 9, 3000, 100_000}

func TestEverySendModeDeliversEveryLength(t *testing.T) {
	inPairs(t, func(s side) {
		waited := func(start func(*mpi.Comm, []int32, int, int) (mpi.Request, error)) func(*mpi.Comm, []int32, int, int) error {
			return func(c *mpi.Comm, data []int32, dest, tag int) error {
				return mpi.WaitAll(s.started(start(c, data, dest, tag)))
			}
		}
		for tag, send := range []func(*mpi.Comm, []int32, int, int) error{
			mpi.Send[int32], mpi.Ssend[int32], mpi.Bsend[int32], waited(mpi.Isend[int32]), waited(mpi.Issend[int32]),
		} {
			for _, n := range messageLengths {
				if data := ramp(tag, n); s.Rank() == 0 {
					s.ok(send(s.Comm, data, 1, tag))
					clear(data)
				} else {
					buf := make([]int32, n+1)
					s.equal(s.status(mpi.Recv(s.Comm, buf, mpi.AnySource, mpi.AnyTag)), mpi.Status{Tag: tag, Count: n})
					s.equal(slices.Equal(buf, append(data, 0)), true)
				}
			}
		}
	})
}

func TestSsendWaitsForTheReceiveAndBsendDoesNot(t *testing.T) {
	var receiving atomic.Bool
	inPairs(t, func(s side) {
		if s.Rank() == 0 {
			receiving.Store(false)
			s.ok(mpi.Bsend(s.Comm, ramp(0, 1<<18), 1, 0))
			s.ok(s.Barrier())
			s.ok(mpi.Ssend(s.Comm, ramp(0, 1), 1, 0))
			s.equal(receiving.Load(), true)
			return
		}
		s.ok(s.Barrier())
		s.status(mpi.Recv(s.Comm, make([]int32, 1<<18), 0, 0))
		s.status(s.Probe(0, 0))
		time.Sleep(5 * time.Millisecond)
		receiving.Store(true)
		s.status(mpi.Recv(s.Comm, make([]int32, 1), 0, 0))
	})
}

func TestSendrecvSwapsIntoAnotherSliceOrTheSame(t *testing.T) {
	inPairs(t, func(s side) {
		for _, n := range messageLengths {
			out, in := ramp(s.Rank(), n), make([]int32, n)
			for _, into := range [][]int32{in, out} {
				s.equal(s.status(mpi.Sendrecv(s.Comm, out, s.peer, 1, into, s.peer, 1)), mpi.Status{Source: s.peer, Tag: 1, Count: n})
				s.equal(slices.Equal(into, ramp(s.peer, n)), true)
			}
		}
		buf := ramp(0, 4)
		_, err := mpi.Sendrecv(s.Comm, buf[:3], s.peer, 0, buf[1:], s.peer, 0)
		s.fails(err, mpi.ErrBuffer, "overlap")
	})
}

func TestLongMessageFillsTheBufferAndLeavesTheNextIntact(t *testing.T) {
	inPairs(t, func(s side) {
		for _, n := range messageLengths[1:] {
			if s.Rank() == 0 {
				s.ok(mpi.Send(s.Comm, ramp(1, n), 1, 0))
				continue
			}
			buf := make([]int32, n)
			status, err := mpi.Recv(s.Comm, buf[:n/2], 0, 0)
			s.fails(err, mpi.ErrTruncate, fmt.Sprintf("has %d element", n))
			s.equal(status.Count, n/2)
			s.equal(slices.Equal(buf, append(ramp(1, n/2), make([]int32, n-n/2)...)), true)
		}
	})
}

func TestProcNullCompletesAtOnce(t *testing.T) {
	inPairs(t, func(s side) {
		buf, nobody := ramp(5, 1), mpi.Status{Source: mpi.ProcNull, Tag: mpi.AnyTag}
		s.ok(mpi.Ssend(s.Comm, buf, mpi.ProcNull, 0))
		s.equal(s.status(mpi.Recv(s.Comm, buf, mpi.ProcNull, 0)), nobody)
		s.equal(s.status(s.Probe(mpi.ProcNull, 0)), nobody)
		got, status, err := mpi.RecvNew[int32](s.Comm, mpi.ProcNull, 0)
		s.equal(s.status(status, err), nobody)
		s.equal(len(got), 0)
		s.equal(buf[0], int32(5))
	})
}

func TestBadArgumentNamesTheCallAndTheValue(t *testing.T) {
	inPairs(t, func(s side) {
		buf := ramp(0, 1)
		s.fails(mpi.Send(s.Comm, buf, 2, 0), mpi.ErrRank, fmt.Sprintf("mpi.Send on rank %d: dest 2 ", s.Rank()))
		s.fails(mpi.Send(s.Comm, buf, mpi.AnySource, 0), mpi.ErrRank, "dest -1")
		s.fails(mpi.Bsend(s.Comm, buf, 0, mpi.AnyTag), mpi.ErrTag, "tag -2")
		_, err := mpi.Irecv(s.Comm, buf, -9, 0)
		s.fails(err, mpi.ErrRank, "source -9")
		_, err = s.Probe(0, -1)
		s.fails(err, mpi.ErrTag, "mpi.Probe")
		_, err = mpi.SendInit(s.Comm, buf, 7, 0)
		s.fails(err, mpi.ErrRank, "mpi.SendInit")

		freed, err := s.Dup()
		s.ok(errors.Join(err, freed.Free()))
		s.fails(mpi.Send(freed, buf, 0, 0), mpi.ErrComm, "freed")
	})
}

func TestOnlyElementsWithoutPointersTravel(t *testing.T) {
	type particle struct {
		Position [3]float32
		alive    bool
		Charge   complex128
	}
	inPairs(t, func(s side) {
		out, in := []particle{{[3]float32{1, 2, 3}, true, 4i}}, make([]particle, 1)
		s.status(mpi.Sendrecv(s.Comm, out, s.peer, mpi.MaxTag, in, s.peer, mpi.MaxTag))
		s.equal(in[0], out[0])

		for range 2 { // the answer for a type is remembered
			s.fails(mpi.Send(s.Comm, []string{"a"}, 0, 0), mpi.ErrType, "string")
			_, err := mpi.Irecv(s.Comm, []struct{ Deep [2]*int }{}, 0, 0)
			s.fails(err, mpi.ErrType, "*int")
		}

		s.ok(mpi.Send(s.Comm, make([]byte, 6), s.peer, 0))
		_, _, err := mpi.RecvNew[int32](s.Comm, s.peer, 0)
		s.fails(err, mpi.ErrType, "6 bytes")
	})
}

func TestGoroutinesThatShareATagEachClaimWholeMessages(t *testing.T) {
	const threads, each = 4, 50
	inPairs(t, func(s side) {
		var seen [threads * each]atomic.Int32
		var running sync.WaitGroup
		for thread := range threads {
			running.Go(func() {
				for i := thread * each; i < (thread+1)*each; i++ {
					s.ok(mpi.Send(s.Comm, ramp(i, 1+i*i), s.peer, 0))
				}
			})
			running.Go(func() {
				for range each {
					got, _, err := mpi.RecvNew[int32](s.Comm, s.peer, 0)
					s.ok(err)
					i := int(got[0])
					s.equal(slices.Equal(got, ramp(i, 1+i*i)), true)
					s.equal(seen[i].Add(1), int32(1))
				}
			})
		}
		running.Wait()
	})
}

func TestClaimedMessageIsHiddenAndReceivedOnce(t *testing.T) {
	inPairs(t, func(s side) {
		s.ok(mpi.Send(s.Comm, ramp(3, 2), s.peer, 4))
		m, err := s.Mprobe(mpi.AnySource, mpi.AnyTag)
		s.equal(s.status(m.Status, err), mpi.Status{Source: s.peer, Tag: 4, Count: 8})
		_, found, err := s.Iprobe(s.peer, 4)
		s.ok(err)
		s.equal(found, false)
		got, status, err := mpi.Mrecv[int32](m)
		s.equal(s.status(status, err).Count, 2)
		s.equal(got[1], int32(4))
		_, _, err = mpi.Mrecv[int32](m)
		s.fails(err, mpi.ErrRequest, "already been received")
	})
}

func TestSendsAndReceivesAllocateNothing(t *testing.T) {
	mpitest.Run(t, 1, func(c *mpi.Comm) error {
		out, in := []float64{1}, []float64{0}
		var failure error
		allocations := testing.AllocsPerRun(100, func() {
			receive, errIrecv := mpi.Irecv(c, in, 0, 0)
			errSend := mpi.Send(c, out, 0, 0)
			send, errIsend := mpi.Isend(c, out, 0, 1)
			_, errRecv := mpi.Recv(c, in, 0, 1)
			failure = errors.Join(failure, errIrecv, errSend, errIsend, errRecv, mpi.WaitAll(receive, send))
		})
		if allocations != 0 {
			t.Errorf("two messages made %v allocations", allocations)
		}
		return failure
	})
}
