package osc_test

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/btl/btltest"
	"github.com/covey-mpi/covey/internal/mca/osc"
	"github.com/covey-mpi/covey/internal/rma"
)

var long = datatype.Basic(datatype.Signed, 8, 8)

// update starts an accumulate on the first 64-bit integers of rank 0, one for each of the result or else of the origin.
func update(w *rma.Window, o osc.Op, origin, result []int64) error {
	count := int64(cmp.Or(len(result), len(origin)))
	a := osc.Access{Op: o, Origin: datatype.Of(origin), Result: datatype.Of(result), Type: long, Count: count}
	return w.Access(&rma.Access{Access: a, Fetch: result != nil})
}

// count has each rank but 0 take numbers from a counter of rank 0's, by adding and by swapping. Halfway
// through, the disturber also adds to it in a way that no network has an atomic for.
func count(w *rma.Window, disturber int) error {
	const rounds = 40
	err, last := w.LockAll(false), int64(-1)
	for round := 0; round < rounds && err == nil && w.Rank() > 0; round++ {
		old := make([]int64, 3)
		if w.Rank() == disturber && round >= rounds/2 {
			err = update(w, osc.Sum, []int64{1, 1}, nil)
		}
		err = cmp.Or(err, update(w, osc.Sum, []int64{1}, old[:1]), update(w, osc.Sum, []int64{1}, nil), update(w, osc.NoOp, nil, old[1:2]), w.Flush(0, true))
		if err == nil && (old[0] <= last || old[1] < old[0]+2) {
			return fmt.Errorf("after %d, an addition found %d, and a read behind one more found %d", last, old[0], old[1])
		}
		for last = old[1]; err == nil; last = old[2] {
			err = cmp.Or(update(w, osc.CompareAndSwap, []int64{last + 1, last}, old[2:]), w.Flush(0, true))
			if old[2] == last {
				break
			}
		}
	}
	got, want := make([]int64, 1), int64(3*rounds*(ranks-1))
	if disturber > 0 {
		want += rounds / 2
	}
	err = cmp.Or(err, w.UnlockAll(), w.Fence(false), update(w, osc.Get, nil, got), w.Fence(true))
	if err == nil && got[0] != want {
		err = fmt.Errorf("the counter is %d, not %d", got[0], want)
	}
	return err
}

func TestAccumulatesOnOneIntegerAreAtomicAndInOrderWhicheverWayTheyTravel(t *testing.T) {
	t.Run("alike", func(t *testing.T) { onWindows(t, func(w *rma.Window) error { return count(w, 0) }) })
	t.Run("mixed", func(t *testing.T) { onWindows(t, func(w *rma.Window) error { return count(w, 1) }) })
}

func TestTheNetworksAtomicsAreUsedUntilAnotherAccumulateComes(t *testing.T) {
	fabric := &btltest.Fabric{Seed: 3, Willing: true}
	const each = 10
	setup{flavor: rma.Created, fabric: fabric}.run(t, func(w *rma.Window) (err error) {
		fetch := func() error {
			failures := make([]error, each)
			var threads sync.WaitGroup
			for i := 0; i < each && w.Rank() > 0; i++ {
				threads.Go(func() { failures[i] = update(w, osc.Sum, []int64{1}, make([]int64, 1)) })
			}
			threads.Wait()
			return cmp.Or(failures...)
		}
		// The first gets the key and the permit, for which other threads would not wait.
		err = w.LockAll(false)
		if w.Rank() > 0 {
			err = cmp.Or(err, update(w, osc.NoOp, nil, make([]int64, 1)))
		}
		err = cmp.Or(err, fetch(), w.UnlockAll(), w.Fence(false))
		if w.Rank() == 0 {
			err = cmp.Or(err, update(w, osc.Sum, []int64{100, 100}, nil))
		}
		got := make([]int64, 2)
		err = cmp.Or(err, w.Fence(true), w.LockAll(false), fetch(), w.UnlockAll(), w.Fence(false), update(w, osc.Get, nil, got), w.Fence(true))
		if err == nil && !slices.Equal(got, []int64{100 + 2*each*(ranks-1), 100}) {
			err = fmt.Errorf("the sums are %v", got)
		}
		return err
	})
	if got := fabric.Updated.Load(); got != (each+1)*(ranks-1) {
		t.Errorf("the network made %d atomics, not %d", got, (each+1)*(ranks-1))
	}
}
