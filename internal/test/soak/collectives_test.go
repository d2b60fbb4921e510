package soak

import (
	"fmt"
	"os"
	"slices"

	"github.com/covey-mpi/covey/mpi"
)

// sum returns the bytewise sum of an item of the first so many ranks.
func (r *round) sum(ranks, item, n int) []byte {
	total := make([]byte, n)
	for rank := range ranks {
		for i, b := range r.data(rank, item, n) {
			total[i] += b
		}
	}
	return total
}

// column returns the same part of every rank's item, one after another.
func (r *round) column(item, from, n int) (all []byte) {
	for rank := range r.Size() {
		all = append(all, r.data(rank, item, from+n)[from:]...)
	}
	return all
}

// call is a collective in each of its forms. Want gives this rank's result when the ranks send an item.
type call struct {
	want       func(item int) []byte
	blocking   func() error
	persistent func() (*mpi.Persistent, error)
	immediate  func() (mpi.Request, error) // if it has that form
}

// calls describes the collectives on blocks of n bytes.
func (r *round) calls(out, in []byte, n, root int) []call {
	c, me, size, sum := r.Comm, r.Rank(), r.Size(), mpi.Sum[byte]
	one, result, shared := out[:n], in[:n], in[:n]
	if me == root {
		shared = one
	}
	only := func(ok bool, want []byte) []byte {
		if !ok {
			return nil
		}
		return want
	}
	type plan = *mpi.Persistent
	return []call{
		{func(int) []byte { return nil }, c.Barrier, c.BarrierInit, c.Ibarrier},
		{
			func(i int) []byte { return r.sum(size, i, n) },
			func() error { return mpi.Allreduce(c, one, result, sum) },
			func() (plan, error) { return mpi.AllreduceInit(c, one, result, sum) },
			func() (mpi.Request, error) { return mpi.Iallreduce(c, one, result, sum) },
		},
		{
			func(i int) []byte { return only(me != root, r.data(root, i, n)) },
			func() error { return mpi.Bcast(c, shared, root) },
			func() (plan, error) { return mpi.BcastInit(c, shared, root) },
			func() (mpi.Request, error) { return mpi.Ibcast(c, shared, root) },
		},
		{
			func(i int) []byte { return only(me == root, r.sum(size, i, n)) },
			func() error { return mpi.Reduce(c, one, result, sum, root) },
			func() (plan, error) { return mpi.ReduceInit(c, one, result, sum, root) }, nil,
		},
		{
			func(i int) []byte { return r.sum(me+1, i, n) },
			func() error { return mpi.Scan(c, one, result, sum) },
			func() (plan, error) { return mpi.ScanInit(c, one, result, sum) }, nil,
		},
		{
			func(i int) []byte { return only(me > 0, r.sum(me, i, n)) },
			func() error { return mpi.Exscan(c, one, result, sum) },
			func() (plan, error) { return mpi.ExscanInit(c, one, result, sum) }, nil,
		},
		{
			func(i int) []byte { return r.sum(size, i, (me+1)*n)[me*n:] },
			func() error { return mpi.ReduceScatter(c, out, result, sum) },
			func() (plan, error) { return mpi.ReduceScatterInit(c, out, result, sum) }, nil,
		},
		{
			func(i int) []byte { return only(me == root, r.column(i, 0, n)) },
			func() error { return mpi.Gather(c, one, in, root) },
			func() (plan, error) { return mpi.GatherInit(c, one, in, root) }, nil,
		},
		{
			func(i int) []byte { return r.column(i, 0, n) },
			func() error { return mpi.Allgather(c, one, in) },
			func() (plan, error) { return mpi.AllgatherInit(c, one, in) }, nil,
		},
		{
			func(i int) []byte { return r.data(root, i, (me+1)*n)[me*n:] },
			func() error { return mpi.Scatter(c, out, result, root) },
			func() (plan, error) { return mpi.ScatterInit(c, out, result, root) }, nil,
		},
		{
			func(i int) []byte { return r.column(i, me*n, n) },
			func() error { return mpi.Alltoall(c, out, in) },
			func() (plan, error) { return mpi.AlltoallInit(c, out, in) }, nil,
		},
	}
}

// collective repeats one call, with messages in flight beside it if it does not block.
func (r *round) collective() {
	n, repeats := r.length(longest/2/r.Size()), 1+r.IntN(3)
	out, in := make([]byte, n*r.Size()), space(n*r.Size())
	calls := r.calls(out, in, n, r.IntN(r.Size()))
	c := calls[r.IntN(len(calls))]
	if r.IntN(4) == 0 && n < 100 { // enough for coll sm to take over
		c, repeats = calls[r.IntN(2)], 40
	}
	var start func() (mpi.Request, error)
	switch r.IntN(4) {
	case 0:
		start = must(c.persistent()).Start
	case 1:
		start = c.immediate
	}
	for i := range repeats {
		copy(out, r.data(r.Rank(), i, len(out)))
		if start == nil {
			check(c.blocking())
		} else {
			request := must(start())
			if i == 0 {
				r.persistent()
			}
			r.finish(request)
		}
		r.expect(in, c.want(i))
	}
}

