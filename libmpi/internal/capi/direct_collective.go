package capi

import (
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/coll"
)

// These describe a call to core as the methods collName do. Both must give it the same Shape, since a general
// call may go on from any step. They fill in one field at a time, since
// copying a struct that has just been written stalls the processor.

func (d *direct) collective(m *comm, call *coll.Call) bool {
	return d.lock() && unlock(d.collectiveLocked(m, call))
}

func (d *direct) collectiveLocked(m *comm, call *coll.Call) bool {
	if d.requestArg == 0 {
		return m.Direct().Collective(call)
	}
	r, out := m.Direct().SpareCollective(), output[handle](d, int(d.requestArg))
	t := claimLocked(r, m)
	return t != nil && out != nil && m.Direct().Icollective(call) && t.publishLocked(r, out)
}

// nonblocking makes the next method start its call, whose request is argument i. It returns d.
func (d *direct) nonblocking(i uint8) *direct {
	d.requestArg = i
	return d
}

func (d *direct) directIbarrier() bool            { return d.nonblocking(1).directBarrier() }
func (d *direct) directIbcast() bool              { return d.nonblocking(5).directBcast() }
func (d *direct) directIreduce() bool             { return d.nonblocking(7).directReduce() }
func (d *direct) directIallreduce() bool          { return d.nonblocking(6).directAllreduce() }
func (d *direct) directIscan() bool               { return d.nonblocking(6).directScan() }
func (d *direct) directIexscan() bool             { return d.nonblocking(6).directExscan() }
func (d *direct) directIreduceScatterBlock() bool { return d.nonblocking(6).directReduceScatterBlock() }
func (d *direct) directIgather() bool             { return d.nonblocking(8).directGather() }
func (d *direct) directIscatter() bool            { return d.nonblocking(8).directScatter() }
func (d *direct) directIallgather() bool          { return d.nonblocking(7).directAllgather() }
func (d *direct) directIalltoall() bool           { return d.nonblocking(7).directAlltoall() }
func (d *direct) directIneighborAllgather() bool  { return d.nonblocking(7).directNeighborAllgather() }
func (d *direct) directIneighborAlltoall() bool   { return d.nonblocking(7).directNeighborAlltoall() }

func (d *direct) directBarrier() bool {
	var call coll.Call
	m := commOf(d.handle(0))
	return m != nil && d.collective(m, &call)
}

func (d *direct) directBcast() bool {
	var call coll.Call
	m := commOf(d.handle(4))
	buf, ok := d.buffer(0, false)
	call.Operation, call.Root, call.Recv = coll.Bcast, d.int(3), buf
	return m != nil && ok && buf.Contiguous() && d.collective(m, &call)
}

func (d *direct) directAllreduce() bool {
	return d.reduce(coll.Allreduce, commOf(d.handle(5)), 0, d.args[2], d.args[2])
}
func (d *direct) directScan() bool {
	return d.reduce(coll.Scan, commOf(d.handle(5)), 0, d.args[2], d.args[2])
}

func (d *direct) directExscan() bool {
	m := commOf(d.handle(5))
	return m != nil && d.args[operandArg] != d.args[resultArg] && d.reduce(coll.Exscan, m, 0, d.args[2], d.args[2]*int64(min(m.Rank(), 1)))
}

func (d *direct) directReduce() bool {
	m, root := commOf(d.handle(6)), d.int(5)
	if m != nil && m.Rank() == root {
		return d.reduce(coll.Reduce, m, root, d.args[2], d.args[2])
	}
	return d.args[operandArg] != abiInPlace && d.reduce(coll.Reduce, m, root, d.args[2], 0)
}

func (d *direct) directReduceScatterBlock() bool {
	m := commOf(d.handle(5))
	return m != nil && uint64(d.args[2]) <= maxInt && d.reduce(coll.ReduceScatterBlock, m, 0, d.args[2]*int64(m.Size()), d.args[2])
}

func (d *direct) directReduceScatter() bool {
	m := commOf(d.handle(5))
	if m == nil {
		return false
	}
	counts, ok := d.perPeer(2, m.Size())
	var total int64
	for _, count := range counts {
		total, ok = total+int64(count), ok && count >= 0
	}
	return ok && d.reduce(coll.ReduceScatter, m, 0, total, int64(counts[m.Rank()]))
}

