package pml_test

import (
	"bytes"
	"math"
	"math/bits"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/test/testenv"
	"github.com/covey-mpi/covey/mpi"
)

func TestLastOfAMillionSendsCanBeReceivedFirst(t *testing.T) {
	count := 1_000_000
	if testenv.Race || testing.Short() {
		count /= 25
	}
	receiveLastFirst(t, overSM, count)
	for _, s := range networks { // libfabric takes 16 KiB for each
		t.Run(s.name, func(t *testing.T) { receiveLastFirst(t, s, max(count/40, 5000)) })
	}
}

func receiveLastFirst(t *testing.T, s setup, count int) {
	s.run(t, 2, func(world *mpi.Comm) {
		if world.Rank() == 0 {
			requests := make([]mpi.Request, count)
			for i := range requests {
				requests[i] = must(mpi.Isend(world, content(i, 4), 1, i/(count-1)))
			}
			check(mpi.WaitAll(requests...))
			return
		}
		buf := make([]byte, 4)
		for i := range count {
			number := (i + count - 1) % count
			must(mpi.Recv(world, buf, 0, number/(count-1)))
			if !bytes.Equal(buf, content(number, 4)) {
				require(false, "message %d is %v", number, buf)
			}
		}
	})
}

const edge = 1 << 20

// hugeBuffer returns 4 GiB and two edges of address space. The edges have memory of their own,
// and all between them shares 4 MiB.
func hugeBuffer(t *testing.T) []byte {
	const piece, access = 4 << 20, unix.PROT_READ | unix.PROT_WRITE
	middle := int64(4 << 30)
	buf := must(unix.Mmap(-1, 0, int(middle)+2*edge, access, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE))
	t.Cleanup(func() { check(unix.Munmap(buf)) })
	fd := must(shm.Create("covey-test", piece))
	defer unix.Close(fd)
	for at := edge; at < len(buf)-edge; at += piece {
		must(unix.MmapPtr(fd, 0, unsafe.Pointer(&buf[at]), piece, access, unix.MAP_SHARED|unix.MAP_FIXED|unix.MAP_POPULATE))
	}
	return buf
}

func TestMessageAbove4GiB(t *testing.T) {
	if bits.UintSize < 64 || testenv.Race {
		t.Skip("it needs 64 bits, and no race detector")
	}
	testenv.Slow(t, "it copies 12 GiB")
	out, in := hugeBuffer(t), hugeBuffer(t)
	last := len(out) - edge
	copy(out, content(1, edge))
	copy(out[last:], content(2, edge))
	for _, s := range []setup{overSM, overSM.with("get", "mpi_yield_when_idle=1"), overTCP} {
		t.Run(s.name, func(t *testing.T) {
			clear(in[:edge])
			clear(in[last:])
			s.run(t, 2, func(world *mpi.Comm) {
				if world.Rank() == 0 {
					check(mpi.Send(world, out, 1, 0))
					return
				}
				require(must(world.Probe(0, 0)).Count == len(out), "a probe gave another length")
				require(must(mpi.Recv(world, in, 0, 0)).Count == len(out), "the status has another length")
				require(bytes.Equal(in[:edge], out[:edge]) && bytes.Equal(in[last:], out[last:]), "the message is wrong")
			})
		})
	}
}

// AllocsPerRun counts the whole process, so both ranks. The least of many runs forgives a pool that
// grows now and then, and a sleep, but not an allocation for each message.
func TestSendingAndReceivingAllocateNothing(t *testing.T) {
	if testenv.Race {
		t.Skip("the race detector allocates")
	}
	const runs = 15
	for _, s := range []setup{overSM, overSM.with("oversubscribed", "mpi_yield_when_idle=1"), overTCP} {
		s.run(t, 2, func(world *mpi.Comm) {
			for _, peer := range []int{1 - world.Rank(), world.Rank()} {
				for _, size := range []int{0, 4 << 10, 48 << 10, 300 << 10} {
					out, in := content(0, size), make([]byte, size)
					exchange := func() { exchangeEveryWay(world, out, in, peer) }
					for range 5 { // connections are made, and pools grow
						exchange()
					}
					if world.Rank() == 0 {
						n := math.Inf(1)
						for range runs {
							n = min(n, testing.AllocsPerRun(1, exchange))
						}
						require(n == 0, "%s: exchanging %d bytes with rank %d allocates %v times", s.name, size, peer, n)
						continue
					}
					for range 2 * runs {
						exchange()
					}
				}
			}
		})
	}
}

func exchangeEveryWay(world *mpi.Comm, out, in []byte, peer int) {
	r := must(mpi.Irecv(world, in, peer, 0))
	check(mpi.Send(world, out, peer, 0))
	must(r.Wait())

	r = must(mpi.Issend(world, out, peer, 1))
	must(world.Probe(peer, 1))
	must(mpi.Recv(world, in, mpi.AnySource, 1))
	must(r.Wait())

	check(mpi.WaitAll(must(mpi.Isend(world, out, peer, 2)), must(mpi.Irecv(world, in, peer, mpi.AnyTag))))
	must(mpi.Sendrecv(world, out, peer, 3, in, peer, 3))
}
