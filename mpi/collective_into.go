package mpi

import (
	"cmp"
	"sync"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/coll"
)

// Cut returns consecutive parts of s that have these lengths, as the blocks of a call such as [AlltoallvInto].
// It panics if s is too short.
func Cut[T any](s []T, lengths []int) [][]T {
	blocks := make([][]T, len(lengths))
	s = s[:len(s):len(s)]
	for i, n := range lengths {
		blocks[i], s = s[:n:n], s[n:]
	}
	return blocks
}

// GathervInto is [Gatherv] into the root's own blocks, one for each rank. Other ranks may pass nil.
//
// In it and the other calls named Into, each block that receives is as long as the one that is sent to it.
// They need no exchange of lengths, and allocate nothing.
func GathervInto[T any](c *Comm, block []T, blocks [][]T, root int) error {
	_, err := irregular(c, "GathervInto", coll.Gatherv, root, block, nil, blocks, true)
	return err
}

// AllgathervInto is [GathervInto] with the result on every rank. A rank's block may be its own among blocks.
func AllgathervInto[T any](c *Comm, block []T, blocks [][]T) error {
	_, err := irregular(c, "AllgathervInto", coll.Allgatherv, 0, block, nil, blocks, true)
	return err
}

// ScattervInto is [Scatterv] into each rank's own block.
func ScattervInto[T any](c *Comm, blocks [][]T, block []T, root int) error {
	_, err := irregular(c, "ScattervInto", coll.Scatterv, root, block, blocks, nil, true)
	return err
}

// AlltoallvInto is [Alltoallv] into the caller's own blocks.
func AlltoallvInto[T any](c *Comm, out, in [][]T) error {
	_, err := irregular(c, "AlltoallvInto", coll.Alltoallv, 0, nil, out, in, true)
	return err
}

// NeighborAlltoallvInto is [NeighborAlltoallv] into the caller's own blocks.
func NeighborAlltoallvInto[T any](c *Comm, out, in [][]T) error {
	_, err := irregular(c, "NeighborAlltoallvInto", coll.NeighborAlltoallv, 0, nil, out, in, true)
	return err
}

// Igatherv starts a [GathervInto]. The request owns the blocks until it completes, as do those below.
func Igatherv[T any](c *Comm, block []T, blocks [][]T, root int) (Request, error) {
	return irregular(c, "Igatherv", coll.Gatherv, root, block, nil, blocks, false)
}

// Iallgatherv starts an [AllgathervInto].
func Iallgatherv[T any](c *Comm, block []T, blocks [][]T) (Request, error) {
	return irregular(c, "Iallgatherv", coll.Allgatherv, 0, block, nil, blocks, false)
}

// Iscatterv starts a [ScattervInto].
func Iscatterv[T any](c *Comm, blocks [][]T, block []T, root int) (Request, error) {
	return irregular(c, "Iscatterv", coll.Scatterv, root, block, blocks, nil, false)
}

// Ialltoallv starts an [AlltoallvInto].
func Ialltoallv[T any](c *Comm, out, in [][]T) (Request, error) {
	return irregular(c, "Ialltoallv", coll.Alltoallv, 0, nil, out, in, false)
}

// IneighborAlltoallv starts a [NeighborAlltoallvInto].
func IneighborAlltoallv[T any](c *Comm, out, in [][]T) (Request, error) {
	return irregular(c, "IneighborAlltoallv", coll.NeighborAlltoallv, 0, nil, out, in, false)
}

// blockLists holds empty *coll.Blocks, whose lists have room. The collector empties it, so it keeps no slice alive for long.
var blockLists = sync.Pool{New: func() any { return new(coll.Blocks) }}

func releaseLists(b *coll.Blocks) {
	b.Send, b.Recv, b.Sizes = b.Send[:0], b.Recv[:0], b.Sizes[:0]
	blockLists.Put(b)
}

// irregular makes or starts a call whose blocks may differ in length.
func irregular[T any](c *Comm, name string, o coll.Operation, root int, block []T, out, in [][]T, blocking bool) (r Request, err error) {
	lists := blockLists.Get().(*coll.Blocks)
	call := coll.Call{Shape: coll.Shape{Operation: o, Root: root}, Blocks: lists}
	switch err = fillIrregular(c, &call, block, out, in); {
	case err != nil:
		err = c.wrap(name, err)
	case blocking:
		err = c.collective(name, &call, elements[T](), sizeOf[T]())
	default:
		r, err = c.startCollective(name, &call, elements[T](), sizeOf[T]())
	}
	releaseLists(lists)
	return r, err
}

// fillIrregular gives a call its data. Block is for the side that has only one, if either has.
func fillIrregular[T any](c *Comm, call *coll.Call, block []T, out, in [][]T) error {
	sends, recvs, err := c.inner.BlockCounts(call.Operation, call.Root)
	switch call.Operation {
	case coll.Gatherv, coll.Allgatherv:
		call.Send, sends = placed(datatype.Of(block)), 0
	case coll.Scatterv:
		call.Recv, recvs = placed(datatype.Of(block)), 0
	default:
	}
	switch {
	case err != nil:
		return err
	case sends > 0 && len(out) != sends:
		return errBlocksToSend(len(out), sends)
	case recvs > 0 && len(in) != recvs:
		return errs.New(errs.Count, "there are %d blocks to receive, but %d ranks to send them", len(in), recvs)
	}
	lists := call.Blocks
	for _, b := range out[:sends] {
		lists.Send = append(lists.Send, placed(datatype.Of(b)))
	}
	for _, b := range in[:recvs] {
		lists.Recv = append(lists.Recv, placed(datatype.Of(b)))
	}
	if knownPlain((*T)(nil)) {
		return nil
	}
	return checkElement[T]()
}

func errBlocksToSend(blocks, ranks int) error {
	return errs.New(errs.Count, "there are %d blocks to send, but %d ranks to receive them", blocks, ranks)
}

// ReduceScatterv is [ReduceScatter] for blocks of any lengths, which every rank lists alike.
func ReduceScatterv[T any](c *Comm, data, block []T, lengths []int, op Op[T]) error {
	lists := blockLists.Get().(*coll.Blocks)
	defer releaseLists(lists)
	call := coll.Call{Shape: coll.Shape{Operation: coll.ReduceScatter}, Blocks: lists}
	if err := cmp.Or(c.checkLengths(lengths, len(data), len(block)), fillCall(c, &call, data, block, op)); err != nil {
		return c.wrap("ReduceScatterv", err)
	}
	for _, n := range lengths {
		lists.Sizes = append(lists.Sizes, int64(n*sizeOf[T]()))
	}
	return c.collective("ReduceScatterv", &call, describer[T](op), sizeOf[T]())
}

func (c *Comm) checkLengths(lengths []int, whole, own int) error {
	if len(lengths) != c.Size() {
		return errs.New(errs.Count, "there are %d lengths for %d ranks", len(lengths), c.Size())
	}
	left := whole
	for rank, n := range lengths {
		if n < 0 || n > left {
			return errs.New(errs.Count, "the length of rank %d is %d, but only %d of the data's %d elements are left for it", rank, n, left, whole)
		}
		left -= n
	}
	if left > 0 {
		return errs.New(errs.Count, "the lengths add up to %d, but the data has %d elements", whole-left, whole)
	}
	if own != lengths[c.Rank()] {
		return errs.New(errs.Count, "the block has %d elements, but this rank's length is %d", own, lengths[c.Rank()])
	}
	return nil
}
