//go:build cuda && cgo

package cuda_test

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/components"
	"github.com/covey-mpi/covey/internal/components/goapi"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/mca/accelerator"
	"github.com/covey-mpi/covey/internal/mca/accelerator/cuda"
	"github.com/covey-mpi/covey/internal/mca/accelerator/cuda/cudatest"
	"github.com/covey-mpi/covey/internal/test/localjob"
	"github.com/covey-mpi/covey/mpi"
)

func locate[T any](s []T) (uintptr, *accelerator.Device) {
	address := uintptr(unsafe.Pointer(&s[0]))
	return address, must(must(cuda.Component.Open()).Locate(address)).Device
}

type copied func()

func (f copied) Copied(c *accelerator.Copy, err error) {
	check(err)
	c.Free()
	f()
}

func TestTheEnginePollsOnlyWhileCopiesAreInFlight(t *testing.T) {
	engine := must(progress.New(progress.Config{}))
	defer engine.Close()
	engine.Lock()
	defer engine.Unlock()
	s := onGPU(t, numbers(0, 4))
	address, device := locate(s)
	queue, left := accelerator.Queue{Engine: engine}, 3
	// Each copy's completion submits the next, just as the queue has become empty.
	var submit func()
	submit = func() {
		require(engine.Sources() == 0, "an empty queue is polled")
		if left > 0 {
			queue.Submit(must(device.BeginAcross(address+4*uintptr(left-1), address+4*uintptr(left), 4)), copied(func() { left--; submit() }))
		}
	}
	for submit(); left > 0; engine.Poll() {
		require(engine.Sources() == 1, "a copy in flight has %d sources", engine.Sources())
	}
	require(engine.Sources() == 0, "an empty queue is polled")
	holds(s, []int32{3, 3, 3, 3})
}

// boundaries are the counts of elements at which a protocol or the number of stages changes.
var boundaries = []int{1, 2 << 10, 16 << 10, 64 << 10, 512 << 10, 640 << 10}

func exchange(r rank, out, in []int32, tag int) {
	peer := 1 - r.Rank()
	cudatest.Write(out, numbers(r.Rank()+len(out)+tag, len(out)))
	must(mpi.Sendrecv(r.Comm, out, peer, tag, in, peer, tag))
	holds(in, numbers(peer+len(in)+tag, len(in)))
}

func TestSourcesBalanceAcrossEagerAndRendezvous(t *testing.T) {
	overEachTransport(t, func(t *testing.T, r rank) {
		out, in, idle := onGPU(t, make([]int32, 641<<10)), onGPU(t, make([]int32, 641<<10)), r.settled(-1)
		for _, boundary := range boundaries {
			for n := boundary - 1; n <= boundary+1; n++ {
				exchange(r, out[:n], in[1:][:n], 0)
				r.settled(idle)
			}
		}
	})
}

func TestSourcesBalanceUnderThreads(t *testing.T) {
	overEachTransport(t, func(t *testing.T, r rank) {
		var threads sync.WaitGroup
		for tag := range 6 {
			out, in := onGPU(t, make([]int32, 65<<10)), onGPU(t, make([]int32, 65<<10))
			threads.Go(func() {
				for i := range 12 {
					n := boundaries[(i+tag)%4] + i%2
					exchange(r, out[:n], in[:n], tag)
				}
			})
		}
		threads.Wait()
	})
}

func TestSourcesBalanceWhenTheDriverFails(t *testing.T) {
	needDouble(t)
	const n, neither, sender, receiver = 1 << 20, 0, 1, 2
	for _, c := range []struct {
		transport, function string
		nth, onGPU, failing int
	}{
		{"sm", "cuMemcpyAsync", 1, sender, sender | receiver},
		{"tcp", "cuMemcpyAsync", 6, sender, sender | receiver},
		{"sm", "cuEventRecord", 3, sender, sender | receiver},
		{"sm", "cuMemcpyAsync", 2, receiver, receiver},
		{"tcp", "cuMemcpyAsync", 8, receiver, receiver},
		{"smcuda", "cuMemcpyAsync", 1, sender | receiver, neither},
		{"smcuda", "cuMemcpyAsync", 2, sender | receiver, receiver},
		{"smcuda", "cuIpcGetMemHandle", 1, sender | receiver, neither},
		{"smcuda", "cuIpcOpenMemHandle_v2", 1, sender | receiver, neither},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			cudatest.Fail(c.function, c.nth)
			run(t, 2, []string{"btl=self," + c.transport}, func(r rank) {
				role, data := sender<<r.Rank(), numbers(r.Rank(), n)
				if c.onGPU&role != 0 {
					data = onGPU(t, data)
				}
				err := pass(r.Comm, data)
				require(c.failing&role != 0 == (err != nil), "the error is %v", err)
				if c.failing == neither {
					holds(data, numbers(0, n))
				}
				check(r.Barrier())
				check(pass(r.Comm, data))
			})
		})
	}
}

// pass sends from rank 0 to rank 1.
func pass(world *mpi.Comm, data []int32) error {
	if world.Rank() == 0 {
		return mpi.Send(world, data, 1, 0)
	}
	_, err := mpi.Recv(world, data, 0, 0)
	return err
}

