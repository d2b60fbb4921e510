package osc_test

import (
	"cmp"
	"errors"
	"slices"
	"testing"

	"github.com/covey-mpi/covey/internal/mca/btl/btltest"
	"github.com/covey-mpi/covey/internal/mca/osc"
	"github.com/covey-mpi/covey/internal/rma"
)

// Each rank fills rank 0's memory with its own number. A get that outlived its lock would see another's.
func TestRDMACarriesPutsAndGetsAndEndsBeforeTheUnlock(t *testing.T) {
	fabric := &btltest.Fabric{Seed: 2}
	setup{flavor: rma.Created, fabric: fabric}.run(t, func(w *rma.Window) (err error) {
		mine := slices.Repeat([]int32{int32(w.Rank() + 1)}, 1000)
		for round := 0; round < 100 && err == nil; round++ {
			got := make([]int32, len(mine))
			err = cmp.Or(w.Lock(0, true, false), w.Access(access(osc.Put, mine, nil, 0, 7, word, len(mine))), w.Flush(0, false),
				w.Access(access(osc.Get, nil, got, 0, 7, word, len(got))), w.Unlock(0))
			if err == nil && !slices.Equal(got, mine) {
				err = errors.New("a get did not find what its rank put under the same lock")
			}
		}
		return err
	})
	if fabric.Stored.Load() == 0 || fabric.Fetched.Load() == 0 || fabric.Open() != 0 {
		t.Errorf("the device stored %d bytes and fetched %d, and has %d regions left", fabric.Stored.Load(), fabric.Fetched.Load(), fabric.Open())
	}
}

// A put that waited for the paused device would never return.
func TestALongPutByRDMAReturnsBeforeItHasArrived(t *testing.T) {
	fabric := &btltest.Fabric{Seed: 4, Willing: true}
	setup{flavor: rma.Created, fabric: fabric}.run(t, func(w *rma.Window) error {
		if w.Rank() != 1 {
			return nil
		}
		data, got := slices.Repeat([]int32{5}, share), make([]int32, share)
		fabric.Paused.Store(true)
		err := cmp.Or(w.Lock(0, false, false), w.Access(access(osc.Put, data, nil, 0, 0, word, share)), w.Access(access(osc.Put, data, nil, 0, share, word, share)))
		fabric.Paused.Store(false)
		err = cmp.Or(err, w.Flush(0, false), w.Access(access(osc.Get, nil, got, 0, share/2, word, share)), w.Unlock(0))
		if err == nil && (!slices.Equal(got, data) || fabric.Stored.Load() != 8*share) {
			err = errors.New("the device has not stored the data")
		}
		return err
	})
}
