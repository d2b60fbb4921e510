//go:build cuda && cgo

package cuda_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/accelerator/cuda/cudatest"
	"github.com/covey-mpi/covey/mpi"
)

// randomType returns a layout whose blocks do not overlap, and may go backwards.
func randomType(random *rand.Rand, depth int) *datatype.Type {
	if depth == 0 {
		return datatype.Basic(datatype.Opaque, 1+random.Int64N(9), 1)
	}
	inner := randomType(random, depth-1)
	lower, extent := inner.TrueExtent()
	inner = must(datatype.Resized(inner, lower, extent))
	if length := 1 + random.Int64N(3); random.IntN(2) == 0 {
		stride := (length*extent + random.Int64N(5)) * (1 - 2*random.Int64N(2))
		return must(datatype.Vector(1+random.Int64N(6), length, stride, inner))
	}
	var blocks []datatype.Block
	for _, place := range random.Perm(1 + random.IntN(20)) {
		blocks = append(blocks, datatype.Block{Displacement: int64(place) * 2 * extent, Length: 1 + random.Int64N(2), Type: inner})
	}
	return must(datatype.Struct(blocks))
}

func TestAnyLayoutPacksOnTheGPUAsOnTheHost(t *testing.T) {
	for seed := range uint64(300) {
		random, source := rand.New(rand.NewPCG(seed, 0)), rand.NewChaCha8([32]byte{byte(seed)})
		layout, count := randomType(random, random.IntN(4)), 1+random.Int64N(3)
		lower, extent := layout.TrueExtent()
		layout = must(datatype.Resized(layout, lower, extent+random.Int64N(2)))
		memory := make([]byte, count*(extent+1))
		must(source.Read(memory))
		address := cudatest.Alloc(len(memory))
		mirror := must(mpi.Device[byte](address, len(memory)))
		cudatest.Write(mirror, memory)
		_, device := locate(mirror)
		host, gpu := layout.At(unsafe.Pointer(&memory[0]), -lower, count), layout.At(unsafe.Pointer(&mirror[0]), -lower, count).On(device)

		offset := random.Int64N(host.Size())
		want := make([]byte, 1+random.Int64N(host.Size()-offset))
		got := slices.Clone(want)
		host.Pack(want, offset)
		if gpu.Pack(got, offset); !bytes.Equal(got, want) {
			t.Fatalf("seed %d: the packed bytes differ", seed)
		}
		must(source.Read(want))
		host.Unpack(want, offset)
		if gpu.Unpack(want, offset); !bytes.Equal(cudatest.Read(mirror), memory) {
			t.Fatalf("seed %d: the unpacked bytes differ", seed)
		}
		cudatest.Free(address)
	}
}

func TestGoSendsSelectionsOfGPUMemory(t *testing.T) {
	overEachTransport(t, func(t *testing.T, r rank) {
		const rows = 50000
		matrix, peer := onGPU(t, numbers(r.Rank(), 3*rows)), 1-r.Rank()
		first, last := must(mpi.Strided(matrix, rows, 1, 3)), must(mpi.Subarray(matrix, []int{rows, 3}, []int{0, 2}, []int{rows, 1}))
		must(first.Sendrecv(r.Comm, peer, 0, last, peer, 0))
		want := numbers(r.Rank(), 3*rows)
		for row := range rows {
			want[3*row+2] = int32(peer + 3*row)
		}
		holds(matrix, want)
	})
}

func TestGoCollectivesGiveOnTheGPUWhatTheyGiveOnTheHost(t *testing.T) {
	const size = 3
	run(t, size, nil, func(r rank) {
		c := r.Comm
		for _, n := range []int{2, 40000} {
			for _, call := range []func(out, in []int32) error{
				func(_, in []int32) error { return mpi.Bcast(c, in, 1) },
				func(out, in []int32) error { return mpi.Reduce(c, out, in, mpi.Max, 2) },
				func(_, in []int32) error { return mpi.Allreduce(c, in, in, mpi.Sum) },
				func(out, in []int32) error { return mpi.Scan(c, out, in, mpi.Sum) },
				func(out, in []int32) error { return mpi.ReduceScatter(c, out, in[:n], mpi.Sum) },
				func(out, in []int32) error { return mpi.Gather(c, out[:n], in, 0) },
				func(_, in []int32) error { return mpi.Allgather(c, in[c.Rank()*n:][:n], in) },
				func(out, in []int32) error { return mpi.Scatter(c, out, in[:n], 1) },
				func(out, in []int32) error { return mpi.Alltoall(c, out, in) },
				func(out, in []int32) error { return mpi.WaitAll(must(mpi.Iallreduce(c, out, in, mpi.Sum))) },
			} {
				out, in := numbers(c.Rank(), size*n), numbers(7*c.Rank(), size*n)
				deviceOut, deviceIn := onGPU(t, out), onGPU(t, in)
				check(call(out, in))
				check(call(deviceOut, deviceIn))
				holds(deviceIn, in)
			}
			for rank, block := range must(mpi.Allgatherv(c, onGPU(t, numbers(c.Rank(), n+c.Rank())))) {
				require(slices.Equal(block, numbers(rank, n+rank)), "the block of rank %d is wrong", rank)
			}
		}
	})
}

func TestDeviceRefusesWhatIsNotOnAGPU(t *testing.T) {
	address := cudatest.Alloc(64)
	defer cudatest.Free(address)
	for _, c := range []struct {
		address uintptr
		length  int
		want    error
	}{{address, 8, nil}, {0, 0, nil}, {address, -1, mpi.ErrCount}, {address, 1 << 28, mpi.ErrCount}, {0x10000, 1, mpi.ErrBuffer}} {
		if _, err := mpi.Device[int64](c.address, c.length); !errors.Is(err, c.want) {
			t.Errorf("%d elements at %#x: %v, not %v", c.length, c.address, err, c.want)
		}
	}
}
