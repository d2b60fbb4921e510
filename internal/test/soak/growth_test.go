package soak

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"testing"
	"unsafe"

	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/osc"
	"github.com/covey-mpi/covey/mpi"
	"github.com/covey-mpi/covey/mpi/mpitest"
)

// BenchmarkGrowth gives the processor time and the memory for each unit of work, at a usual size
// and at ten times that. Neither should grow much, beyond what caches explain.
func BenchmarkGrowth(b *testing.B) {
	for _, c := range []struct {
		name  string
		usual int
		ranks int // or 0 for as many as the size
		work  func(world *mpi.Comm, n int)
	}{
		{"ranks", 16, 0, useEveryRank},
		{"communicators", 2000, 2, holdCommunicators},
		{"receives", 10_000, 1, postThenSendBackwards},
		{"cancels", 10_000, 1, cancelBackwards},
		{"messages-by-tag", 10_000, 1, receiveBackwards(0)},
		{"messages-by-wildcard", 10_000, 1, receiveBackwards(mpi.AnySource)},
		{"messages-behind-a-pile", 10_000, 2, receiveBehindAPile},
		{"messages-from-each-in-turn", 1000, 4, receiveInTurn},
		{"partitioned-by-tag", 10_000, 2, startPartitioned(1)},
		{"partitioned-on-one-tag", 10_000, 2, startPartitioned(0)},
		{"regions", 5000, 1, attachBackwards},
		{"entries-of-waitany", 4_000_000, 1, waitForAnyUntilNoneIsLeft},
		{"collectives", 2000, 2, startCollectives},
		{"waiters", 1000, 2, waitTogether},
		{"blocks", 100_000, 1, packBlocks},
	} {
		for _, n := range []int{c.usual, 10 * c.usual} {
			b.Run(fmt.Sprint(c.name, "/", n), func(b *testing.B) {
				ranks := c.ranks
				if ranks == 0 {
					ranks = n
				}
				time, memory := spent()
				for b.Loop() {
					mpitest.Run(b, ranks, func(world *mpi.Comm) error {
						c.work(world, n)
						return nil
					}, "mpi_spin_time_us=0")
				}
				timeAfter, memoryAfter := spent()
				b.ReportMetric((timeAfter-time)/float64(b.N*n), "cpu-ns/unit")
				b.ReportMetric((memoryAfter-memory)/float64(b.N*n), "B/unit")
			})
		}
	}
}

func spent() (nanoseconds, allocated float64) {
	var usage syscall.Rusage
	var stats runtime.MemStats
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	runtime.ReadMemStats(&stats)
	return float64(usage.Utime.Nano() + usage.Stime.Nano()), float64(stats.TotalAlloc)
}

// The work of each rank grows with the logarithm of their number.
func useEveryRank(world *mpi.Comm, _ int) {
	c := must(world.Dup())
	check(mpi.Allreduce(c, []int{1}, []int{0}, mpi.Sum))
	check(c.Barrier())
}

func holdCommunicators(world *mpi.Comm, n int) {
	all := make([]*mpi.Comm, n)
	for i := range all {
		all[i] = must(world.Dup())
	}
	for _, c := range all {
		check(c.Barrier())
		check(c.Free())
	}
}

func startAll(n int, start func(i int) (mpi.Request, error)) []mpi.Request {
	requests := make([]mpi.Request, n)
	for i := range requests {
		requests[i] = must(start(i))
	}
	return requests
}

var nothing []byte

func postThenSendBackwards(world *mpi.Comm, n int) {
	receives := startAll(n, func(i int) (mpi.Request, error) { return mpi.Irecv(world, nothing, mpi.AnySource, i) })
	sends := startAll(n, func(i int) (mpi.Request, error) { return mpi.Issend(world, nothing, 0, n-1-i) })
	check(mpi.WaitAll(append(receives, sends...)...))
}

func cancelBackwards(world *mpi.Comm, n int) {
	receives := startAll(n, func(int) (mpi.Request, error) { return mpi.Irecv(world, nothing, 0, 0) })
	for _, r := range slices.Backward(receives) {
		check(r.Cancel())
	}
	check(mpi.WaitAll(receives...))
}

func receiveBackwards(source int) func(*mpi.Comm, int) {
	return func(world *mpi.Comm, n int) {
		sends := startAll(n, func(i int) (mpi.Request, error) { return mpi.Isend(world, nothing, 0, i) })
		for i := range n {
			must(mpi.Recv(world, nothing, source, n-1-i))
		}
		check(mpi.WaitAll(sends...))
	}
}