func TestSourcesBalanceAfterTruncationAndCancellation(t *testing.T) {
	overEachTransport(t, func(t *testing.T, r rank) {
		data := onGPU(t, numbers(r.Rank(), 300000))
		if r.Rank() == 1 {
			require(errors.Is(pass(r.Comm, data[:200000]), mpi.ErrTruncate), "the message was not truncated")
			holds(data[199999:200001], []int32{199999, 200001})
			return
		}
		check(pass(r.Comm, data))
		send := must(mpi.Isend(r.Comm, data, 1, 1))
		check(send.Cancel())
		status, err := send.Wait()
		require(status.Cancelled, "the send was not cancelled: %v", err)
	})
}

// The double aborts if memory is freed under a copy.
func TestAFailedRequestEndsAfterItsCopies(t *testing.T) {
	needDouble(t)
	stop := errors.New("stop")
	for _, transport := range []string{"smcuda", "sm"} {
		err := localjob.Run(2, components.All(), []string{"btl=self," + transport}, func(instance *core.Instance) error {
			world, address := goapi.Wrap[mpi.Comm](instance.World()), cudatest.Alloc(8<<20)
			data, started := must(mpi.Device[byte](address, 8<<20)), cudatest.Calls("cuMemcpyAsync")
			check(world.Barrier())
			start := []func(*mpi.Comm, []byte, int, int) (mpi.Request, error){mpi.Isend[byte], mpi.Irecv[byte]}[world.Rank()]
			request, err := start(world, data, 1-world.Rank(), 0)
			for done := err != nil; !done; _, done, _ = request.Test() {
				if cudatest.Calls("cuMemcpyAsync") > started {
					instance.Fail(stop)
				}
			}
			cudatest.Free(address)
			return stop
		})
		if !errors.Is(err, stop) {
			t.Error(err)
		}
	}
}

func TestAMappingThatIsNotUsedGoes(t *testing.T) {
	needDouble(t)
	run(t, 2, []string{"btl_smcuda_max_mappings=32", "btl_smcuda_mapping_timeout_ms=2"}, func(r rank) {
		block := onGPU(t, numbers(0, 9000))
		for range 2 {
			unmaps := cudatest.Calls("cuIpcCloseMemHandle")
			check(r.Barrier())
			check(pass(r.Comm, block))
			for cudatest.Calls("cuIpcCloseMemHandle") == unmaps {
				time.Sleep(time.Millisecond)
			}
			check(r.Barrier())
		}
	})
}

func TestMappingsAreReusedAndBounded(t *testing.T) {
	needDouble(t)
	maps, unmaps := cudatest.Calls("cuIpcOpenMemHandle_v2"), cudatest.Calls("cuIpcCloseMemHandle")
	run(t, 2, []string{"btl_smcuda_max_mappings=2", "btl_smcuda_mapping_timeout_ms=1g"}, func(r rank) {
		blocks := [][]int32{onGPU(t, numbers(0, 9000)), onGPU(t, numbers(1, 9000)), onGPU(t, numbers(2, 9000))}
		for _, i := range []int{0, 1, 0, 2, 0, 1} {
			check(pass(r.Comm, blocks[i]))
		}
	})
	if maps, unmaps = cudatest.Calls("cuIpcOpenMemHandle_v2")-maps, cudatest.Calls("cuIpcCloseMemHandle")-unmaps; maps != 4 || unmaps != 4 {
		t.Errorf("%d mappings were made and %d closed, not 4", maps, unmaps)
	}
}

// The staging area holds two of these messages, so the third is mapped where it is.
func TestNoMemoryOfTheProgramsStaysMapped(t *testing.T) {
	needDouble(t)
	const n = 100 << 10
	open := func() int { return cudatest.Calls("cuIpcOpenMemHandle_v2") - cudatest.Calls("cuIpcCloseMemHandle") }
	before, maps := open(), cudatest.Calls("cuIpcOpenMemHandle_v2")
	run(t, 2, []string{"btl_smcuda_staging_size=1m"}, func(r rank) {
		for round := range 3 {
			var sends []mpi.Request
			for tag := 0; tag < 3 && r.Rank() == 0; tag++ {
				sends = append(sends, must(mpi.Isend(r.Comm, onGPU(t, numbers(round+tag, n)), 1, tag)))
			}
			check(r.Barrier())
			for tag := 2; tag >= 0 && r.Rank() == 1; tag-- {
				in := onGPU(t, make([]int32, n))
				must(mpi.Recv(r.Comm, in, 0, tag))
				holds(in, numbers(round+tag, n))
			}
			check(mpi.WaitAll(sends...))
			require(open() == before+1, "%d mappings are open, and not just that of the staging area", open()-before)
			check(r.Barrier())
		}
	})
	if maps = cudatest.Calls("cuIpcOpenMemHandle_v2") - maps; maps != 4 || open() != before {
		t.Errorf("%d mappings were made, not 4, and %d are left", maps, open()-before)
	}
}
