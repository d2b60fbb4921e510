package check_test

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/covey-mpi/covey/mpi"
	"github.com/covey-mpi/covey/mpi/mpitest"
)

const on = "mpi_check=1"

// Each rank starts its collectives only once the one before has started all of its own.
func TestNonblockingCollectivesDoNotWait(t *testing.T) {
	mpitest.Run(t, 4, func(w *mpi.Comm) error {
		rank := w.Rank()
		if rank > 0 {
			if _, err := mpi.Recv[byte](w, nil, rank-1, 0); err != nil {
				return err
			}
		}
		sum, word := []int{rank}, []int{rank}
		first, err1 := mpi.Iallreduce(w, sum, sum, mpi.Sum)
		twin, second, err2 := w.Idup()
		p, err3 := mpi.BcastInit(w, word, 2)
		third, err4 := p.Start()
		err := cmp.Or(err1, err2, err3, err4)
		if rank < 3 {
			err = cmp.Or(err, mpi.Send[byte](w, nil, rank+1, 0))
		}
		if err = cmp.Or(err, mpi.WaitAll(third, second, first), twin.Free()); sum[0] != 6 || word[0] != 2 {
			return fmt.Errorf("got %v and %v", sum, word)
		}
		return err
	}, on)
}

// The rank that compares may be away from MPI while the others wait for it.
func TestCollectivesCompleteWhileTheirCoordinatorComputes(t *testing.T) {
	done := make(chan struct{})
	mpitest.Run(t, 2, func(w *mpi.Comm) error {
		r, err := w.Ibarrier()
		if w.Rank() == 0 {
			<-done
		} else {
			defer close(done)
		}
		return cmp.Or(err, mpi.WaitAll(r))
	}, on)
}

func TestMessagesKeepTheirOrderAndSizes(t *testing.T) {
	const goroutines, messages = 3, 40
	converse := func(w *mpi.Comm, tag int) (err error) {
		random, sends := rand.New(rand.NewPCG(5, uint64(tag))), []mpi.Request{}
		for i := 0; i < messages && err == nil; i++ {
			want, how := slices.Repeat([]int32{int32(i)}, random.IntN(1<<random.IntN(16))), random.IntN(3)
			var r mpi.Request
			if r, err = mpi.Isend(w, want, 1-w.Rank(), tag); err == nil {
				sends, err = append(sends, r), receive(w, tag, how, want)
			}
		}
		return cmp.Or(err, mpi.WaitAll(sends...))
	}
	for _, transport := range []string{"sm", "tcp"} {
		mpitest.Run(t, 2, func(w *mpi.Comm) error {
			var all sync.WaitGroup
			failures := make([]error, goroutines)
			for tag := range goroutines {
				all.Go(func() { failures[tag] = converse(w, tag) })
			}
			all.Wait()
			return errors.Join(failures...)
		}, on, "btl=self,"+transport)
	}
}

func receive(w *mpi.Comm, tag, how int, want []int32) error {
	got := make([]int32, len(want)+5)
	var status mpi.Status
	var err error
	switch how {
	case 0:
		got, status, err = mpi.RecvNew[int32](w, mpi.AnySource, tag)
	case 1:
		if status, err = w.Probe(mpi.AnySource, tag); status.Count != 4*len(want) {
			return fmt.Errorf("a probe for %d elements gives %+v, %w", len(want), status, err)
		}
		status, err = mpi.Recv(w, got, status.Source, tag)
	default:
		r, _ := mpi.Irecv(w, got, mpi.AnySource, tag)
		<-r.Done()
		status, err = r.Wait()
	}
	if err == nil && !slices.Equal(got[:status.Count], want) {
		return fmt.Errorf("message %+v differs from the %d elements sent", status, len(want))
	}
	return err
}

func TestIntercommunicatorsMayDifferBetweenTheirGroups(t *testing.T) {
	mpitest.Run(t, 5, func(w *mpi.Comm) error {
		side := w.Rank() % 2
		local, _ := w.Split(side, 0)
		inter, err := local.Intercomm(0, w, 1-side, 0)
		if err != nil {
			return err
		}
		root := [2]int{1, [2]int{mpi.ProcNull, mpi.Root}[inter.Rank()%2]}[side]
		_, errVaried := mpi.Gatherv(inter, make([]int, inter.Rank()), root)
		return cmp.Or(errVaried,
			mpi.Allgather(inter, make([]int, 1+side), make([]int, (2-side)*inter.RemoteSize())),
			mpi.Reduce(inter, make([]int, 3), make([]int, 3), mpi.Max, root),
			mpi.Bcast(inter, make([]int, 2), root), inter.Free(), local.Free())
	}, on)
}

