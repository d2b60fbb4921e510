package core_test

import (
	"math"
	"os"
	"runtime"
	"slices"
	"testing"
	"time"
	"weak"

	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/op"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/test/testenv"
)

// callOf returns a valid call of any operation whose blocks have so many elements.
func callOf(c *core.Comm, o coll.Operation, count int) coll.Call {
	sends, recvs, err := c.BlockCounts(o, 0)
	insist(err)
	call := coll.Call{
		Shape: coll.Shape{Operation: o, Unit: 4}, Op: op.Kernel[int32](op.Sum[int32]),
		Send: datatype.Of(slices.Repeat([]int32{1}, sends*count)), Recv: datatype.Of(make([]int32, recvs*count)),
	}
	size := int64(4 * count)
	if o == coll.ReduceScatter {
		call.Blocks = &coll.Blocks{Sizes: slices.Repeat([]int64{size}, sends)}
	} else if o.Irregular() {
		call.Blocks = &coll.Blocks{}
		for i := range int64(sends) {
			call.Blocks.Send = append(call.Blocks.Send, call.Send.Slice(i*size, size))
		}
		for i := range int64(recvs) {
			call.Blocks.Recv = append(call.Blocks.Recv, call.Recv.Slice(i*size, size))
		}
		if o != coll.Scatterv && o != coll.Alltoallv && o != coll.NeighborAlltoallv {
			call.Blocks.Send = nil
		}
	}
	return call
}

func ringOf(world *core.Comm) *core.Comm {
	return obtain(world.Cart([]int{world.Size()}, []bool{true}))
}

// inEveryForm returns a function that makes a call in its three forms.
func inEveryForm(c *core.Comm, call *coll.Call) func() {
	start := obtain(c.CollectiveInit(call))
	return func() {
		insist(c.Collective(call))
		obtain(obtain(c.Icollective(call)).Wait())
		obtain(obtain(start()).Wait())
		insist(c.Collective(&coll.Call{})) // a root that ran ahead would make its messages pile up
	}
}

// AllocsPerRun counts both ranks. The least of many leaves out what the layers below set up once, and the
// timer that looks at a stalled call.
func TestARepeatedCollectiveAllocatesNothing(t *testing.T) {
	if testenv.Race {
		t.Skip("the race detector allocates")
	}
	const runs = 24
	onRanks(t, 2, func(world *core.Comm) {
		ring := ringOf(world)
		for o := range coll.Operations {
			for _, count := range []int{1, 10_000} {
				call := callOf(ring, o, count)
				repeat := inEveryForm(ring, &call)
				if world.Rank() == 1 {
					for range 2 * runs {
						repeat()
					}
					continue
				}
				n := math.Inf(1)
				for range runs {
					n = min(n, testing.AllocsPerRun(1, repeat))
				}
				hold(n == 0, "%v of %d allocates %v times", o, count, n)
			}
		}
	})
}

func TestACommunicatorThatRunsNoCollectiveKeepsNothingForThem(t *testing.T) {
	onRanks(t, 3, func(world *core.Comm) {
		for _, c := range []*core.Comm{obtain(world.Dup()), obtain(world.Split(0, 0)), ringOf(world)} {
			obtain(c.Sendrecv(&core.Exchange{Dest: (c.Rank() + 1) % 3, Source: (c.Rank() + 2) % 3}))
			hold(!c.HasCollectiveState(), "there is state before the first collective")
			insist(c.Collective(&coll.Call{}))
			hold(c.HasCollectiveState(), "there is no state after it")
		}
	})
}

// eventually collects garbage until a condition holds, and reports whether it came to.
func eventually(condition func() bool) bool {
	for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if runtime.GC(); condition() {
			return true
		}
	}
	return false
}

func TestCollectivesLeaveNothingBehind(t *testing.T) {
	descriptors := func() int { return len(obtain(os.ReadDir("/proc/self/fd"))) }
	onRanks(t, 1, func(*core.Comm) {}) // the runtime opens its own descriptors once
	files, goroutines := descriptors(), runtime.NumGoroutine()
	instances := make([]weak.Pointer[core.Instance], 3)
	onRanks(t, 3, func(world *core.Comm) {
		instances[world.Rank()] = weak.Make(world.Instance())
		ring := ringOf(world)
		var buffers []weak.Pointer[byte]
		for o := coll.Bcast; o < coll.Operations; o++ {
			call := callOf(ring, o, 3000)
			inEveryForm(ring, &call)()
			for _, b := range []datatype.Buffer{call.Send, call.Recv} {
				if b.Size() > 0 {
					buffers = append(buffers, weak.Make(&b.Bytes()[0]))
				}
			}
		}
		hold(eventually(func() bool {
			return !slices.ContainsFunc(buffers, func(p weak.Pointer[byte]) bool { return p.Value() != nil })
		}), "a finished call keeps its caller's buffer")
		// Nobody waits for this one, and nobody frees the communicator.
		insist(obtain(ring.Icollective(&coll.Call{})).Free())
	})
	if !eventually(func() bool {
		alive := slices.ContainsFunc(instances, func(p weak.Pointer[core.Instance]) bool { return p.Value() != nil })
		return !alive && descriptors() <= files && runtime.NumGoroutine() <= goroutines
	}) {
		t.Errorf("a rank is still reachable, or descriptors went from %d to %d, or goroutines from %d to %d",
			files, descriptors(), goroutines, runtime.NumGoroutine())
	}
}

func TestCollectivesWorkAcrossInterleavedHosts(t *testing.T) {
	job := pmi.NewJob(7, true)
	job.Placement = pmi.Place([]int{0, 1, 0, 2, 1, 0, 0})
	onJob(t, job, func(world *core.Comm) {
		ring := ringOf(obtain(world.Split(0, -world.Rank())))
		for o := coll.Reduce; o < coll.Operations; o++ {
			for _, count := range []int{3, 5000} {
				call := callOf(ring, o, count)
				call.Commutes = o.Reduces() && o%2 == 1
				inEveryForm(ring, &call)()
				want := []int32{1}
				switch {
				case o == coll.Scan || o == coll.Exscan:
					want[0] = int32(ring.Rank()) + int32(coll.Exscan-o)
				case o.Reduces():
					want[0] = 7
				}
				all := datatype.Of(slices.Repeat(want, int(call.Recv.Size()/4)))
				hold(slices.Equal(call.Recv.Bytes(), all.Bytes()), "%v of %d is wrong", o, count)
			}
		}
	})
}
