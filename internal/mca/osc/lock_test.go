package osc_test

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/components"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/mca/osc"
	"github.com/covey-mpi/covey/internal/rma"
	"github.com/covey-mpi/covey/internal/test/localjob"
)

// onComponents runs a job under each component. Its ranks share the function that prepare returns,
// and end without freeing their window.
func onComponents(t *testing.T, size int, prepare func() func(w *rma.Window) error) {
	for _, component := range []string{"sm", "pt2pt"} {
		t.Run(component, func(t *testing.T) {
			run := prepare()
			err := localjob.Run(size, components.All(), []string{"osc=" + component}, func(in *core.Instance) error {
				w, err := rma.NewWindow(in.World(), rma.Config{Flavor: rma.Allocated, Size: 4, Unit: 1})
				if err != nil {
					return err
				}
				return run(w)
			})
			if err != nil {
				t.Fatal(err)
			}
		})
	}
}

// queued is long enough for a waiter to have got in line, on a quiet machine. On a busy one the
// tests that sleep for it still pass.
const queued = 50 * time.Millisecond

// Each reader leaves only once the other has come in, or has been kept out for a while.
func TestOverlappingSharedLocksLetExclusiveOnesIn(t *testing.T) {
	onComponents(t, 4, func() func(w *rma.Window) error {
		var entries, written atomic.Int32
		return func(w *rma.Window) (err error) {
			if w.Rank() >= 2 {
				for entries.Load() < 2 {
					time.Sleep(time.Millisecond)
				}
				defer written.Add(1)
				return cmp.Or(w.Lock(w.Rank(), true, false), w.Unlock(w.Rank()))
			}
			for err == nil && written.Load() < 2 {
				err = w.LockAll(false)
				mine := entries.Add(1)
				for start := time.Now(); entries.Load() == mine && time.Since(start) < queued; {
					time.Sleep(time.Millisecond)
				}
				err = cmp.Or(err, w.UnlockAll())
			}
			return err
		}
	})
}

func TestARankThatRelocksAtOnceLetsOthersIn(t *testing.T) {
	onComponents(t, 3, func() func(w *rma.Window) error {
		var served atomic.Int32
		held := make(chan struct{})
		announce := sync.OnceFunc(func() { close(held) })
		return func(w *rma.Window) (err error) {
			if w.Rank() > 0 {
				<-held
				defer served.Add(1)
				return cmp.Or(w.Lock(0, w.Rank() == 1, false), w.Unlock(0))
			}
			for turn := 0; err == nil && served.Load() < 2; turn++ {
				if turn == 1000 {
					return errors.New("the others are still waiting after 1000 turns")
				}
				err = w.Lock(0, true, false)
				announce()
				time.Sleep(10 * time.Millisecond)
				err = cmp.Or(err, w.Unlock(0))
			}
			return err
		}
	})
}

func TestAHolderMayWaitForASharedLockBehindAnExclusiveOne(t *testing.T) {
	onComponents(t, 4, func() func(w *rma.Window) error {
		held, passed := make(chan struct{}), make(chan struct{})
		return func(w *rma.Window) (err error) {
			switch w.Rank() {
			case 0:
				err = w.LockAll(false)
				close(held)
				<-passed
				return cmp.Or(err, w.UnlockAll())
			case 1:
				defer close(passed)
				<-held
				for range 20 {
					time.Sleep(queued / 10)
					err = cmp.Or(err, w.LockAll(false), w.UnlockAll())
				}
				return err
			}
			<-held
			return cmp.Or(w.Lock(w.Rank(), true, false), w.Unlock(w.Rank()))
		}
	})
}

func TestAnOpenEpochOnOneRankKeepsTheWindowOnAll(t *testing.T) {
	onComponents(t, 3, func() func(w *rma.Window) error {
		return func(w *rma.Window) (err error) {
			if w.Rank() == 1 {
				err = w.Lock(0, true, false)
			}
			if gone, refusal := w.Free(); gone || !errors.Is(refusal, errs.RMASync) {
				return errors.Join(fmt.Errorf("the first free was not refused as such; gone is %t", gone), refusal)
			}
			if w.Rank() == 1 {
				err = cmp.Or(err, w.Unlock(0))
			}
			err = cmp.Or(err, w.Fence(true))
			_, freeing := w.Free()
			return cmp.Or(err, freeing)
		}
	})
}

func TestARankThatEndsInAnEpochKeepsNobodyWaiting(t *testing.T) {
	onComponents(t, 4, func() func(w *rma.Window) error {
		var locked sync.WaitGroup
		locked.Add(2)
		return func(w *rma.Window) error {
			switch w.Rank() {
			case 0:
				defer locked.Done()
				return w.Lock(0, false, false)
			case 1:
				defer locked.Done()
				return w.LockAll(false)
			case 2:
				target, err := w.Group().Include([]int{3})
				return cmp.Or(err, w.Start(&target))
			}
			locked.Wait()
			origin, err := w.Group().Include([]int{2})
			err = cmp.Or(err, w.Lock(0, true, false), w.Unlock(0), w.Post(&origin))
			_, waiting := w.Wait(true)
			return cmp.Or(err, waiting)
		}
	})
}

func TestAnExclusiveRequestHoldsBackSharedOnesByTurns(t *testing.T) {
	var waited time.Duration
	for period := range 30 {
		holds, left := osc.HoldsBack(waited)
		if holds != (period%2 == 0) || period > 0 && left != waited {
			t.Fatalf("after %v the answer is %t for %v", waited, holds, left)
		}
		waited += left
	}
}
