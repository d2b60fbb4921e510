package algorithm

import (
	"math/bits"
	"slices"
	"sort"

	"github.com/covey-mpi/covey/internal/mca/coll"
)

// hypercube arranges a power of two ranks as its corners, in order. Of each of the first pairs of
// ranks, one stands for both: the root, or else the even one.
type hypercube struct {
	*coll.Schedule
	corners, pairs int
	dimensions     []int // their bits, in the order of use; lowest first keeps operands in rank order
}

func hypercubeOf(p *coll.Schedule) hypercube {
	h := hypercube{Schedule: p, corners: 1 << (bits.Len(uint(p.Size)) - 1)}
	h.pairs = p.Size - h.corners
	for bit := 1; bit < h.corners; bit *= 2 {
		h.dimensions = append(h.dimensions, bit)
	}
	return h
}

func (h hypercube) paired() bool          { return h.Rank < 2*h.pairs }
func (h hypercube) outside() bool         { return h.rankAt(h.corner()) != h.Rank }
func (h hypercube) cornerOf(rank int) int { return max(rank/2, rank-h.pairs) }
func (h hypercube) corner() int           { return h.cornerOf(h.Rank) }
func (h hypercube) partner(bit int) int   { return h.rankAt(h.corner() ^ bit) }

func (h hypercube) rankAt(corner int) int {
	if corner == h.cornerOf(h.Root) {
		return h.Root
	}
	return corner + min(corner, h.pairs)
}

// fold brings the operands of the ranks outside into the cube, and returns this corner's, which
// is in mine or in work.
func (h hypercube) fold(mine, work coll.Span) coll.Span {
	switch {
	case h.outside():
		h.Send(h.Rank^1, mine)
		h.Wait()
	case h.paired():
		absorb(h.Schedule, work, mine, h.Rank^1)
		return work
	}
	return mine
}

// unfold hands the result to the ranks outside.
func (h hypercube) unfold(result coll.Span) {
	if h.outside() {
		h.Recv(h.Rank^1, result)
	} else if h.paired() {
		h.Send(h.Rank^1, result)
	}
}

// absorb receives a peer's operand, waits for everything, and sets dst to its combination with mine.
func absorb(p *coll.Schedule, dst, mine coll.Span, peer int) {
	theirs := p.Inbox(dst, mine)
	p.Recv(peer, theirs)
	p.Wait()
	p.Combine(dst, mine, peer, theirs)
}

// halves is how a corner cuts its piece of the data in one dimension.
type halves struct{ kept, given coll.Span }

// cut returns the halves of a piece, for a corner whose bit in that dimension is clear.
func (h hypercube) cut(piece coll.Span) halves {
	half := piece.Size / h.Grain() / 2 * h.Grain()
	return halves{piece.Slice(0, half), piece.Slice(half, piece.Size-half)}
}

// cuts returns this corner's halves of so many bytes in each dimension, and the piece that it ends with.
func (h hypercube) cuts(bytes int64) (all []halves, piece coll.Span) {
	piece.Size = bytes
	for _, bit := range h.dimensions {
		cut := h.cut(piece)
		if h.corner()&bit != 0 {
			cut = halves{cut.given, cut.kept}
		}
		all, piece = append(all, cut), cut.kept
	}
	return all, piece
}

// halve reduces the operands so that each corner has its piece of the result, at its place in the
// span that it returns.
func (h hypercube) halve(mine, work coll.Span) coll.Span {
	mine = h.fold(mine, work)
	if h.outside() {
		return work
	}
	cuts, _ := h.cuts(mine.Size)
	for i, cut := range cuts {
		partner := h.partner(h.dimensions[i])
		h.Send(partner, mine.At(cut.given))
		absorb(h.Schedule, work.At(cut.kept), mine.At(cut.kept), partner)
		mine = work
	}
	return mine
}

// double undoes the cuts of halve, so that every corner has all of the result.
func (h hypercube) double(result coll.Span) {
	cuts, _ := h.cuts(result.Size)
	for i, cut := range slices.Backward(cuts) {
		partner := h.partner(h.dimensions[i])
		h.Exchange(partner, result.At(cut.kept), partner, result.At(cut.given))
	}
}

// gather is double, for a result that only the root needs.
func (h hypercube) gather(result coll.Span) {
	cuts, _ := h.cuts(result.Size)
	for i, cut := range slices.Backward(cuts) {
		bit := h.dimensions[i]
		if (h.corner()^h.cornerOf(h.Root))&bit != 0 {
			h.Wait()
			h.Send(h.partner(bit), result.At(cut.kept))
			return
		}
		h.Recv(h.partner(bit), result.At(cut.given))
	}
}

// deliver follows halve. It gives each rank its block of the result, in Recv.
func (h hypercube) deliver(result coll.Span) {
	h.collect(result, coll.Span{Size: result.Size}, 0, h.dimensions)
	if h.outside() {
		return
	}
	_, held := h.cuts(result.Size)
	first := sort.Search(h.Size, func(rank int) bool { return h.Blocks(coll.Send, 0, rank+1).Size > held.Offset })
	for rank := first; rank < h.Size && h.Block(coll.Send, rank).Offset < held.Offset+held.Size; rank++ {
		if theirs := common(held, h.Block(coll.Send, rank)); rank != h.Rank && theirs.Size > 0 {
			h.Send(rank, result.At(theirs))
		}
	}
}

// collect gets what this rank's block has of a piece, which a corner and its partners in some dimensions hold.
func (h hypercube) collect(result, piece coll.Span, corner int, dimensions []int) {
	wanted := h.Block(coll.Send, h.Rank)
	part := common(piece, wanted)
	dst := coll.Span{Role: coll.Recv, Offset: part.Offset - wanted.Offset, Size: part.Size}
	switch {
	case part.Size == 0:
	case len(dimensions) > 0:
		cut := h.cut(piece)
		h.collect(result, cut.kept, corner, dimensions[1:])
		h.collect(result, cut.given, corner|dimensions[0], dimensions[1:])
	case h.rankAt(corner) == h.Rank:
		h.Copy(dst, result.At(part))
	default:
		h.Recv(h.rankAt(corner), dst)
	}
}

// common returns the piece that two others share.
func common(a, b coll.Span) coll.Span {
	start := max(a.Offset, b.Offset)
	return coll.Span{Offset: start, Size: max(min(a.Offset+a.Size, b.Offset+b.Size)-start, 0)}
}
