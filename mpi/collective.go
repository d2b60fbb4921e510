package mpi

import (
	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/op"
	"github.com/covey-mpi/covey/internal/mca/coll"
)

// Root is what the root of a collective call on an intercommunicator gives as the root. The rest
// of its group gives [ProcNull], and the other group gives the root's rank.
//
// On an intercommunicator all data goes from one group to the other, and no call is in place.
const Root = core.Root

// Barrier returns once every rank of c has called it.
//
// Like every collective call, it must be made by all ranks of c, in the same order.
func (c *Comm) Barrier() error {
	return c.collective("Barrier", &coll.Call{Shape: coll.Shape{Operation: coll.Barrier}}, nil, 1)
}

// Bcast copies the root's data to the data of every other rank, which is equally long.
func Bcast[T any](c *Comm, data []T, root int) error {
	return collective(c, "Bcast", coll.Bcast, nil, data, nil, root)
}

// Reduce combines the data of all ranks, element by element, into the root's result. Other
// ranks may pass a nil result. Data and result may be the same slice.
func Reduce[T any](c *Comm, data, result []T, op Op[T], root int) error {
	return collective(c, "Reduce", coll.Reduce, data, result, op, root)
}

// Allreduce is [Reduce] with the result on every rank, the same to the last bit.
func Allreduce[T any](c *Comm, data, result []T, op Op[T]) error {
	return collective(c, "Allreduce", coll.Allreduce, data, result, op, 0)
}

// Scan gives each rank the combination of its own data and that of all lower ranks. Data and
// result may be the same slice.
func Scan[T any](c *Comm, data, result []T, op Op[T]) error {
	return collective(c, "Scan", coll.Scan, data, result, op, 0)
}

// Exscan is [Scan] without a rank's own data. It leaves the result of rank 0 as it is.
func Exscan[T any](c *Comm, data, result []T, op Op[T]) error {
	return collective(c, "Exscan", coll.Exscan, data, result, op, 0)
}

// ReduceScatter combines the data of all ranks, and cuts the result into an equal block for each.
// The block may be the start of data.
func ReduceScatter[T any](c *Comm, data, block []T, op Op[T]) error {
	return collective(c, "ReduceScatter", coll.ReduceScatterBlock, data, block, op, 0)
}

// Gather puts the blocks of all ranks, which are equally long, one after another in the root's
// all. Other ranks may pass a nil all. The root's block may already be in its place in all.
func Gather[T any](c *Comm, block, all []T, root int) error {
	return collective(c, "Gather", coll.Gather, block, all, nil, root)
}

// Allgather is [Gather] with the result on every rank.
func Allgather[T any](c *Comm, block, all []T) error {
	return collective(c, "Allgather", coll.Allgather, block, all, nil, 0)
}

// Scatter cuts the root's all into a block for each rank. Other ranks may pass a nil all. The
// root's block may be its own place in all.
func Scatter[T any](c *Comm, all, block []T, root int) error {
	return collective(c, "Scatter", coll.Scatter, all, block, nil, root)
}

// Alltoall cuts out and in into a block for each rank, and sends block j of rank i's out to block
// i of rank j's in. They may be the same slice.
func Alltoall[T any](c *Comm, out, in []T) error {
	return collective(c, "Alltoall", coll.Alltoall, out, in, nil, 0)
}

// NeighborAllgather sends block to each of this rank's destinations in the topology of c, and cuts
// in into a block from each of its sources. On a grid both are, for each dimension, the rank before
// and then the rank after; the block of one that is missing stays as it is.
func NeighborAllgather[T any](c *Comm, block, in []T) error {
	return collective(c, "NeighborAllgather", coll.NeighborAllgather, block, in, nil, 0)
}

// NeighborAlltoall is [NeighborAllgather], but it cuts out into a block for each destination.
func NeighborAlltoall[T any](c *Comm, out, in []T) error {
	return collective(c, "NeighborAlltoall", coll.NeighborAlltoall, out, in, nil, 0)
}

func collective[T any](c *Comm, name string, o coll.Operation, send, recv []T, f Op[T], root int) error {
	call := coll.Call{Shape: coll.Shape{Operation: o, Root: root}}
	if err := fillCall(c, &call, send, recv, f); err != nil {
		return c.wrap(name, err)
	}
	return c.collective(name, &call, describer[T](f), sizeOf[T]())
}

// collective makes a blocking call on elements of a size.
func (c *Comm) collective(name string, call *coll.Call, d core.Describer, size int) error {
	if c.limited() {
		return c.limitedCollective(name, *call, d, size)
	}
	thread := c.enter(name)
	err := c.typed().Collective(call, d)
	thread.Leave()
	return c.wrapSized(name, size, err)
}

var errNilOp = errs.New(errs.Op, "the reduction is nil")

// fillCall gives a call its data, and checks what the core, which sees only bytes, cannot.
func fillCall[T any](c *Comm, call *coll.Call, send, recv []T, f Op[T]) error {
	call.Send, call.Recv = placed(datatype.Of(send)), placed(datatype.Of(recv))
	if call.Operation.Reduces() {
		if f == nil {
			return errNilOp
		}
		call.Op, call.Unit = op.Kernel[T](f), int64(sizeOf[T]())
		call.Commutes = (c.Size() > 2 || c.core().Inter()) && commutes(f) // two ranks gain nothing from it
	}
	if call.Operation >= coll.ReduceScatterBlock && call.Blocks == nil {
		if err := c.checkBlocks(call, len(send), len(recv)); err != nil {
			return err
		}
	}
	return checkElement[T]()
}

// checkBlocks reports slices that would be cut in the middle of an element.
func (c *Comm) checkBlocks(call *coll.Call, sendLength, recvLength int) error {
	sends, recvs, err := c.core().BlockCounts(call.Operation, call.Root)
	for _, cut := range [2][2]int{{sendLength, sends}, {recvLength, recvs}} {
		if length, blocks := cut[0], cut[1]; blocks > 1 && length%blocks != 0 {
			return errs.New(errs.Count, "%d elements do not divide among %d ranks", length, blocks)
		}
	}
	return err
}
