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

// flaw is what is wrong with a call. It is no error yet, because direct calls cannot allocate one.
// The zero flaw is none.
type flaw struct {
	kind flawKind
	a, b int64 // the numbers in its message
}

type flawKind uint8

const (
	sound flawKind = iota
	noTopology
	notIntra
	badRoot
	unevenSend
	unevenRecv
	mismatch
	overlapNeverInPlace
	overlapApart
	overlapAskew
)

func (f flaw) err(o coll.Operation) error {
	switch f.kind {
	case sound:
		return nil
	case noTopology:
		return errNoTopology
	case notIntra:
		return errs.New(errs.Comm, "%v is not defined on an intercommunicator", o)
	case badRoot:
		return errs.New(errs.Root, "root %d is not a rank of the communicator, which has %d", f.a, f.b)
	case unevenSend:
		return errs.New(errs.Count, "the send buffer's %d bytes do not divide among %d ranks", f.a, f.b)
	case unevenRecv:
		return errs.New(errs.Count, "the receive buffer's %d bytes do not divide among %d ranks", f.a, f.b)
	case overlapNeverInPlace:
		return errs.New(errs.Buffer, "the send and receive buffers overlap, and this call cannot be in place")
	case overlapApart:
		return errs.New(errs.Buffer, "the send and receive buffers overlap; to work in one buffer, give MPI_IN_PLACE")
	case overlapAskew:
		return errs.New(errs.Buffer, "the send and receive buffers overlap, and not as those of a call in place do")
	case mismatch:
	}
	class := errs.Count
	if f.a > f.b {
		class = errs.Truncate
	}
	return &sizeError{errs.New(class, "a block has %v in the send buffer, but %v in the receive buffer", errs.Bytes(f.a), errs.Bytes(f.b))}
}

// sizeError says that a rank would send blocks of one size and receive another.
type sizeError struct{ error }

func (e *sizeError) Unwrap() error { return e.error }

func isSizeError(err error) bool {
	_, ok := errors.AsType[*sizeError](err)
	return ok
}

// BlockCounts returns how many blocks this rank's send and receive buffers hold in an operation.
// Zero means that the buffer plays no part here.
func (c *Comm) BlockCounts(o coll.Operation, root int) (send, recv int, err error) {
	send, recv, f := c.blockCounts(o, root)
	if f.kind != sound {
		return 0, 0, f.err(o)
	}
	return send, recv, nil
}

func (c *Comm) blockCounts(o coll.Operation, root int) (send, recv int, f flaw) {
	peers := c.RemoteSize()
	switch {
	case o.Rooted():
		return c.rootedCounts(o, root)
	case o.Neighborly() && c.layout == nil:
		return 0, 0, flaw{kind: noTopology}
	case o == coll.NeighborAllgather || o == coll.NeighborAllgatherv:
		return min(len(c.layout.destinations), 1), len(c.layout.sources), f
	case o.Neighborly():
		return len(c.layout.destinations), len(c.layout.sources), f
	case o == coll.Barrier:
		return 0, 0, f
	case o == coll.Allgather || o == coll.Allgatherv:
		return 1, peers, f
	case o == coll.Alltoall || o == coll.Alltoallv:
		return peers, peers, f
	case o == coll.ReduceScatter || o == coll.ReduceScatterBlock:
		return c.Size(), 1, f
	case o != coll.Allreduce && c.Inter():
		return 0, 0, flaw{kind: notIntra}
	case o == coll.Exscan && c.Rank() == 0:
		return 1, 0, f
	}
	return 1, 1, f
}

func (c *Comm) rootedCounts(o coll.Operation, root int) (send, recv int, f flaw) {
	// Central is 1 on the root. Own is 1 on each rank that sends to the root or receives from it.
	central, own := 0, 1
	switch inter := c.Inter(); {
	case inter && root == request.ProcNull:
		return 0, 0, f
	case inter && root == Root:
		central, own = 1, 0
	case uint(root) >= uint(c.RemoteSize()):
		return 0, 0, flaw{badRoot, int64(root), int64(c.RemoteSize())}
	case !inter && root == c.Rank():
		central = 1
	}
	switch o {
	case coll.Bcast:
		return 0, 1, f
	case coll.Reduce:
		return own, central, f
	case coll.Gather, coll.Gatherv:
		return own, central * c.RemoteSize(), f
	default:
		return central * c.RemoteSize(), own, f
	}
}

// complete checks a call, and works out the rest of its shape.
func (c *Comm) complete(call *coll.Call) error {
	if c.completeUsual(call) {
		return nil
	}
	if f := c.completeAny(call); f.kind != sound {
		return f.err(call.Operation)
	}
	return nil
}