// reduce serves a call with so many operands and results on this rank.
func (d *direct) reduce(o coll.Operation, m *comm, root int, operands, results int64) bool {
	var call coll.Call
	t := typeOf(d.handle(3))
	call.Operation, call.Root, call.Op, call.Commutes, call.Apart = o, root, d.kernel(4, t), true, d.args[operandArg] != abiInPlace
	from := d.args[resultArg]
	if call.Apart {
		from = d.args[operandArg]
	}
	send, sendable := directBuffer(from, operands, d.handle(3), false)
	recv, receivable := directBuffer(d.args[resultArg], results, d.handle(3), false)
	if m == nil || call.Op == nil || !sendable || !receivable || !d.lock() {
		return false
	}
	call.Unit, call.Send, call.Recv = t.Size(), send, recv
	if o == coll.ReduceScatter {
		counts, _ := d.perPeer(2, m.Size())
		call.Blocks = &directBlocks
		directBlocks.Sizes = directBlocks.Sizes[:len(counts)]
		for i, count := range counts {
			directBlocks.Sizes[i] = int64(count) * t.Size()
		}
	}
	return unlock(d.collectiveLocked(m, &call))
}

func (d *direct) directGather() bool            { return d.move(coll.Gather, d.int(6), 7) }
func (d *direct) directScatter() bool           { return d.move(coll.Scatter, d.int(6), 7) }
func (d *direct) directAllgather() bool         { return d.move(coll.Allgather, 0, 6) }
func (d *direct) directAlltoall() bool          { return d.move(coll.Alltoall, 0, 6) }
func (d *direct) directNeighborAllgather() bool { return d.move(coll.NeighborAllgather, 0, 6) }
func (d *direct) directNeighborAlltoall() bool  { return d.move(coll.NeighborAlltoall, 0, 6) }

// blockCounts returns a nil communicator unless argument i is one on which a direct call can make the call.
func (d *direct) blockCounts(i int, o coll.Operation, root int) (m *comm, sends, recvs int) {
	m = commOf(d.handle(i))
	if m == nil {
		return nil, 0, 0
	}
	sends, recvs, ok := m.Direct().BlockCounts(o, root)
	if !ok {
		return nil, 0, 0
	}
	return m, sends, recvs
}

func (d *direct) asksInPlace(i int, o coll.Operation) bool {
	return d.args[i] == abiInPlace && !o.Neighborly()
}

// move serves a call whose blocks are all of one size.
func (d *direct) move(o coll.Operation, root, commArg int) bool {
	const sendArg, recvArg = 0, 3
	m, sends, recvs := d.blockCounts(commArg, o, root)
	if m == nil {
		return false
	}
	var call coll.Call
	call.Operation, call.Root = o, root
	sendable, receivable := true, true
	switch {
	case o == coll.Scatter && sends > 0 && d.asksInPlace(recvArg, o):
		call.Send, sendable = d.blocks(sendArg, sends)
		call.Recv = ownBlock(call.Send, m)
	case o != coll.Scatter && recvs > 0 && d.asksInPlace(sendArg, o):
		call.Recv, receivable = d.blocks(recvArg, recvs)
		call.Send = call.Recv
		if o != coll.Alltoall {
			call.Send = ownBlock(call.Recv, m)
		}
	default:
		call.Send, sendable = d.blocks(sendArg, sends)
		call.Recv, receivable = d.blocks(recvArg, recvs)
		call.Apart = true
	}
	return sendable && receivable && d.collective(m, &call)
}

// blocks is data for an area that holds its count n times.
func (d *direct) blocks(i, n int) (datatype.Buffer, bool) {
	if n == 0 {
		return datatype.Buffer{}, true
	}
	buf, ok := directBuffer(d.args[i], d.args[i+1]*int64(n), d.handle(i+2), false)
	return buf, ok && buf.Contiguous() && uint64(d.args[i+1]) <= maxInt
}

// maxDirectPeers bounds the lists of an irregular call.
const maxDirectPeers = 128

// directBlocks holds the lists of the direct call that has the rank's lock.
var directBlocks = coll.Blocks{
	Send: make([]datatype.Buffer, maxDirectPeers), Recv: make([]datatype.Buffer, maxDirectPeers), Sizes: make([]int64, maxDirectPeers),
}

// perPeer returns the array of n ints in argument i.
func (d *direct) perPeer(i, n int) ([]int32, bool) {
	first := output[int32](d, i)
	if first == nil || n > maxDirectPeers {
		return nil, false
	}
	return unsafe.Slice(first, n), true
}