// derive runs another step on a new communicator.
func (r *round) derive() {
	switch r.IntN(5) {
	case 0:
		r.Comm = must(r.Dup())
	case 1:
		c, request, err := r.Idup()
		check(err)
		r.messages()
		r.finish(request)
		r.Comm = c
	case 2:
		r.Comm = must(r.Split(r.Rank()%(1+r.IntN(3)), r.whim.IntN(4)))
	case 3:
		if r.Comm = must(r.Sub(r.Perm(r.Size())[:1+r.IntN(r.Size())], 0)); r.Comm == nil {
			return
		}
	case 4:
		r.Comm = r.merged()
	}
	c := r.Comm
	r.world = c // the ranks that are left out no longer draw the same numbers
	r.run()
	check(c.Free())
}

// merged parts the even ranks from the odd, and joins them again.
func (r *round) merged() *mpi.Comm {
	side := r.Rank() % 2
	half := must(r.Split(side, 0))
	if r.Size() == 1 {
		return half
	}
	inter := must(half.Intercomm(0, r.Comm, 1-side, 0))
	whole := must(inter.Merge(side == 0))
	check(inter.Free())
	check(half.Free())
	return whole
}

// window stores in a neighbour, and reads that back, under one of the three kinds of epoch.
func (r *round) window() {
	dest, source := r.ring()
	n, epoch := 1+r.length(longest/4), r.IntN(3)
	var w *mpi.Window[byte]
	if r.IntN(2) == 0 {
		w = must(mpi.AllocateWindow[byte](r.Comm, n+1))
	} else {
		w = must(mpi.NewWindow(r.Comm, make([]byte, n+1)))
	}
	in := space(n)
	for _, access := range []func() error{
		func() error { return w.Put(r.data(r.Rank(), 0, n), dest, 0) },
		func() error { return w.Accumulate(r.data(r.Rank(), 1, n), nil, dest, 0, mpi.UpdateBitXor) },
		func() error { return w.Get(in, dest, 0) },
	} {
		for _, f := range [][]func() error{
			{w.Fence, access, w.Fence},
			{func() error { return w.Lock(dest) }, access, func() error { return w.Unlock(dest) }},
			{func() error { return w.Post(source) }, func() error { return w.Start(dest) }, access, w.Complete, w.Wait},
		}[epoch] {
			check(f())
		}
	}
	want := r.mine(0, n)
	for i, b := range r.data(r.Rank(), 1, n) {
		want[i] ^= b
	}
	r.expect(in, want)
	r.drawTickets(w, n)
	check(w.Free())
}

// drawTickets has every rank add one to the same counter.
func (r *round) drawTickets(w *mpi.Window[byte], at int) {
	check(r.Barrier())
	check(w.LockShared(0))
	tickets := make([]byte, r.Size())
	mine := must(w.Fetch(1, 0, at, mpi.UpdateSum))
	check(w.Unlock(0))
	check(mpi.Allgather(r.Comm, []byte{mine}, tickets))
	slices.Sort(tickets)
	for i, ticket := range tickets {
		r.require(int(ticket) == i, "the tickets are %v", tickets)
	}
}

const filePrefix = "soak-data-"

// file writes a stripe of columns from each rank, and reads the neighbour's.
func (r *round) file() {
	_, source := r.ring()
	rows, width, pid := 1+r.IntN(8), 1+r.length(16<<10), []int{os.Getpid()}
	check(mpi.Bcast(r.Comm, pid, 0))
	name := fmt.Sprint(filePrefix, pid[0], "-", r.number)
	f := must(mpi.OpenFile(r.Comm, name, os.O_RDWR|os.O_CREATE|os.O_EXCL))
	shape, box, in := []int{rows, width * r.Size()}, []int{rows, width}, space(rows*width)
	check(mpi.WriteSubarray(f, 0, r.mine(0, rows*width), shape, []int{0, width * r.Rank()}, box))
	check(r.Barrier())
	check(mpi.ReadSubarray(f, 0, in, shape, []int{0, width * source}, box))
	r.expect(in, r.data(source, 0, rows*width))
	in = space(width)
	must(f.ReadAt(in, int64(width*source)))
	r.expect(in, r.data(source, 0, width))
	check(f.Close())
	if r.Rank() == 0 {
		check(os.Remove(name))
	}
}
