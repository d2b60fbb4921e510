package capi

import (
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/op"
	"github.com/covey-mpi/covey/internal/mca/coll"
)

// Each method here works out the shape that core would, for buffers that are apart unless it says otherwise.

func (d *direct) collective(m *comm, shape coll.Shape, send, recv []byte, kernel op.Func) bool {
	call := coll.Call{Shape: shape, Send: datatype.Bytes(send), Recv: datatype.Bytes(recv), Op: kernel}
	if !shape.InPlace && datatype.Overlap(call.Send, call.Recv) {
		return false
	}
	return d.lock() && unlock(m.Direct().Collective(&call))
}

func (d *direct) directBarrier() bool {
	m := commOf(d.handle(0))
	return m != nil && d.collective(m, coll.Shape{Operation: coll.Barrier}, nil, nil, nil)
}

func (d *direct) directBcast() bool {
	m := commOf(d.handle(4))
	data, ok := d.data(0)
	return m != nil && ok && d.collective(m, coll.Shape{Operation: coll.Bcast, Root: d.int(3), Bytes: int64(len(data))}, nil, data, nil)
}

func (d *direct) directAllreduce() bool { return d.reduce(coll.Allreduce, commOf(d.handle(5)), 0) }
func (d *direct) directScan() bool      { return d.reduce(coll.Scan, commOf(d.handle(5)), 0) }
func (d *direct) directReduce() bool    { return d.reduce(coll.Reduce, commOf(d.handle(6)), d.int(5)) }

// reduce serves a call that may be in place.
func (d *direct) reduce(o coll.Operation, m *comm, root int) bool {
	t := typeOf(d.handle(3))
	kernel := d.kernel(4, t)
	if m == nil || kernel == nil {
		return false
	}
	shape := coll.Shape{Operation: o, Root: root, Commutes: true, Unit: t.blockSize, Bytes: d.args[2] * t.blockSize}
	var send, recv []byte
	sendable, receivable := true, true
	if o != coll.Reduce || root == m.Rank() {
		recv, receivable = memory(d.args[resultArg], d.args[2], t)
	}
	if d.args[operandArg] == abiInPlace && len(recv) > 0 {
		send, shape.InPlace = recv, true
	} else {
		send, sendable = memory(d.args[operandArg], d.args[2], t)
	}
	return sendable && receivable && d.collective(m, shape, send, recv, kernel)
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
		d.collective(m, coll.Shape{Operation: o, Root: root, Bytes: max(out, in)}, send, recv, nil)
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
