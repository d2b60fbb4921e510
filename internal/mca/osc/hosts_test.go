package osc_test

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/osc"
	"github.com/covey-mpi/covey/internal/rma"
)

// Ranks 1 and 2 share a host. The target holds its rank's lock, so it can serve no message.
func TestRanksOfOneHostShareTheMemoryOfAWindowThatSpansSeveral(t *testing.T) {
	ready, stopped, done := make(chan struct{}), make(chan struct{}), make(chan struct{})
	setup{hosts: []int{0, 1, 1}}.job(t, 3, func(in *core.Instance) error {
		w, err := rma.NewWindow(in.World(), rma.Config{Flavor: rma.Allocated, Size: 8, Unit: 1})
		if err != nil {
			return err
		}
		switch w.Rank() {
		case 2:
			<-ready
			in.Engine().Lock()
			close(stopped)
			<-done
			in.Engine().Unlock()
		case 1:
			err = w.LockAll(false)
			close(ready)
			<-stopped
			err = cmp.Or(err, w.Access(access(osc.Put, []int32{7}, nil, 2, 1, word, 1)), w.Access(access(osc.Sum, []int32{2, 2}, nil, 2, 0, word, 2)), w.Flush(2, false))
			old, direct := w.Word(osc.Sum, 2, 4, 4, 1, 0)
			_, far := w.Word(osc.Sum, 0, 4, 4, 1, 0)
			near, _, _ := w.Query(2)
			other, _, _ := w.Query(0)
			if old != 9 || !direct || far || other != nil || !slices.Equal(near, datatype.Of([]int32{2, 10}).Bytes()) {
				err = fmt.Errorf("a direct call found %d (%t, and %t on the other host); the parts are %v and %v", old, direct, far, near, other)
			}
			close(done)
			err = cmp.Or(err, w.UnlockAll())
		}
		_, freeing := w.Free()
		if _, refusal := rma.NewWindow(in.World(), rma.Config{Flavor: rma.Shared, Size: 8, Unit: 1}); !errors.Is(refusal, errs.RMAShared) {
			return errors.Join(errors.New("a shared window on two hosts was not refused as such"), refusal)
		}
		return cmp.Or(err, freeing)
	})
}

// Rank r has r elements, each of which takes 4r displacements, or just one.
func TestPartsMayDifferInSizeAndUnit(t *testing.T) {
	for _, s := range []setup{{flavor: rma.Created}, {flavor: rma.Allocated}, {flavor: rma.Allocated, hosts: []int{0, 1}}} {
		for _, unitOf := range []func(rank int) int64{func(int) int64 { return 4 }, func(rank int) int64 { return 4 * int64(max(rank, 1)) }} {
			s.job(t, 4, func(in *core.Instance) error { return accessLastElements(in.World(), s.flavor, unitOf) })
		}
	}
}

func accessLastElements(c *core.Comm, flavor rma.Flavor, unitOf func(rank int) int64) error {
	size := int64(c.Rank()) * unitOf(c.Rank())
	w, err := rma.NewWindow(c, rma.Config{Flavor: flavor, Memory: make([]byte, size), Size: size, Unit: unitOf(c.Rank())})
	if err != nil {
		return err
	}
	if _, unit, err := w.Query(request.ProcNull); err != nil || unit != unitOf(1) {
		return errors.Join(fmt.Errorf("the first rank with memory has the unit %d", unit), err)
	}
	err = w.Fence(false)
	for rank := range c.Size() {
		a := access(osc.Sum, []int32{1}, nil, rank, 0, word, 1)
		a.Displacement = int64(rank)
		if refusal := w.Access(a); !errors.Is(refusal, errs.RMARange) {
			return errors.Join(fmt.Errorf("an access past the end of rank %d was not refused as such", rank), refusal)
		}
		if a.Displacement--; rank > 0 {
			err = cmp.Or(err, w.Access(a))
		}
	}
	err = cmp.Or(err, w.Fence(true))
	if last := size - unitOf(c.Rank()); err == nil && last >= 0 && !slices.Equal(w.Memory()[last:][:4], datatype.Of([]int32{4}).Bytes()) {
		err = fmt.Errorf("the part holds %v", w.Memory())
	}
	_, freeing := w.Free()
	return cmp.Or(err, freeing)
}

// The window is too large for LockAll to take every lock at once. A writer leaves two elements equal.
func TestALockOnAllRanksOfALargeWindowExcludesWriters(t *testing.T) {
	const size, target = 18, 17
	setup{hosts: []int{0, 1}}.job(t, size, func(in *core.Instance) error {
		w, err := rma.NewWindow(in.World(), rma.Config{Flavor: rma.Allocated, Size: 8, Unit: 1})
		if err != nil {
			return err
		}
		for round := int32(0); round < 20 && err == nil && w.Rank() < 4; round++ {
			pair := []int32{round + 1, round + 1}
			if w.Rank() < 2 {
				err = cmp.Or(w.Lock(target, true, false), w.Access(access(osc.Put, pair[:1], nil, target, 0, word, 1)), w.Flush(target, false),
					w.Access(access(osc.Put, pair[1:], nil, target, 1, word, 1)), w.Unlock(target))
				continue
			}
			second := make(chan error)
			err = cmp.Or(w.LockAll(false), w.Flush(target-1, false))
			go func() { second <- w.Access(access(osc.Get, nil, pair[1:], target, 1, word, 1)) }()
			err = cmp.Or(err, w.Access(access(osc.Get, nil, pair[:1], target, 0, word, 1)), <-second, w.UnlockAll())
			if err == nil && pair[0] != pair[1] {
				err = fmt.Errorf("a reader found %v", pair)
			}
		}
		_, freeing := w.Free()
		return cmp.Or(err, freeing)
	})
}
