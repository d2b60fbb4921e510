package algorithm

import (
	"math/bits"
	"slices"

	"github.com/covey-mpi/covey/internal/mca/coll"
)

// hypercube arranges a power of two ranks as its corners, in order. Of each of the first pairs of
// ranks, the even one stands for both.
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
func (h hypercube) outside() bool         { return h.paired() && h.Rank%2 == 1 }
func (h hypercube) corner() int           { return max(h.Rank/2, h.Rank-h.pairs) }
func (h hypercube) rankAt(corner int) int { return corner + min(corner, h.pairs) }
func (h hypercube) partner(bit int) int   { return h.rankAt(h.corner() ^ bit) }

// fold brings the operands of the ranks outside into the cube, and returns this corner's, which
// is in mine or in work.
func (h hypercube) fold(mine, work coll.Span) coll.Span {
	switch {
	case h.outside():
		h.Send(h.Rank-1, mine)
		h.Wait()
	case h.paired():
		absorb(h.Schedule, work, mine, h.Rank+1)
		return work
	}
	return mine
}

// unfold hands the result to the ranks outside.
func (h hypercube) unfold(result coll.Span) {
	if h.outside() {
		h.Recv(h.Rank-1, result)
	} else if h.paired() {
		h.Send(h.Rank+1, result)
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

// cuts returns a corner's halves of so many bytes in each dimension, and the piece that it ends with.
func (h hypercube) cuts(corner int, bytes int64) (all []halves, piece coll.Span) {
	piece.Size = bytes
	for _, bit := range h.dimensions {
		half := piece.Size / h.Grain() / 2 * h.Grain()
		cut := halves{piece.Slice(0, half), piece.Slice(half, piece.Size-half)}
		if corner&bit != 0 {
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
	cuts, _ := h.cuts(h.corner(), mine.Size)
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
	cuts, _ := h.cuts(h.corner(), result.Size)
	for i, cut := range slices.Backward(cuts) {
		partner := h.partner(h.dimensions[i])
		h.Exchange(partner, result.At(cut.kept), partner, result.At(cut.given))
	}
}

// deliver follows halve. It gives each rank, in Recv, the piece of the result that it wants.
func (h hypercube) deliver(result coll.Span, wants func(rank int) coll.Span) {
	wanted := wants(h.Rank)
	for corner := range h.corners {
		_, held := h.cuts(corner, result.Size)
		part, holder := common(held, wanted), h.rankAt(corner)
		dst := coll.Span{Role: coll.Recv, Offset: part.Offset - wanted.Offset, Size: part.Size}
		if holder != h.Rank {
			if part.Size > 0 {
				h.Recv(holder, dst)
			}
			continue
		}
		for rank := range h.Size {
			if theirs := common(held, wants(rank)); rank != h.Rank && theirs.Size > 0 {
				h.Send(rank, result.At(theirs))
			}
		}
		h.Copy(dst, result.At(part))
	}
}

// common returns the piece that two others share.
func common(a, b coll.Span) coll.Span {
	start := max(a.Offset, b.Offset)
	return coll.Span{Offset: start, Size: max(min(a.Offset+a.Size, b.Offset+b.Size)-start, 0)}
}
