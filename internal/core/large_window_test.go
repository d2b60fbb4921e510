package core_test

import (
	"cmp"
	"math/bits"
	"runtime"
	"testing"

	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/osc"
	"github.com/covey-mpi/covey/internal/rma"
)

func TestAWindowCostsTheLogarithmOfTheRanksAndThePeersThatItUses(t *testing.T) {
	for _, size := range []int{1000, 10_000, 100_000} {
		for _, flavor := range []rma.Flavor{rma.Created, rma.Allocated} {
			m := oneRankOf(t, size)
			obtain(m.in.World().Dup()) // a communicator's first collective finds its hosts
			var w *rma.Window
			put := func(rank int) error {
				return w.Access(&rma.Access{Access: osc.Access{Op: osc.Put, Origin: datatype.Bytes([]byte{1}), Rank: rank, Type: datatype.Basic(datatype.Byte, 1, 1), Count: 1}})
			}
			exchange := 4 * int64(bits.Len(uint(size)))
			for _, c := range []struct {
				name     string
				run      func() error
				messages int64
				memory   uint64
			}{
				{"creation", func() (err error) {
					w, err = rma.NewWindow(m.in.World(), rma.Config{Flavor: flavor, Memory: make([]byte, 8), Size: 8, Unit: 1})
					return err
				}, 7 * exchange, 320 << 10},
				{"a fence", func() error { return w.Fence(false) }, exchange, 64 << 10},
				{"two puts and a fence", func() error { return cmp.Or(put(size/2), put(size-1), w.Fence(true)) }, exchange + 2*3, 64 << 10},
				{"lock_all", func() error { return w.LockAll(false) }, 2, 64 << 10},
				{"two puts and a flush", func() error { return cmp.Or(put(size/2), put(size-2), w.FlushAll(false)) }, 2 * 5, 64 << 10},
				{"unlock_all", func() error { return w.UnlockAll() }, 3 * 2, 64 << 10},
				{"freeing", func() error { _, err := w.Free(); return err }, exchange, 64 << 10},
			} {
				var before, after runtime.MemStats
				m.messages, m.bytes, m.last = 0, 0, m.last[:0]
				runtime.ReadMemStats(&before)
				insist(c.run())
				runtime.ReadMemStats(&after)
				allocated := after.TotalAlloc - before.TotalAlloc
				t.Logf("flavor %d, %d ranks, %s: %d messages of %d bytes, and %d of memory", flavor, size, c.name, m.messages, m.bytes, allocated)
				if m.messages > c.messages || m.bytes > 96*c.messages || allocated > c.memory {
					t.Errorf("%s may take %d messages and %d bytes of memory", c.name, c.messages, c.memory)
				}
			}
		}
	}
}
