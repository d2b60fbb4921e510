package main

import (
	"sync"
	"unsafe"

	"github.com/covey-mpi/covey/mpi"
)

var cases = map[string]struct {
	run   func(b *bench, n int)
	batch int // the case's operation count is a multiple of this
	setUp func(b *bench)
}{
	"latency":    {run: (*bench).latency, batch: 2},
	"strided":    {run: (*bench).strided, batch: 2, setUp: (*bench).makeColumn},
	"persistent": {run: (*bench).persistent, batch: 2, setUp: (*bench).makePersistent},
	"threads":    {run: (*bench).threads, batch: 8 * threads, setUp: (*bench).makeComms},
	"stream":     {run: (*bench).stream, batch: window},
	"match":      {run: (*bench).match, batch: depth},
	"barrier":    {run: (*bench).barrier, batch: 2},
	"allreduce":  {run: (*bench).allreduce, batch: 2},
	"bcast":      {run: (*bench).bcast, batch: 2},
	"alltoall":   {run: (*bench).alltoall, batch: 2},
	"fetchadd":   {run: (*bench).fetchadd, batch: 2, setUp: (*bench).makeCounter},
	"halo":       {run: (*bench).halo, batch: 2},
	"wildcard":   {run: (*bench).wildcard, batch: 2},
	"test":       {run: (*bench).vainTest, batch: 2},
	"fence":      {run: (*bench).fence, batch: 2, setUp: (*bench).makeWindow},
	"dup":        {run: (*bench).dup, batch: 2},
}

func pattern(at, i int) byte { return byte(i + at%251) }

func (b *bench) stamp(p []byte, i int) {
	for at := 1; b.everyByte && at < len(p)-1; at++ {
		p[at] = pattern(at, i)
	}
	p[0], p[len(p)-1] = byte(i), byte(i)
}

func (b *bench) stamped(p []byte, i int) bool {
	for at := 1; b.everyByte && at < len(p)-1; at++ {
		if p[at] != pattern(at, i) && (!b.withHoles || at&8 == 0) {
			return false
		}
	}
	return p[0] == byte(i) && p[len(p)-1] == byte(i)
}

func (b *bench) block(all []byte, i int) []byte { return all[i*b.bytes:][:b.bytes] }

func (b *bench) bounce(n int, buf []byte, c *mpi.Comm) {
	for i := 0; i < n; i += 2 {
		if b.rank == 0 {
			b.stamp(buf, i)
			check(mpi.Send(c, buf, 1, 0))
		}
		must(mpi.Recv(c, buf, 1-b.rank, 0))
		require(b.stamped(buf, i+1-b.rank), "ping-pong")
		if b.rank == 1 {
			b.stamp(buf, i+1)
			check(mpi.Send(c, buf, 0, 0))
		}
	}
}

func (b *bench) latency(n int) { b.bounce(n, b.block(b.out, 0), b.world) }

func (b *bench) makeColumn() {
	b.withHoles = true
	b.column = must(mpi.Strided(doubles(b.out[:2*b.bytes]), b.bytes/8, 1, 2))
}

// strided is bounce with every other double.
func (b *bench) strided(n int) {
	span := b.out[:2*b.bytes-8]
	for i := 0; i < n; i += 2 {
		if b.rank == 0 {
			b.stamp(span, i)
			check(b.column.Send(b.world, 1, 0))
		}
		must(b.column.Recv(b.world, 1-b.rank, 0))
		require(b.stamped(span, i+1-b.rank), "ping-pong")
		if b.rank == 1 {
			b.stamp(span, i+1)
			check(b.column.Send(b.world, 0, 0))
		}
	}
}

func (b *bench) makeComms() {
	for t := range b.comms {
		b.comms[t] = must(b.world.Dup())
	}
}

func (b *bench) threads(n int) {
	var running sync.WaitGroup
	for _, comm := range b.comms {
		running.Go(func() { b.bounce(n/threads, make([]byte, 8, 128), comm) }) // a cache line of its own, as a stack gives
	}
	running.Wait()
}

// stream sends one-way windows of nonblocking messages: message rate when small, bandwidth when large.
func (b *bench) stream(n int) {
	requests := b.requests[:window]
	if b.bytes > 65536 {
		requests = requests[:8]
	}
	for i := 0; i < n; i += len(requests) {
		for w := range requests {
			if b.rank == 0 {
				b.stamp(b.block(b.out, w), i+w)
				requests[w] = must(mpi.Isend(b.world, b.block(b.out, w), 1, 0))
			} else {
				requests[w] = must(mpi.Irecv(b.world, b.block(b.in, w), 0, 0))
			}
		}
		check(mpi.WaitAll(requests...))
		if b.rank == 0 {
			must(mpi.Recv[byte](b.world, nil, 1, 1))
			continue
		}
		for w := range requests {
			require(b.stamped(b.block(b.in, w), i+w), "stream")
		}
		check(mpi.Send[byte](b.world, nil, 0, 1))
	}
}

// match posts depth receives, whose messages arrive in the opposite order.
func (b *bench) match(n int) {
	got, tag := make([]int32, depth), make([]int32, 1)
	for i := 0; i < n; i += depth {
		for t := 0; b.rank == 1 && t < depth; t++ {
			got[t] = -1
			b.requests[t] = must(mpi.Irecv(b.world, got[t:t+1], 0, t))
		}
		check(b.world.Barrier())
		for t := depth - 1; b.rank == 0 && t >= 0; t-- {
			tag[0] = int32(t)
			check(mpi.Send(b.world, tag, 1, t))
		}
		if b.rank == 0 {
			continue
		}
		check(mpi.WaitAll(b.requests[:]...))
		for t := range got {
			require(got[t] == int32(t), "match")
		}
	}
}

