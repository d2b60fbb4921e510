package capi

import (
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/coll"
)

// collective works out the shape that core would. The buffers must be apart, unless inPlace is set.
// It fills in one field at a time, since copying a struct that has just been written stalls the processor.
func (d *direct) collective(m *comm, o coll.Operation, root int, block int64, send, recv []byte, reduced *dataType, inPlace bool) bool {
	var call coll.Call
	call.Operation, call.Root, call.Bytes, call.InPlace = o, root, block, inPlace
	call.Send, call.Recv = datatype.Bytes(send), datatype.Bytes(recv)
	if reduced != nil {
		call.Op, call.Unit, call.Commutes = d.kernel(4, reduced), reduced.blockSize, true
	}
	if reduced != nil && call.Op == nil || !inPlace && datatype.Overlap(call.Send, call.Recv) {
		return false
	}
	return d.lock() && unlock(m.Direct().Collective(&call))
}

func (d *direct) directBarrier() bool {
	m := commOf(d.handle(0))
	return m != nil && d.collective(m, coll.Barrier, 0, 0, nil, nil, nil, false)
}

func (d *direct) directBcast() bool {
	m := commOf(d.handle(4))
	data, ok := d.data(0)
	return m != nil && ok && d.collective(m, coll.Bcast, d.int(3), int64(len(data)), nil, data, nil, false)
}

func (d *direct) directAllreduce() bool { return d.reduce(coll.Allreduce, commOf(d.handle(5)), 0) }
func (d *direct) directScan() bool      { return d.reduce(coll.Scan, commOf(d.handle(5)), 0) }
func (d *direct) directReduce() bool    { return d.reduce(coll.Reduce, commOf(d.handle(6)), d.int(5)) }

// reduce serves a call that may be in place.
func (d *direct) reduce(o coll.Operation, m *comm, root int) bool {
	t := typeOf(d.handle(3))
	if m == nil || t == nil {
		return false
	}
	var send, recv []byte
	sendable, receivable := true, true
	if o != coll.Reduce || root == m.Rank() {
		recv, receivable = memory(d.args[resultArg], d.args[2], t)
	}
	inPlace := d.args[operandArg] == abiInPlace && len(recv) > 0
	if inPlace {
		send = recv
	} else {
		send, sendable = memory(d.args[operandArg], d.args[2], t)
	}
	return sendable && receivable && d.collective(m, o, root, int64(len(send)), send, recv, t, inPlace)
}

func (d *direct) directAllgather() bool {
	m := commOf(d.handle(6))
	return m != nil && d.move(coll.Allgather, m, 0, 1, m.Size())
}

func (d *direct) directAlltoall() bool {
	m := commOf(d.handle(6))
	return m != nil && d.move(coll.Alltoall, m, 0, m.Size(), m.Size())
}

func (d *direct) directGather() bool {
	m, root := commOf(d.handle(7)), d.int(6)
	return m != nil && d.move(coll.Gather, m, root, 1, int(truth(root == m.Rank()))*m.Size())
}

func (d *direct) directScatter() bool {
	m, root := commOf(d.handle(7)), d.int(6)
	return m != nil && d.move(coll.Scatter, m, root, int(truth(root == m.Rank()))*m.Size(), 1)
}

// move serves a call whose buffers hold so many blocks of one size.
func (d *direct) move(o coll.Operation, m *comm, root, sends, recvs int) bool {
	send, out, sendable := d.blocks(0, sends)
	recv, in, receivable := d.blocks(3, recvs)
	return sendable && receivable && (out == in || sends == 0 || recvs == 0) &&
		d.collective(m, o, root, max(out, in), send, recv, nil, false)
}

// blocks is data for an area that holds its count n times. It also returns the size of one block.
func (d *direct) blocks(i, n int) (data []byte, size int64, ok bool) {
	if n == 0 {
		return nil, 0, true
	}
	t, count := typeOf(d.handle(i+2)), d.args[i+1]
	if t == nil || uint64(count) > maxInt {
		return nil, 0, false
	}
	data, ok = memory(d.args[i], count*int64(n), t)
	return data, count * t.blockSize, ok
}
