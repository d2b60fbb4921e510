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
	p.Include(coll.Stage{Operation: coll.Scatter, Bytes: p.Bytes, Sizes: p.Sizes, Send: all, Recv: p.Whole(coll.Recv)})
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
	h.deliver(h.halve(mine, h.Temporary(mine.Size)), func(rank int) coll.Span { return h.Block(coll.Send, rank) })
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
	if p.Sizes != nil {
		largest = slices.Max(p.Sizes)
	}
	var turns []coll.Span
	for range min(p.Size-2, 2) {
		turns = append(turns, p.Temporary(largest))
	}
	partial := p.Block(coll.Send, p.Ahead(-1))
	for i := range p.Size - 1 {
		p.Send(p.Ahead(1), partial)
		mine := p.Block(coll.Send, p.Ahead(-2-i))
		if i < p.Size-2 {
			partial = turns[i%2].Slice(0, mine.Size)
		} else {
			partial = resultRoom(p)
		}
		absorb(p, partial, mine, p.Ahead(-1))
	}
	p.Copy(p.Whole(coll.Recv), partial)
}

// ReduceScatterPairwise sends each block straight to its owner, one partner at a time. The
// operands of the lower ranks arrive in descending order, and then those of the higher.
func ReduceScatterPairwise(p *coll.Schedule) {
	lower, result := p.Block(coll.Send, p.Rank), resultRoom(p)
	var higher coll.Span
	for i := 1; i < p.Size; i++ {
		p.Send(p.Ahead(i), p.Block(coll.Send, p.Ahead(i)))
		switch source := p.Ahead(-i); {
		case source < p.Rank:
			absorb(p, result, lower, source)
			lower = result
		case source == p.Size-1:
			higher = p.Temporary(result.Size)
			p.Recv(source, higher)
			p.Wait()
		default:
			theirs := p.Inbox(higher, higher)
			p.Recv(source, theirs)
			p.Wait()
			p.Apply(higher, theirs, higher)
		}
	}
	if p.Rank < p.Size-1 {
		p.Apply(result, lower, higher)
		lower = result
	}
	p.Copy(p.Whole(coll.Recv), lower)
}
