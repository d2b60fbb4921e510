package mpi

import (
	"math"
	"slices"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/coll"
)

// Gatherv is [Gather] for blocks of any lengths. It returns them at the root, and nil elsewhere.
func Gatherv[T any](c *Comm, block []T, root int) ([][]T, error) {
	return varied(c, "Gatherv", coll.Gather, [][]T{block}, root)
}

// Allgatherv is [Gatherv] with the result on every rank.
func Allgatherv[T any](c *Comm, block []T) ([][]T, error) {
	return varied(c, "Allgatherv", coll.Allgather, [][]T{block}, 0)
}

// Scatterv returns to each rank its own of the root's blocks, which may have any lengths. Other
// ranks may pass nil.
func Scatterv[T any](c *Comm, blocks [][]T, root int) ([]T, error) {
	in, err := varied(c, "Scatterv", coll.Scatter, blocks, root)
	if in == nil {
		return nil, err
	}
	return in[0], nil
}

// Alltoallv sends out[i], of any length, to rank i, and returns what each rank sent to this one.
func Alltoallv[T any](c *Comm, out [][]T) ([][]T, error) {
	return varied(c, "Alltoallv", coll.Alltoall, out, 0)
}

// NeighborAlltoallv is [NeighborAlltoall] for blocks of any lengths. That of a missing source is empty.
func NeighborAlltoallv[T any](c *Comm, out [][]T) ([][]T, error) {
	return varied(c, "NeighborAlltoallv", coll.NeighborAlltoall, out, 0)
}

func varied[T any](c *Comm, name string, o coll.Operation, out [][]T, root int) ([][]T, error) {
	if err := checkElement[T](); err != nil {
		return nil, c.wrap(name, err)
	}
	if c.ctx != nil {
		out = slices.Clone(out)
		for i, block := range out {
			out[i] = cloneOf(block)
		}
	}
	return abandonable(c, name, func() ([][]T, error) { return moveVaried(c, o, out, root) })
}

// cloneOf is slices.Clone for a slice that may be in a GPU's memory.
func cloneOf[T any](s []T) []T {
	clone := make([]T, len(s))
	datatype.Copy(datatype.Of(clone), placed(datatype.Of(s)))
	return clone
}

var irregularForms = [coll.Operations]coll.Operation{
	coll.Gather: coll.Gatherv, coll.Allgather: coll.Allgatherv, coll.Scatter: coll.Scatterv,
	coll.Alltoall: coll.Alltoallv, coll.NeighborAlltoall: coll.NeighborAlltoallv,
}

// moveVaried moves the lengths of the blocks with an operation, and then the blocks with its irregular form.
func moveVaried[T any](c *Comm, o coll.Operation, out [][]T, root int) ([][]T, error) {
	in, err := allocateBlocks(c, o, out, root)
	if err != nil {
		return nil, err
	}
	var block []T
	if o == coll.Scatter && len(in) > 0 {
		block = in[0]
	} else if o != coll.Scatter && len(out) > 0 {
		block = out[0]
	}
	call := coll.Call{Shape: coll.Shape{Operation: irregularForms[o], Root: root}, Blocks: blockLists.Get().(*coll.Blocks)}
	defer releaseLists(call.Blocks)
	if err := fillIrregular(c, &call, block, out, in); err != nil {
		return nil, err
	}
	if err := c.typed().Collective(&call, elements[T]()); err != nil {
		return nil, err
	}
	return in, nil
}

// allocateBlocks tells the peers the lengths of out, and returns slices for what they will send.
func allocateBlocks[T any](c *Comm, o coll.Operation, out [][]T, root int) ([][]T, error) {
	sends, recvs, err := c.core().BlockCounts(o, root)
	if err != nil {
		return nil, err
	}
	if sends > 0 && len(out) != sends {
		return nil, errBlocksToSend(len(out), sends)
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
		if err := checkAnnounced[T](length, total); err != nil {
			return nil, err
		}
		total += length
	}
	all, in := make([]T, total), make([][]T, recvs)
	for i, length := range theirs {
		in[i], all = all[:length:length], all[length:]
	}
	return in, nil
}

// checkAnnounced checks a length from a peer, before it is allocated beside some other elements.
func checkAnnounced[T any](length, others int64) error {
	if length < 0 || length > maxVaried/int64(max(sizeOf[T](), 1))-others {
		return errs.New(errs.Count, "a peer announces %d elements, which memory cannot hold; is it in another call?", length)
	}
	return nil
}

// maxVaried bounds the bytes that a call allocates for the lengths that its peers announce.
const maxVaried = min(1<<44, math.MaxInt)
