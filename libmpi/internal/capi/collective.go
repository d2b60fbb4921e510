package capi

import (
	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/coll"
)

// A method collName implements the blocking, nonblocking and persistent forms of a function.

// form tells them apart. The zero value is the blocking form.
type form struct {
	request    *handle
	persistent bool
	callsC     bool // its reduction is not written in Go
}

func nonblocking(request *handle) form         { return form{request: request} }
func persistent(_ *info, request *handle) form { return form{request: request, persistent: true} }

// run makes a collective call, unless one of its arguments was bad.
func (c *call) run(m *comm, call *coll.Call, f form) error {
	if c.err == nil && call.Apart && openMPIThrow.Load() != 0 {
		c.err = separate(call, f)
	}
	switch {
	case c.err != nil:
		return c.err
	case f.request == nil:
		return m.Typed().Collective(call, c.describer())
	case !f.persistent:
		ref, err := m.Typed().Icollective(call, c.describer())
		return c.publish(ref, err, f.request)
	}
	p, err := m.Typed().CollectiveInit(call, c.describer())
	var direct *transfer
	if err == nil && p.Collective != nil && !f.callsC {
		direct = &transfer{comm: m, collective: p.Collective}
	}
	return c.publishPersistent(p, err, direct, f.request)
}

// blockCounts is the communicator's BlockCounts, with its error as that of a bad argument.
func (c *call) blockCounts(m *comm, o coll.Operation, root int) (send, recv int) {
	send, recv, c.err = m.BlockCounts(o, root)
	return send, recv
}

// asksInPlace reports whether an address is MPI_IN_PLACE, where that is allowed.
func (c *call) asksInPlace(i int, m *comm, o coll.Operation) bool {
	return c.inPlace(area(i)) && !m.Inter() && !o.Neighborly()
}

// used is blocks, for an area that may play no part on this rank.
func (c *call) used(a area, blocks int) datatype.Buffer {
	if blocks == 0 {
		return datatype.Buffer{}
	}
	return c.blocks(a, blocks)
}

func (c *call) collBarrier(m *comm, f form) error {
	return c.run(m, &coll.Call{Shape: coll.Shape{Operation: coll.Barrier}}, f)
}

func (c *call) collBcast(buf area, root int, m *comm, f form) error {
	_, blocks := c.blockCounts(m, coll.Bcast, root)
	return c.run(m, &coll.Call{Shape: coll.Shape{Operation: coll.Bcast, Root: root}, Recv: c.used(buf, blocks)}, f)
}

func (c *call) collGather(send, recv area, root int, m *comm, f form) error {
	return c.move(coll.Gather, send, recv, root, m, f)
}

func (c *call) collScatter(send, recv area, root int, m *comm, f form) error {
	return c.move(coll.Scatter, send, recv, root, m, f)
}

func (c *call) collAllgather(send, recv area, m *comm, f form) error {
	return c.move(coll.Allgather, send, recv, 0, m, f)
}

func (c *call) collAlltoall(send, recv area, m *comm, f form) error {
	return c.move(coll.Alltoall, send, recv, 0, m, f)
}

func (c *call) collNeighborAllgather(send, recv area, m *comm, f form) error {
	return c.move(coll.NeighborAllgather, send, recv, 0, m, f)
}

func (c *call) collNeighborAlltoall(send, recv area, m *comm, f form) error {
	return c.move(coll.NeighborAlltoall, send, recv, 0, m, f)
}

// move makes a call whose blocks are all of one size.
func (c *call) move(o coll.Operation, send, recv area, root int, m *comm, f form) error {
	call := coll.Call{Shape: coll.Shape{Operation: o, Root: root}}
	sends, recvs := c.blockCounts(m, o, root)
	switch {
	case o == coll.Scatter && sends > 0 && c.asksInPlace(int(recv), m, o):
		call.Send = c.blocks(send, sends)
		call.Recv = ownBlock(call.Send, m)
	case o != coll.Scatter && recvs > 0 && c.asksInPlace(int(send), m, o):
		call.Recv = c.blocks(recv, recvs)
		call.Send = call.Recv
		if o != coll.Alltoall {
			call.Send = ownBlock(call.Recv, m)
		}
	default:
		call.Send, call.Recv, call.Apart = c.used(send, sends), c.used(recv, recvs), true
	}
	return c.run(m, &call, f)
}