// Rank 0 takes all of rank 1's messages first, though its own are older.
func receiveBehindAPile(world *mpi.Comm, n int) {
	if world.Rank() == 1 {
		check(world.Barrier())
	}
	sends := startAll(n, func(i int) (mpi.Request, error) { return mpi.Isend(world, nothing, 0, i) })
	if world.Rank() == 0 {
		check(world.Barrier())
		for i := range 2 * n {
			must(mpi.Recv(world, nothing, 1-i/n, mpi.AnyTag))
		}
	}
	check(mpi.WaitAll(sends...))
}

// All of one sender's messages arrive before the next one's, and rank 0 takes one from each in turn.
func receiveInTurn(world *mpi.Comm, n int) {
	var sends []mpi.Request
	for sender := 1; sender < world.Size(); sender++ {
		if world.Rank() == sender {
			sends = startAll(n, func(int) (mpi.Request, error) { return mpi.Isend(world, nothing, 0, 0) })
		}
		check(world.Barrier())
	}
	for i := 0; i < n && world.Rank() == 0; i++ {
		for sender := 1; sender < world.Size(); sender++ {
			must(mpi.Recv(world, nothing, sender, mpi.AnyTag))
		}
	}
	check(mpi.WaitAll(sends...))
}

// The receives start in the opposite order to the sends.
func startPartitioned(tagStep int) func(*mpi.Comm, int) {
	return func(world *mpi.Comm, n int) {
		if world.Rank() == 1 {
			receives := make([]*mpi.PartitionedRecv, n)
			for i := range receives {
				receives[i] = must(mpi.PrecvInit(world, nothing, 1, 0, i*tagStep))
			}
			check(mpi.WaitAll(startAll(n, func(i int) (mpi.Request, error) { return receives[n-1-i].Start() })...))
			return
		}
		check(mpi.WaitAll(startAll(n, func(i int) (mpi.Request, error) {
			send := must(mpi.PsendInit(world, nothing, 1, 1, i*tagStep))
			return must(send.Start()), send.Ready(0)
		})...))
	}
}

func attachBackwards(_ *mpi.Comm, n int) {
	var regions osc.Regions
	memory := make([]byte, 1)
	for i := range n {
		check(regions.Attach(int64(n-1-i), memory, nil))
	}
	for i := range n {
		check(regions.Detach(int64(i)))
	}
}

// Each call must read its array, so the unit is an entry of one call.
func waitForAnyUntilNoneIsLeft(world *mpi.Comm, entries int) {
	sends := startAll(int(math.Sqrt(float64(entries))), func(int) (mpi.Request, error) { return mpi.Isend(world, nothing, mpi.ProcNull, 0) })
	for range sends {
		_, _, err := mpi.WaitAny(sends...)
		check(err)
	}
}

func startCollectives(world *mpi.Comm, n int) {
	check(mpi.WaitAll(startAll(n, func(int) (mpi.Request, error) { return mpi.Iallreduce(world, []int{1}, []int{0}, mpi.Sum) })...))
}

func waitTogether(world *mpi.Comm, n int) {
	var waiters sync.WaitGroup
	for i := 0; i < n && world.Rank() == 0; i++ {
		r := must(mpi.Irecv(world, nothing, 1, i))
		waiters.Go(func() { must(r.Wait()) })
	}
	check(world.Barrier())
	for i := 0; i < n && world.Rank() == 1; i++ {
		check(mpi.Ssend(world, nothing, 0, i))
	}
	waiters.Wait()
}

// packBlocks describes irregular blocks, and packs them a fragment at a time.
func packBlocks(_ *mpi.Comm, n int) {
	blocks, element := make([]datatype.Block, n), datatype.Basic(datatype.Opaque, 1, 1)
	for i := range blocks {
		blocks[i] = datatype.Block{Displacement: int64(16*i + i*i%5), Length: int64(1 + i%7), Type: element}
	}
	buf, fragment := must(datatype.Indexed(blocks)).At(unsafe.Pointer(&make([]byte, 16*n)[0]), 0, 1), make([]byte, 1<<10)
	for at := int64(0); at < buf.Size(); at += int64(len(fragment)) {
		buf.Pack(fragment[:min(int64(len(fragment)), buf.Size()-at)], at)
	}
}
