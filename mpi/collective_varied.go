package mpi

import (
	"math"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/coll"
)

// Gatherv is [Gather] for blocks of any lengths. It returns them at the root, and nil elsewhere.
func Gatherv[T any](c *Comm, block []T, root int) ([][]T, error) {
	return varied(c, "Gatherv", coll.Gather, coll.Gatherv, [][]T{block}, root)
}

// Allgatherv is [Gatherv] with the result on every rank.
func Allgatherv[T any](c *Comm, block []T) ([][]T, error) {
	return varied(c, "Allgatherv", coll.Allgather, coll.Allgatherv, [][]T{block}, 0)
}

// Scatterv returns to each rank its own of the root's blocks, which may have any lengths. Other
// ranks may pass nil.
func Scatterv[T any](c *Comm, blocks [][]T, root int) ([]T, error) {
	in, err := varied(c, "Scatterv", coll.Scatter, coll.Scatterv, blocks, root)
	if in == nil {
		return nil, err
	}
	return in[0], nil
}

// Alltoallv sends out[i], of any length, to rank i, and returns what each rank sent to this one.
func Alltoallv[T any](c *Comm, out [][]T) ([][]T, error) {
	return varied(c, "Alltoallv", coll.Alltoall, coll.Alltoallv, out, 0)
}

// NeighborAlltoallv is [NeighborAlltoall] for blocks of any lengths. That of a missing source is empty.
func NeighborAlltoallv[T any](c *Comm, out [][]T) ([][]T, error) {
	return varied(c, "NeighborAlltoallv", coll.NeighborAlltoall, coll.NeighborAlltoallv, out, 0)
}

// varied moves the lengths of the blocks with one operation, and then the blocks with its v form.
func varied[T any](c *Comm, name string, regular, irregular coll.Operation, out [][]T, root int) ([][]T, error) {
	defer c.enter(name).Leave()
	if err := checkElement[T](); err != nil {
		return nil, c.wrap(name, err)
	}
	in, err := allocateBlocks(c, regular, out, root)
	if err != nil {
		return nil, c.wrap(name, err)
	}
	// One block goes in the call's Send or Recv, and a block for each peer goes in its Blocks.
	call := coll.Call{Shape: coll.Shape{Operation: irregular, Root: root}, Blocks: &coll.Blocks{}}
	if regular == coll.Gather || regular == coll.Allgather {
		call.Send = placed(datatype.Of(out[0]))
	} else {
		call.Blocks.Send = buffersOf(out)
	}
	if regular == coll.Scatter && in != nil {
		call.Recv = placed(datatype.Of(in[0]))
	} else {
		call.Blocks.Recv = buffersOf(in)
	}
	if err := c.typed().Collective(&call, elements[T]()); err != nil {
		return nil, c.wrap(name, err)
	}
	return in, nil
}

func buffersOf[T any](blocks [][]T) []datatype.Buffer {
	buffers := make([]datatype.Buffer, len(blocks))
	for i, block := range blocks {
		buffers[i] = placed(datatype.Of(block))
	}
	return buffers
}

// allocateBlocks tells the peers the lengths of out, and returns slices for what they will send.
func allocateBlocks[T any](c *Comm, o coll.Operation, out [][]T, root int) ([][]T, error) {
	sends, recvs, err := c.core().BlockCounts(o, root)
	if err != nil {
		return nil, err
	}
	if sends > 0 && len(out) != sends {
		return nil, errs.New(errs.Count, "there are %d blocks to send, but %d ranks to receive them", len(out), sends)
	}
	mine, theirs := make([]int64, sends), make([]int64, recvs)
	for i := range mine {
		mine[i] = int64(len(out[i]))
	}
	err = c.typed().Collective(&coll.Call{Shape: coll.Shape{Operation: o, Root: root}, Send: datatype.Of(mine), Recv: datatype.Of(theirs)}, elements[int64]())
	if err != nil || recvs == 0 {
		return nil, err
	}
	var total int64
	for _, length := range theirs {
		if length < 0 || length > maxVaried/int64(max(sizeOf[T](), 1))-total {
			return nil, errs.New(errs.Count, "a peer announces %d elements, which memory cannot hold; is it in another call?", length)
		}
		total += length
	}
	all, in := make([]T, total), make([][]T, recvs)
	for i, length := range theirs {
		in[i], all = all[:length:length], all[length:]
	}
	return in, nil
}

// maxVaried bounds the bytes that a call allocates for the lengths that its peers announce.
const maxVaried = min(1<<44, math.MaxInt)
