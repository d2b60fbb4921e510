package core

import (
	"errors"
	"math/bits"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/coll"
)

// Root is what the root of a collective call on an intercommunicator gives as the root. The rest
// of its group gives ProcNull.
const Root = -4

// BlockCounts returns how many blocks this rank's send and receive buffers hold in an operation.
// Zero means that the buffer plays no part here.
func (c *Comm) BlockCounts(o coll.Operation, root int) (send, recv int, err error) {
	peers := c.RemoteSize()
	switch {
	case o.Rooted():
		return c.rootedCounts(o, root)
	case o.Neighborly():
		sources, destinations, _, err := c.Neighbors()
		if o == coll.NeighborAllgather || o == coll.NeighborAllgatherv {
			return min(len(destinations), 1), len(sources), err
		}
		return len(destinations), len(sources), err
	case o == coll.Barrier:
		return 0, 0, nil
	case o == coll.Allgather || o == coll.Allgatherv:
		return 1, peers, nil
	case o == coll.Alltoall || o == coll.Alltoallv:
		return peers, peers, nil
	case o == coll.ReduceScatter || o == coll.ReduceScatterBlock:
		return c.Size(), 1, nil
	case o != coll.Allreduce && c.Inter():
		return 0, 0, errs.New(errs.Comm, "%v is not defined on an intercommunicator", o)
	case o == coll.Exscan && c.Rank() == 0:
		return 1, 0, nil
	}
	return 1, 1, nil
}

func (c *Comm) rootedCounts(o coll.Operation, root int) (send, recv int, err error) {
	// Central is 1 on the root. Own is 1 on each rank that sends to the root or receives from it.
	central, own := 0, 1
	switch inter := c.Inter(); {
	case inter && root == request.ProcNull:
		return 0, 0, nil
	case inter && root == Root:
		central, own = 1, 0
	case uint(root) >= uint(c.RemoteSize()):
		return 0, 0, errs.New(errs.Root, "root %d is not a rank of the communicator, which has %d", root, c.RemoteSize())
	case !inter && root == c.Rank():
		central = 1
	}
	switch o {
	case coll.Bcast:
		return 0, 1, nil
	case coll.Reduce:
		return own, central, nil
	case coll.Gather, coll.Gatherv:
		return own, central * c.RemoteSize(), nil
	default:
		return central * c.RemoteSize(), own, nil
	}
}

// complete checks a call, and works out the rest of its shape.
func (c *Comm) complete(call *coll.Call) error {
	// A fast path for a barrier, and for an allreduce with nothing wrong.
	if o := call.Operation; c.union == nil && (o == coll.Barrier ||
		o == coll.Allreduce && call.Send.Size() == call.Recv.Size() && !shares(call.Send, call.Recv)) {
		call.Bytes = call.Send.Size()
		return nil
	}
	sends, recvs, err := c.BlockCounts(call.Operation, call.Root)
	switch {
	case err != nil:
	case call.Operation.Irregular():
		err = c.completeIrregular(call, sends, recvs)
	case call.Operation == coll.ReduceScatter:
		call.Bytes = call.Send.Size() / int64(sends)
		err = c.placeBlock(call, call.Recv, call.Send, 0)
	default:
		err = c.completeRegular(call, sends, recvs)
	}
	if err == nil && c.union != nil {
		c.toUnion(call)
	}
	return err
}

// toUnion restates an intercommunicator's call for the communicator of both groups.
func (c *Comm) toUnion(call *coll.Call) {
	split, remoteStart := c.localStart, 0
	if c.localStart == 0 {
		split, remoteStart = c.localSize, c.localSize
	}
	call.Split = int32(split)
	if call.Root == Root {
		call.Root = c.union.Rank()
	} else if call.Root >= 0 && call.Operation.Rooted() {
		call.Root += remoteStart
	}
}

