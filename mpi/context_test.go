package mpi_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/covey-mpi/covey/mpi"
)

// soon returns a context that ends while a call waits, or on a slow machine before it.
func soon(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

func second[T any](_ T, err error) error        { return err }
func third[T, U any](_ T, _ U, err error) error { return err }

func TestAContextEndsEveryWaitForAMessage(t *testing.T) {
	inPairs(t, func(s side) {
		data := make([]int, 100_000)
		column := got(mpi.Strided(data, 2, 1, 2))
		started := func(c *mpi.Comm) mpi.Request {
			r := got(mpi.Irecv(c, data, s.peer, 1))
			t.Cleanup(func() { _ = r.Cancel() })
			return r
		}
		for name, call := range map[string]func(c *mpi.Comm) error{
			"Recv":        func(c *mpi.Comm) error { return second(mpi.Recv(c, data, s.peer, 0)) },
			"Buffer.Recv": func(c *mpi.Comm) error { return second(column.Recv(c, s.peer, 0)) },
			"RecvNew":     func(c *mpi.Comm) error { return third(mpi.RecvNew[int](c, s.peer, 0)) },
			"RecvValue":   func(c *mpi.Comm) error { return third(mpi.RecvValue[int](t.Context(), c, s.peer, 0)) },
			"Probe":       func(c *mpi.Comm) error { return second(c.Probe(s.peer, 0)) },
			"Mprobe":      func(c *mpi.Comm) error { return second(c.Mprobe(s.peer, 0)) },
			"Ssend":       func(c *mpi.Comm) error { return mpi.Ssend(c, data, s.peer, 2) },
			"Sendrecv":    func(c *mpi.Comm) error { return second(mpi.Sendrecv(c, data, s.peer, 2, data, s.peer, 0)) },
			"Wait":        func(c *mpi.Comm) error { return second(started(c).Wait()) },
			"WaitAll":     func(c *mpi.Comm) error { return mpi.WaitAll(mpi.Request{}, started(c)) },
			"WaitAny":     func(c *mpi.Comm) error { return third(mpi.WaitAny(started(c))) },
			"WaitSome":    func(c *mpi.Comm) error { return third(mpi.WaitSome(started(c))) },
			"WaitContext": func(*mpi.Comm) error { return second(started(s.Comm).WaitContext(soon(t))) },
		} {
			s.fails(call(s.WithContext(soon(t))), context.DeadlineExceeded, "mpi."+name+" on rank")
		}
		s.ok(s.Barrier())
		c := s.WithContext(t.Context()) // the withdrawn receives have taken nothing
		s.ok(mpi.Send(c, []int{7}, s.peer, 0))
		s.equal(got(c.Probe(s.peer, 0)).Count > 0, true)
		s.equal(got(mpi.Recv(c, data[:1], s.peer, 0)).Count*data[0], 7)
		data[0] = s.Rank()
		got(mpi.Sendrecv(c, data[:1], s.peer, 0, data[:1], s.peer, 0))
		s.equal(data[0], s.peer)
	})
}

func TestAnAbandonedCollectiveLeavesItsSlicesAndOtherCommunicatorsAlone(t *testing.T) {
	for name, call := range map[string]func(c *mpi.Comm, data []int) error{
		"Barrier":        func(c *mpi.Comm, _ []int) error { return c.Barrier() },
		"Allreduce":      func(c *mpi.Comm, data []int) error { return mpi.Allreduce(c, data, data, mpi.Sum) },
		"Allgatherv":     func(c *mpi.Comm, data []int) error { return second(mpi.Allgatherv(c, data)) },
		"AllgatherValue": func(c *mpi.Comm, data []int) error { return second(mpi.AllgatherValue(c, data)) },
		"SparseAlltoall": func(c *mpi.Comm, data []int) error { return second(mpi.SparseAlltoall(c, map[int][]int{1: data})) },
		"Split":          func(c *mpi.Comm, _ []int) error { return second(c.Split(0, 0)) },
	} {
		together(t, 2, func(s side) {
			c, data := got(s.Dup()), slices.Repeat([]int{1}, 50_000)
			if s.Rank() == 0 {
				s.fails(call(c.WithContext(soon(t)), data), context.DeadlineExceeded, "mpi."+name+" on rank 0")
				clear(data)
				s.fails(c.Barrier(), mpi.ErrComm, "abandoned")
			}
			s.ok(s.Barrier())
			if s.Rank() == 1 { // it comes late, and the call may yet complete
				if err := call(c.WithContext(soon(t)), data); !errors.Is(err, context.DeadlineExceeded) {
					s.ok(err)
				}
			}
			s.ok(s.Barrier())
			s.equal(s.Rank() == 1 || slices.Max(data) == 0, true)
			s.ok(c.Free())
		})
	}
}

func TestWindowsAndFilesTakeContexts(t *testing.T) {
	name := filepath.Join(t.TempDir(), "file")
	together(t, 2, func(s side) {
		c := s.WithContext(t.Context())
		w, f := got(mpi.AllocateWindow[int](c, 1)), got(mpi.OpenFile(c, name, os.O_CREATE|os.O_RDWR))
		window, file, text := w.WithContext(t.Context()), f.WithContext(t.Context()), make([]byte, 3)
		s.ok(errors.Join(window.Fence(), window.Put([]int{7}, s.peer, 0), window.Fence()))
		s.equal(w.Local()[0], 7)
		got(file.WriteOrdered([]byte{'a' + byte(s.Rank())}))
		s.ok(file.Sync())
		n, err := file.ReadAt(text, 0)
		s.same([]any{string(text[:n]), err}, []any{"ab", io.EOF})
		s.ok(errors.Join(file.Close(), window.Free()))

		w = got(mpi.NewWindow(c, []int{0}))
		if s.Rank() == 0 {
			s.fails(w.WithContext(soon(t)).Fence(), context.DeadlineExceeded, "mpi.Window.Fence")
			s.fails(w.Free(), mpi.ErrComm, "abandoned")
		}
		s.ok(s.Barrier())
	})
}

func TestAnEndedContextLeavesNoLockBehind(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	together(t, 2, func(s side) {
		late, kept := got(mpi.AllocateWindow[int](s.Comm, 1)), got(mpi.AllocateWindow[int](s.Comm, 1))
		if s.Rank() == 1 {
			s.ok(late.Lock(0))
		}
		s.ok(s.Barrier())
		if s.Rank() == 0 {
			s.fails(late.WithContext(soon(t)).Lock(0), context.DeadlineExceeded, "mpi.Window.Lock")
			s.ok(kept.Lock(0))
			_ = kept.WithContext(ended).Unlock(0) // it may return before or after it takes effect
		}
		s.ok(s.Barrier())
		if s.Rank() == 1 {
			s.ok(errors.Join(late.Unlock(0), late.Lock(0), late.Unlock(0), kept.Lock(0), kept.Unlock(0)))
		}
		s.ok(s.Barrier())
	})
}

func TestAnAbandonedAgreementCountsAndIsNotRepeated(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	together(t, 2, func(s side) {
		c := got(s.Dup())
		if s.Rank() == 0 {
			s.fails(second(c.WithContext(ended).Agree(false)), context.Canceled, "mpi.Agree")
			s.fails(second(c.Agree(false)), mpi.ErrComm, "abandoned")
			s.ok(c.Free())
		}
		s.ok(s.Barrier())
		if s.Rank() == 1 {
			s.equal(got(c.Agree(true)), false)
			s.ok(c.Free())
		}
		s.ok(s.Barrier())
	})
}