// halo is a stencil code's step: four receives, four sends, and one wait for them all.
func (b *bench) halo(n int) {
	requests := b.requests[:2*faces]
	for i := range n {
		for f := range faces {
			requests[f] = must(mpi.Irecv(b.world, b.block(b.in, f), 1-b.rank, f))
		}
		for f := range faces {
			b.stamp(b.block(b.out, f), i+f)
			requests[faces+f] = must(mpi.Isend(b.world, b.block(b.out, f), 1-b.rank, f))
		}
		check(mpi.WaitAll(requests...))
		for f := range faces {
			require(b.stamped(b.block(b.in, f), i+f), "halo")
		}
	}
}

// wildcard is a ping-pong whose receiver knows neither source nor tag, and reads them from the status.
func (b *bench) wildcard(n int) {
	out, in := b.block(b.out, 0), b.block(b.in, 0)
	for i := range n {
		if b.rank == i%2 {
			b.stamp(out, i)
			check(mpi.Send(b.world, out, 1-b.rank, i%100))
			continue
		}
		status := must(mpi.Recv(b.world, in, mpi.AnySource, mpi.AnyTag))
		require(status.Tag == i%100 && status.Count == b.bytes && b.stamped(in, i), "wildcard")
	}
}

// vainTest is what an inner loop does between messages: it asks who it is, and tests a receive in vain.
func (b *bench) vainTest(n int) {
	request := must(mpi.Irecv(b.world, b.in[:1], 1-b.rank, 0))
	for range n {
		_, done, err := request.Test()
		require(b.world.Rank() == b.rank && !done && err == nil, "test")
	}
	check(b.world.Barrier())
	check(mpi.Send(b.world, b.out[:1], 1-b.rank, 0))
	must(request.Wait())
}

func (b *bench) makeWindow() {
	b.exposed = must(mpi.NewWindow(b.world, b.in[:2*b.bytes]))
	check(b.exposed.Fence())
}

// fence puts to the other rank between fences, in a window over the program's own memory.
func (b *bench) fence(n int) {
	out := b.block(b.out, 0)
	for i := range n {
		b.stamp(out, i)
		check(b.exposed.Put(out, 1-b.rank, i%2*b.bytes))
		check(b.exposed.Fence())
		require(b.stamped(b.block(b.in, i%2), i), "fence")
	}
}

func (b *bench) barrier(n int) {
	for range n {
		check(b.world.Barrier())
	}
}

func doubles(p []byte) []float64 {
	return unsafe.Slice((*float64)(unsafe.Pointer(&p[0])), len(p)/8)
}

func (b *bench) makePersistent() {
	b.allreduceInit = must(mpi.AllreduceInit(b.world, doubles(b.out[:b.bytes]), doubles(b.in[:b.bytes]), mpi.Sum))
}

func (b *bench) allreduce(n int)  { b.sum(n, false) }
func (b *bench) persistent(n int) { b.sum(n, true) }

func (b *bench) sum(n int, persistent bool) {
	x, y := doubles(b.out[:b.bytes]), doubles(b.in[:b.bytes])
	last := len(x) - 1
	for i := range n {
		x[0], x[last] = float64(i+b.rank), float64(i+b.rank)
		for at := 1; b.everyByte && at < last; at++ {
			x[at] = float64(i + b.rank + at)
		}
		if persistent {
			must(must(b.allreduceInit.Start()).Wait())
		} else {
			check(mpi.Allreduce(b.world, x, y, mpi.Sum))
		}
		want := float64(i*b.size + b.size*(b.size-1)/2)
		require(y[0] == want && y[last] == want, "allreduce")
		for at := 1; b.everyByte && at < last; at++ {
			require(y[at] == want+float64(at*b.size), "allreduce")
		}
	}
}

func (b *bench) bcast(n int) {
	data := b.block(b.out, 0)
	for i := range n {
		root := i % b.size
		if b.rank == root {
			b.stamp(data, i)
		}
		check(mpi.Bcast(b.world, data, root))
		require(b.stamped(data, i), "bcast")
	}
}

func (b *bench) alltoall(n int) {
	for i := range n {
		for r := range b.size {
			b.stamp(b.block(b.out, r), i+b.rank+2*r)
		}
		check(mpi.Alltoall(b.world, b.out[:b.size*b.bytes], b.in[:b.size*b.bytes]))
		for r := range b.size {
			require(b.stamped(b.block(b.in, r), i+r+2*b.rank), "alltoall")
		}
	}
}

func (b *bench) makeCounter() {
	b.counter = must(mpi.AllocateWindow[int64](b.world, 1))
	check(b.counter.LockAll())
}

func (b *bench) fetchadd(n int) {
	for i := 0; b.rank == 0 && i < n; i++ {
		old := must(b.counter.Fetch(1, 1, 0, mpi.UpdateSum))
		check(b.counter.Flush(1))
		require(old == b.counted, "fetchadd")
		b.counted++
	}
	check(b.world.Barrier())
}

func (b *bench) dup(n int) {
	for range n {
		check(must(b.world.Dup()).Free())
	}
}