func (c *Comm) completeRegular(call *coll.Call, sends, recvs int) error {
	out, err := blockSize(call.Send, sends, "send")
	if err != nil {
		return err
	}
	in, err := blockSize(call.Recv, recvs, "receive")
	call.Bytes = max(out, in)
	if err != nil || sends == 0 || recvs == 0 {
		return err
	}
	// A rank that is not its own peer may send blocks of one size and receive another.
	if o := call.Operation; o.Neighborly() || c.Inter() && !o.Reduces() {
		call.Bytes, call.Excess = out, in-out
	} else if out != in {
		// Of the two sizes, that of a single block is the likelier to be what the other ranks give.
		call.Bytes = out
		if sends > recvs {
			call.Bytes = in
		}
		return mismatch(out, in)
	}
	switch own := int64(c.Rank()) * in; {
	case sends < recvs:
		return c.placeBlock(call, call.Send, call.Recv, own)
	case sends > recvs && !call.Operation.Reduces():
		return c.placeBlock(call, call.Recv, call.Send, own)
	}
	return c.placeBlock(call, call.Recv, call.Send, 0)
}

func blockSize(buf datatype.Buffer, blocks int, name string) (int64, error) {
	if blocks <= 1 {
		return buf.Size() * int64(blocks), nil
	}
	if buf.Size()%int64(blocks) != 0 {
		return 0, errs.New(errs.Count, "the %s buffer's %d bytes do not divide among %d ranks", name, buf.Size(), blocks)
	}
	return buf.Size() / int64(blocks), nil
}

// sizeError says that a rank would send blocks of one size and receive another.
type sizeError struct{ error }

func (e *sizeError) Unwrap() error { return e.error }

func isSizeError(err error) bool {
	_, ok := errors.AsType[*sizeError](err)
	return ok
}

func mismatch(out, in int64) error {
	class := errs.Count
	if out > in {
		class = errs.Truncate
	}
	return &sizeError{errs.New(class, "a block has %d bytes in the send buffer, but %d in the receive buffer", out, in)}
}

func (c *Comm) completeIrregular(call *coll.Call, sends, recvs int) error {
	b, rank := call.Blocks, c.Rank()
	if call.Operation.Neighborly() || c.Inter() || sends == 0 || recvs == 0 {
		return nil
	}
	out, in := call.Send, call.Recv // the block that this rank gives itself
	if len(b.Send) > 0 {
		out = b.Send[rank]
	}
	if len(b.Recv) > 0 {
		in = b.Recv[rank]
	}
	if out.Size() > in.Size() || out.Size() < in.Size() && call.Operation == coll.Allgatherv {
		return mismatch(out.Size(), in.Size())
	}
	if call.Operation == coll.Allgatherv {
		b.Sizes = b.Sizes[:0]
		for _, block := range b.Recv {
			b.Sizes = append(b.Sizes, block.Size())
		}
		call.Bytes = coll.Total(b.Sizes) / int64(recvs)
	}
	if call.Operation != coll.Alltoallv {
		return c.placeBlock(call, out, in, 0)
	}
	var largest int64
	for i, block := range b.Send {
		if err := c.placeBlock(call, block, b.Recv[i], 0); err != nil {
			return err
		}
		largest = max(largest, block.Size())
	}
	if call.InPlace {
		call.Bytes = 1 << bits.Len64(uint64(largest-1)) // rounded, so that few schedules serve all counts
	}
	return nil
}

// shares reports whether two buffers are known to have memory in common.
func shares(a, b datatype.Buffer) bool { return datatype.Overlap(a, b) || a == b && a.Size() > 0 }

// placeBlock checks that a block either shares no memory with another buffer, or is exactly the part
// of it at an offset. In the second case it marks the call as in place.
func (c *Comm) placeBlock(call *coll.Call, block, whole datatype.Buffer, offset int64) error {
	inPlace := block.Size() > 0 && offset+block.Size() <= whole.Size() && block == whole.Slice(offset, block.Size())
	switch {
	case !inPlace && !shares(block, whole):
		return nil
	case c.Inter() || call.Operation.Neighborly():
		return errs.New(errs.Buffer, "the send and receive buffers overlap, and this call cannot be in place")
	case call.Apart:
		return errs.New(errs.Buffer, "the send and receive buffers overlap; to work in one buffer, give MPI_IN_PLACE")
	case !inPlace:
		return errs.New(errs.Buffer, "the send and receive buffers overlap, and not as those of a call in place do")
	}
	call.InPlace = true
	return nil
}