func ownBlock(all datatype.Buffer, m *comm) datatype.Buffer {
	size := all.Size() / int64(m.Size())
	return all.Slice(int64(m.Rank())*size, size)
}

// The buffers of a reduction are these arguments.
const (
	operandArg = 0
	resultArg  = 1
)

func (c *call) collReduce(_, _ uintptr, count int64, t *dataType, o *operation, root int, m *comm, f form) error {
	call := coll.Call{Shape: coll.Shape{Operation: coll.Reduce, Root: root}}
	sends, recvs := c.blockCounts(m, coll.Reduce, root)
	if root == abiProcNull { // it takes no part, so its operation need not suit its type
		t, o = namedType(abiInt), predefinedOps[abiSum]
	}
	return c.reduce(&call, count*int64(sends), count*int64(recvs), recvs > 0, t, o, m, f)
}

func (c *call) collAllreduce(_, _ uintptr, count int64, t *dataType, o *operation, m *comm, f form) error {
	return c.reduce(&coll.Call{Shape: coll.Shape{Operation: coll.Allreduce}}, count, count, true, t, o, m, f)
}

func (c *call) collScan(_, _ uintptr, count int64, t *dataType, o *operation, m *comm, f form) error {
	return c.reduce(&coll.Call{Shape: coll.Shape{Operation: coll.Scan}}, count, count, true, t, o, m, f)
}

func (c *call) collExscan(send, recv uintptr, count int64, t *dataType, o *operation, m *comm, f form) error {
	_, recvs := c.blockCounts(m, coll.Exscan, 0)
	// Rank 0 has no result, but it must not go ahead alone when the others refuse this mistake.
	if send == recv && send >= firstPage && count > 0 && !acceptsAliases() {
		c.fail(errs.Buffer, resultArg, "is also sendbuf; to work in one buffer, give MPI_IN_PLACE")
	}
	return c.reduce(&coll.Call{Shape: coll.Shape{Operation: coll.Exscan}}, count, count*int64(recvs), true, t, o, m, f)
}

func (c *call) collReduceScatterBlock(_, _ uintptr, count int64, t *dataType, o *operation, m *comm, f form) error {
	total, fits := datatype.Multiply(count, int64(m.Size()))
	if !fits {
		c.fail(errs.Count, resultArg+1, "is %d for each of %d ranks, which is more than memory can hold", count, m.Size())
	}
	return c.reduce(&coll.Call{Shape: coll.Shape{Operation: coll.ReduceScatterBlock}}, total, count, true, t, o, m, f)
}

func (c *call) collReduceScatter(_, _ uintptr, counts numbers, t *dataType, o *operation, m *comm, f form) error {
	l := borrowLists()
	defer l.giveBack()
	var total int64
	for _, count := range c.readCounts(l, counts, m.Size()) {
		total += min(count, maxBytes+1-total) // too many for the buffer's check, but not for the sum
		l.Sizes = append(l.Sizes, count*t.Size())
	}
	if c.err != nil {
		return c.err
	}
	call := coll.Call{Shape: coll.Shape{Operation: coll.ReduceScatter}, Blocks: &l.Blocks}
	return c.reduce(&call, total, l.counts[m.Rank()], true, t, o, m, f)
}

// reduce makes a call with so many operands and results on this rank. In place, the operands are
// in the result's buffer.
func (c *call) reduce(call *coll.Call, operands, results int64, mayBeInPlace bool, t *dataType, o *operation, m *comm, f form) (err error) {
	if c.err != nil {
		return c.err
	}
	call.Op, err = o.on(t)
	if err != nil {
		return err
	}
	call.Unit, call.Commutes, call.CallsBack = t.Size(), o.commutes, o.function != 0
	f.callsC = call.CallsBack || !t.goKernels
	if !mayBeInPlace || !c.asksInPlace(operandArg, m, call.Operation) {
		call.Send, call.Recv, call.Apart = c.buffer(operandArg, operands, t), c.buffer(resultArg, results, t), true
		return c.run(m, call, f)
	}
	call.Send = c.buffer(resultArg, operands, t)
	if c.err == nil {
		call.Recv = call.Send.Slice(0, results*t.Size())
	}
	return c.run(m, call, f)
}
