package core_test

import (
	"sync"
	"testing"

	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/op"
	"github.com/covey-mpi/covey/internal/mca/coll"
)

func TestReductionsThatTakeTheLockRunFromManyThreads(t *testing.T) {
	onRanks(t, 3, func(world *core.Comm) {
		sum := op.Kernel[int64](func(dst, a, b []int64) {
			world.Instance().Traffic() // it takes the lock
			op.Sum(dst, a, b)
		})
		var threads sync.WaitGroup
		for range 3 {
			own := obtain(world.Dup())
			threads.Go(func() {
				for round := range int64(40) {
					got := []int64{0}
					shape := coll.Shape{Operation: coll.Allreduce, Unit: 8, CallsBack: true}
					err := own.Collective(&coll.Call{Shape: shape, Op: sum, Send: datatype.Of([]int64{round}), Recv: datatype.Of(got)})
					if err != nil || got[0] != 3*round {
						t.Errorf("round %d gave %v, %v", round, got, err)
					}
				}
			})
		}
		threads.Wait()
	})
}