// listing is an area of an irregular call, which the call has checked.
type listing struct {
	start                 uintptr
	counts, displacements []int32
	t                     *dataType
}

// list checks the first n blocks of the area in argument i, and tries the first byte of each.
func (d *direct) list(i, n int) (l listing, ok bool) {
	if n == 0 {
		return l, true
	}
	const most = 1 << 16 // so that no block is longer than maxBytes
	counts, counted := d.perPeer(i+1, n)
	displacements, placed := d.perPeer(i+2, n)
	t := typeOf(d.handle(i + 3))
	if !counted || !placed || t == nil || !t.committed.Load() || t.Size() > most || uint64(t.extent()) > maxInt ||
		uintptr(d.args[i]) < firstPage || gpus.possible() {
		return l, false
	}
	lower, _ := t.TrueExtent()
	start := uintptr(d.args[i] + lower)
	for j, count := range counts {
		first := start + uintptr(int64(displacements[j])*t.extent())
		if count < 0 || count > 0 && first < firstPage {
			return l, false
		}
		if count > 0 && t.Size() > 0 {
			touch(first)
		}
	}
	return listing{start, counts, displacements, t}, true
}

// storeLocked describes the blocks in one of the lists of directBlocks.
func (l *listing) storeLocked(list *[]datatype.Buffer) {
	*list = (*list)[:len(l.counts)]
	for j, count := range l.counts {
		lower, _ := l.t.TrueExtent()
		first := l.start + uintptr(int64(l.displacements[j])*l.t.extent())
		(*list)[j].StoreRooted(l.t.At(shm.Pointer(first), -lower, int64(count)))
	}
}

func (d *direct) directGatherv() bool            { return d.moveOne(coll.Gatherv, d.int(7), 8) }
func (d *direct) directScatterv() bool           { return d.moveOne(coll.Scatterv, d.int(7), 8) }
func (d *direct) directAllgatherv() bool         { return d.moveOne(coll.Allgatherv, 0, 7) }
func (d *direct) directNeighborAllgatherv() bool { return d.moveOne(coll.NeighborAllgatherv, 0, 7) }

// moveOne serves an irregular call that has a list of blocks on one side, and this rank's own on the other.
func (d *direct) moveOne(o coll.Operation, root, commArg int) bool {
	m, owns, listed := d.blockCounts(commArg, o, root)
	if o != coll.Scatterv && d.asksInPlace(0, o) && m != nil && m.Size() == 1 { // as in a grid of ranks that is one wide
		return d.lock() && unlock(m.Direct().Alone())
	}
	ownArg, listArg, list, unused := 0, 3, &directBlocks.Recv, &directBlocks.Send
	if o == coll.Scatterv {
		ownArg, listArg, list, unused, owns, listed = 4, 0, unused, list, listed, owns
	}
	var call coll.Call
	var own datatype.Buffer
	all, ok := d.list(listArg, listed)
	call.Operation, call.Root, call.Blocks, call.Apart = o, root, &directBlocks, listed == 0 || !d.asksInPlace(ownArg, o)
	if ok && call.Apart {
		own, ok = d.blocks(ownArg, owns)
	}
	if m == nil || !ok || !d.lock() {
		return false
	}
	all.storeLocked(list)
	*unused = (*unused)[:0]
	if !call.Apart {
		own = (*list)[m.Rank()]
	}
	if o == coll.Scatterv {
		call.Recv = own
	} else {
		call.Send = own
	}
	return unlock(m.Direct().Collective(&call))
}

func (d *direct) directAlltoallv() bool         { return d.moveAll(coll.Alltoallv) }
func (d *direct) directNeighborAlltoallv() bool { return d.moveAll(coll.NeighborAlltoallv) }

// moveAll serves an irregular call that has a list of blocks on each side.
func (d *direct) moveAll(o coll.Operation) bool {
	m, sends, recvs := d.blockCounts(8, o, 0)
	var call coll.Call
	call.Operation, call.Blocks, call.Apart = o, &directBlocks, !d.asksInPlace(0, o)
	const recvArg = 4
	sendArg := recvArg
	if call.Apart {
		sendArg = 0
	}
	send, sendable := d.list(sendArg, sends)
	recv, receivable := d.list(recvArg, recvs)
	if m == nil || !sendable || !receivable || !d.lock() {
		return false
	}
	send.storeLocked(&directBlocks.Send)
	recv.storeLocked(&directBlocks.Recv)
	return unlock(m.Direct().Collective(&call))
}