// completeUsual is a fast path for the commonest regular calls, with nothing wrong.
func (c *Comm) completeUsual(call *coll.Call) bool {
	send, recv, ranks := call.Send.Size(), call.Recv.Size(), int64(c.localSize)
	if c.union != nil || uint(call.Root) >= uint(c.localSize) {
		return false
	}
	o, root := call.Operation, call.Root == c.p.Rank
	if o <= coll.Bcast {
		call.Bytes = recv
		return true
	}
	if !call.Send.Contiguous() || !call.Recv.Contiguous() || call.Blocks != nil {
		return false
	}
	call.Bytes = send
	if datatype.Overlap(call.Send, call.Recv) {
		call.InPlace = o == coll.Allreduce && !call.Apart && call.Send == call.Recv
		return call.InPlace
	}
	switch o {
	case coll.Allreduce, coll.Scan:
		return send == recv
	case coll.Reduce:
		return !root || send == recv
	case coll.Gather:
		return !root || send*ranks == recv
	case coll.Allgather:
		return send*ranks == recv
	case coll.Scatter:
		call.Bytes = recv
		return !root || send == recv*ranks
	case coll.Alltoall:
		call.Bytes = send / ranks
		return send == recv && send%ranks == 0
	default:
		return false
	}
}

func (c *Comm) completeAny(call *coll.Call) flaw {
	sends, recvs, f := c.blockCounts(call.Operation, call.Root)
	switch {
	case f.kind != sound:
	case call.Operation.Irregular():
		f = c.completeIrregular(call, sends, recvs)
	case call.Operation == coll.ReduceScatter:
		call.Bytes = call.Send.Size() / int64(sends)
		f = c.placeBlock(call, call.Recv, call.Send, 0)
	default:
		f = c.completeRegular(call, sends, recvs)
	}
	if f.kind == sound && c.union != nil {
		c.toUnion(call)
	}
	return f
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

func (c *Comm) completeRegular(call *coll.Call, sends, recvs int) flaw {
	out, even := blockSize(call.Send, sends)
	if !even {
		return flaw{unevenSend, call.Send.Size(), int64(sends)}
	}
	in, even := blockSize(call.Recv, recvs)
	if !even {
		return flaw{unevenRecv, call.Recv.Size(), int64(recvs)}
	}
	call.Bytes = max(out, in)
	if sends == 0 || recvs == 0 {
		return flaw{}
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
		return flaw{mismatch, out, in}
	}
	switch own := int64(c.Rank()) * in; {
	case sends < recvs:
		return c.placeBlock(call, call.Send, call.Recv, own)
	case sends > recvs && !call.Operation.Reduces():
		return c.placeBlock(call, call.Recv, call.Send, own)
	}
	return c.placeBlock(call, call.Recv, call.Send, 0)
}

func blockSize(buf datatype.Buffer, blocks int) (size int64, even bool) {
	if blocks <= 1 {
		return buf.Size() * int64(blocks), true
	}
	return buf.Size() / int64(blocks), buf.Size()%int64(blocks) == 0
}

func (c *Comm) completeIrregular(call *coll.Call, sends, recvs int) flaw {
	b, rank := call.Blocks, c.Rank()
	if call.Operation.Neighborly() || c.Inter() || sends == 0 || recvs == 0 {
		return flaw{}
	}
	out, in := call.Send, call.Recv // the block that this rank gives itself
	if len(b.Send) > 0 {
		out = b.Send[rank]
	}
	if len(b.Recv) > 0 {
		in = b.Recv[rank]
	}
	if out.Size() > in.Size() || out.Size() < in.Size() && call.Operation == coll.Allgatherv {
		return flaw{mismatch, out.Size(), in.Size()}
	}
	if call.Operation == coll.Allgatherv {
		var total int64
		for _, block := range b.Recv {
			total += block.Size()
		}
		call.Bytes = total / int64(recvs)
	}
	if call.Operation != coll.Alltoallv {
		return c.placeBlock(call, out, in, 0)
	}
	var largest int64
	for i, block := range b.Send {
		if f := c.placeBlock(call, block, b.Recv[i], 0); f.kind != sound {
			return f
		}
		largest = max(largest, block.Size())
	}
	if call.InPlace {
		call.Bytes = 1 << bits.Len64(uint64(largest-1)) // rounded, so that few schedules serve all counts
	}
	return flaw{}
}

// shares reports whether two buffers are known to have memory in common.
func shares(a, b datatype.Buffer) bool { return datatype.Overlap(a, b) || a == b && a.Size() > 0 }

// placeBlock checks that a block either shares no memory with another buffer, or is exactly the part
// of it at an offset. In the second case it marks the call as in place.
func (c *Comm) placeBlock(call *coll.Call, block, whole datatype.Buffer, offset int64) flaw {
	inPlace := block.Size() > 0 && offset+block.Size() <= whole.Size() && block == whole.Slice(offset, block.Size())
	switch {
	case !inPlace && !shares(block, whole):
		return flaw{}
	case c.Inter() || call.Operation.Neighborly():
		return flaw{kind: overlapNeverInPlace}
	case call.Apart:
		return flaw{kind: overlapApart}
	case !inPlace:
		return flaw{kind: overlapAskew}
	}
	call.InPlace = true
	return flaw{}
}
