package algorithm

import (
	"slices"

	"github.com/covey-mpi/covey/internal/mca/coll"
)

// These serve reduce_scatter and reduce_scatter_block. In place, Recv may lie anywhere in Send,
// so they write it only once they have read all of Send.

// ReduceScatterNonoverlapping is a reduce and then a scatter.
func ReduceScatterNonoverlapping(p *coll.Schedule) {
	mine := p.Blocks(coll.Send, 0, p.Size)
	var all coll.Span
	if p.Rank == 0 {
		all = p.Temporary(mine.Size)
	}
	p.Include(coll.Stage{Operation: coll.Reduce, Bytes: mine.Size, Send: mine, Recv: all})
	p.Include(coll.Stage{Operation: coll.Scatter, Bytes: p.Bytes, Uneven: p.Uneven, Send: all, Recv: p.Whole(coll.Recv)})
}

// ReduceScatterButterfly halves the data that a rank is responsible for in each dimension of a
// hypercube, nearest partner first, and then sends each piece where it belongs.
func ReduceScatterButterfly(p *coll.Schedule) { scatterHalves(hypercubeOf(p)) }

// ReduceScatterRecursiveHalving starts with the farthest partner instead, so that the pieces end
// up about where they belong. It is ReduceScatterButterfly unless the operands commute.
func ReduceScatterRecursiveHalving(p *coll.Schedule) {
	h := hypercubeOf(p)
	if p.Commutes {
		slices.Reverse(h.dimensions)
	}
	scatterHalves(h)
}

func scatterHalves(h hypercube) {
	mine := h.Blocks(coll.Send, 0, h.Size)
	h.deliver(h.halve(mine, h.Temporary(mine.Size)))
}

// resultRoom returns where to build this rank's block.
func resultRoom(p *coll.Schedule) coll.Span {
	if p.InPlace {
		return p.Temporary(p.Whole(coll.Recv).Size)
	}
	return p.Whole(coll.Recv)
}

// ReduceScatterRing passes each block round a ring that ends at its owner, and every rank adds
// its operand. It is ReduceScatterPairwise unless the operands commute.
func ReduceScatterRing(p *coll.Schedule) {
	if !p.Commutes {
		ReduceScatterPairwise(p)
		return
	}
	largest := p.Bytes
	if p.Uneven != nil {
		largest = p.Uneven.Largest
	}
	var turns []coll.Span
	for range min(p.Size-2, 2) {
		turns = append(turns, p.Temporary(largest))
	}
	result := resultRoom(p)
	// partial returns where this rank has the block that it holds after so many turns.
	partial := func(done int) coll.Span {
		block := p.Block(coll.Send, p.Ahead(-1-done))
		switch done {
		case 0:
			return block
		case p.Size - 1:
			return result
		}
		return turns[(done-1)%2].Slice(0, block.Size)
	}
	p.Repeat(p.Size-1, func(i int) {
		p.Send(p.Ahead(1), partial(i))
		absorb(p, partial(i+1), p.Block(coll.Send, p.Ahead(-2-i)), p.Ahead(-1))
	})
	p.Copy(p.Whole(coll.Recv), partial(p.Size-1))
}

// ReduceScatterCirculant is Träff's algorithm, which takes ceil(log2 ranks) rounds on any number of ranks,
// and sends each block once. A rank holds the partial results of a run of blocks that starts with its own.
// In each round it sends the far half of the run to the rank where that half starts. It is
// ReduceScatterButterfly unless the operands commute.
func ReduceScatterCirculant(p *coll.Schedule) {
	if !p.Commutes || p.Size == 1 {
		ReduceScatterButterfly(p)
		return
	}
	// Seen from this rank, Send is the blocks from its own on, and then those before.
	ahead, behind := p.Blocks(coll.Send, p.Rank, p.Size), p.Blocks(coll.Send, 0, p.Rank)
	length := func(blocks int) int64 {
		return p.Blocks(coll.Send, p.Rank, min(p.Rank+blocks, p.Size)).Size + p.Blocks(coll.Send, 0, max(p.Rank+blocks-p.Size, 0)).Size
	}
	// operands visits the one or two pieces of Send that a stretch of the run has, with their offsets in that stretch.
	operands := func(start, end int64, do func(piece coll.Span, offset int64)) {
		wrap := min(max(ahead.Size, start), end)
		do(ahead.Slice(start, wrap-start), 0)
		do(behind.Slice(wrap-ahead.Size, end-wrap), wrap-start)
	}
	kept := (p.Size + 1) / 2
	start, end, arriving := length(kept), length(p.Size), length(p.Size-kept)
	work, far := p.Temporary(start), ahead.Slice(start, end-start)
	inbox := p.Temporary(max(length(kept/2), end-start))
	if start >= ahead.Size {
		far = behind.Slice(start-ahead.Size, end-start)
	} else if end > ahead.Size {
		far = inbox.Slice(0, end-start)
		operands(start, end, func(piece coll.Span, offset int64) { p.Copy(far.Slice(offset, piece.Size), piece) })
	}
	p.Exchange(p.Ahead(kept), far, p.Ahead(-kept), work.Slice(0, arriving))
	operands(0, arriving, func(piece coll.Span, offset int64) {
		p.Apply(work.Slice(offset, piece.Size), work.Slice(offset, piece.Size), piece)
	})
	operands(arriving, start, func(piece coll.Span, offset int64) { p.Copy(work.Slice(arriving+offset, piece.Size), piece) })
	for held := kept; held > 1; held = kept {
		kept = (held + 1) / 2
		near := work.Slice(0, length(held-kept))
		p.Exchange(p.Ahead(kept), work.Slice(length(kept), length(held)-length(kept)), p.Ahead(-kept), inbox.At(near))
		if kept == 1 {
			p.Apply(p.Whole(coll.Recv), near, inbox.At(near))
			return
		}
		p.Apply(near, near, inbox.At(near))
	}
	p.Copy(p.Whole(coll.Recv), work)
}

// ReduceScatterPairwise sends each block straight to its owner, one partner at a time. The
// operands of the lower ranks arrive in descending order, and then those of the higher.
func ReduceScatterPairwise(p *coll.Schedule) {
	own, result := p.Block(coll.Send, p.Rank), resultRoom(p)
	var higher, theirs coll.Span
	if p.Rank < p.Size-1 {
		higher = p.Temporary(result.Size)
	}
	if p.Size > 2 {
		theirs = p.Temporary(result.Size)
	}
	p.Repeat(p.Size-1, func(i int) {
		p.Send(p.Ahead(i+1), p.Block(coll.Send, p.Ahead(i+1)))
		source, sum := p.Ahead(-1-i), higher
		if source < p.Rank {
			sum = result
		}
		switch source {
		case p.Rank - 1:
			absorb(p, result, own, source)
		case p.Size - 1:
			p.Recv(source, higher)
			p.Wait()
		default:
			p.Recv(source, theirs)
			p.Wait()
			p.Apply(sum, theirs, sum)
		}
	})
	lower := result
	if p.Rank == 0 {
		lower = own
	}
	if p.Rank < p.Size-1 {
		p.Apply(result, lower, higher)
		lower = result
	}
	p.Copy(p.Whole(coll.Recv), lower)
}
