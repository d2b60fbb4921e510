package osc_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/components"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/osc"
	"github.com/covey-mpi/covey/internal/rma"
	"github.com/covey-mpi/covey/internal/test/localjob"
)

// In each epoch a rank writes to one half of the next rank's memory, and reads what a third rank wrote to the
// other half of its own target's in the epoch before. Long accumulates are slow, and long gets bypass them.
func TestAFenceOrdersTheAccessesOfDifferentOrigins(t *testing.T) {
	const half = 10_000
	onWindows(t, func(w *rma.Window) error {
		shared, own := rand.New(rand.NewPCG(1, 1)), rand.New(rand.NewPCG(2, uint64(w.Rank())))
		next, previous := (w.Rank()+1)%ranks, (w.Rank()+ranks-1)%ranks
		if err := w.Fence(false); err != nil {
			return err
		}
		for epoch, written := 0, 0; epoch < 200; epoch++ {
			if own.IntN(20) == 0 {
				time.Sleep(200 * time.Microsecond)
			}
			n, o := []int{1, 500, half}[shared.IntN(3)], []osc.Op{osc.Put, osc.Replace}[own.IntN(2)]
			got := make([]int32, written)
			err := cmp.Or(w.Access(access(osc.Get, nil, got, previous, (epoch+1)%2*half, word, written)),
				w.Access(access(o, slices.Repeat([]int32{int32(epoch + 1)}, n), nil, next, epoch%2*half, word, n)), w.Fence(false))
			if err != nil || slices.ContainsFunc(got, func(x int32) bool { return x != int32(epoch) }) {
				return cmp.Or(err, fmt.Errorf("epoch %d does not find what the one before wrote", epoch))
			}
			written = n
		}
		return nil
	})
}

var probe = []int32{0}

// The target holds its rank's lock, so it can serve no message.
func TestAWindowOverTheProgramsMemoryNeedsNoTargetOnOneHost(t *testing.T) {
	if err := shm.ReadProcess(os.Getpid(), make([]byte, 1), shm.Address(datatype.Of(probe).Bytes())); err != nil {
		t.Skipf("this system refuses single copy: %v", err)
	}
	ready, stopped, done := make(chan struct{}), make(chan struct{}), make(chan struct{})
	err := localjob.Run(2, components.All(), nil, func(in *core.Instance) error {
		memory, got := []int32{0, 0}, []int32{0}
		w, err := rma.NewWindow(in.World(), rma.Config{Flavor: rma.Created, Memory: datatype.Of(memory).Bytes(), Size: 8, Unit: 1})
		if err != nil {
			return err
		}
		if w.Rank() == 1 {
			<-ready
			in.Engine().Lock()
			close(stopped)
			<-done
			in.Engine().Unlock()
		} else {
			get := access(osc.Get, nil, got, 1, 1, word, 1)
			err = cmp.Or(w.Lock(1, false, false), w.Access(get), w.Flush(1, false))
			close(ready)
			<-stopped
			err = cmp.Or(err, w.Access(access(osc.Put, []int32{7}, nil, 1, 1, word, 1)), w.Flush(1, false), w.Access(get), w.Flush(1, false))
			close(done)
			if err = cmp.Or(err, w.Unlock(1)); err == nil && got[0] != 7 {
				err = fmt.Errorf("the get found %d", got[0])
			}
		}
		_, freeing := w.Free()
		return cmp.Or(err, freeing)
	})
	if err != nil {
		t.Fatal(err)
	}
}