// Forty ranks make a tree of two levels, in which rank 38 is a leaf below rank 37.
func TestAMistakeIsFoundDeepInTheTree(t *testing.T) {
	err := mpitest.Job(40, func(w *mpi.Comm) error {
		first, err1 := w.Ibarrier()
		second, err2 := mpi.Ibcast(w, []int{0}, 5)
		_, err3 := mpi.Gatherv(w, make([]int, w.Rank()), 1)
		if err := cmp.Or(err1, err2, err3, mpi.WaitAll(first, second)); err != nil {
			return err
		}
		return mpi.Bcast(w, []int{0}, map[int]int{38: 7}[w.Rank()])
	}, on)
	if err == nil || !regexp.MustCompile(`rank 38: .*gives root 7`).MatchString(err.Error()) {
		t.Errorf("got %v", err)
	}
}

func TestFindingsFailAJobWithNoLauncher(t *testing.T) {
	for want, f := range map[string]func(*mpi.Comm) error{
		"different roots": func(w *mpi.Comm) error { return mpi.Bcast(w, []int{0}, w.Rank()) },
		"different sizes": func(w *mpi.Comm) error {
			r, err := mpi.Ibcast(w, make([]int, 1+w.Rank()), 0)
			return cmp.Or(err, mpi.WaitAll(r))
		},
		"never received": func(w *mpi.Comm) error { return mpi.Bsend(w, make([]int, 1<<16), 1-w.Rank(), 0) },
	} {
		if err := mpitest.Job(2, f, on); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestErrorsAreThoseOfAJobThatIsNotChecked(t *testing.T) {
	mpitest.Run(t, 1, func(w *mpi.Comm) error {
		short := []int{0}
		_, truncated := mpi.Sendrecv(w, []int{7, 8}, 0, 0, short, 0, 0)
		freed, _ := w.Dup()
		if err := freed.Free(); err != nil {
			return err
		}
		for want, err := range map[error]error{
			mpi.ErrTruncate: truncated, mpi.ErrRank: mpi.Send(w, short, 1, 0), mpi.ErrComm: mpi.Send(freed, short, 0, 0),
			mpi.ErrRoot: mpi.Bcast(w, short, 1), mpi.ErrType: mpi.Send(w, []*int{nil}, 0, 0),
		} {
			if !errors.Is(err, want) || short[0] != 7 {
				t.Errorf("got %v and %v, want %v", err, short, want)
			}
		}
		return nil
	}, on)
}

func TestMessagesOnLongFreedCommunicatorsStayApart(t *testing.T) {
	mpitest.Run(t, 2, func(w *mpi.Comm) error {
		for i := range 100 {
			twin, err := w.Dup()
			if err != nil {
				return err
			}
			word := []int{i}
			_, err = mpi.Sendrecv(twin, word, 1-w.Rank(), 0, word, mpi.AnySource, mpi.AnyTag)
			if err = cmp.Or(err, twin.Free()); err != nil || word[0] != i {
				return fmt.Errorf("round %d gives %v, %w", i, word, err)
			}
		}
		return nil
	}, on)
}

// Only the block that a rank gives itself is in place here.
func TestAPendingCollectiveSendsTheBlocksThatItWasGiven(t *testing.T) {
	mpitest.Run(t, 2, func(w *mpi.Comm) error {
		rank, other := w.Rank(), 1-w.Rank()
		out, in := [][]int{{10 + rank}, {20 + rank}}, [][]int{{0}, {0}}
		in[rank] = out[rank]
		r, err := mpi.Ialltoallv(w, out, in)
		if err = cmp.Or(err, mpi.WaitAll(r)); in[other][0] != 10*(rank+1)+other {
			return fmt.Errorf("got %v", in)
		}
		return err
	}, on)
}

func TestAFlushDeliversItsGetWhileAnotherGoroutineFlushes(t *testing.T) {
	mpitest.Run(t, 2, func(w *mpi.Comm) error {
		window, err := mpi.NewWindow(w, []int{7})
		if err != nil {
			return err
		}
		failures := []error{window.LockAll(), nil, nil, nil, nil}
		var all sync.WaitGroup
		for g := 1; g < len(failures) && w.Rank() == 0; g++ {
			all.Go(func() {
				for i := 0; i < 100 && failures[g] == nil; i++ {
					got := []int{0}
					err := window.Get(got, 1, 0)
					runtime.Gosched()
					failures[g] = cmp.Or(err, window.Flush(1))
					if got[0] != 7 {
						failures[g] = fmt.Errorf("got %d", got[0])
					}
				}
			})
		}
		all.Wait()
		return cmp.Or(errors.Join(failures...), window.UnlockAll(), window.Free())
	}, on, "btl=self,tcp")
}
