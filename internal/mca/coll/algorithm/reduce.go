package algorithm

import (
	"slices"

	"github.com/covey-mpi/covey/internal/mca/coll"
)

// batchBytes bounds the operands that a rank receives at once.
const batchBytes = 256 << 10

// Reduce combines up a tree. With a segment size, a rank sends one segment on while it receives the next.
func Reduce(kind Tree, segment int64) coll.Algorithm {
	return func(p *coll.Schedule) {
		t, pieces := kind.place(p), segmentsOf(p, segment)
		slices.Reverse(t.children)
		size := pieces.at(0).Size
		inboxes := make([]coll.Span, min(int64(len(t.children)), max(batchBytes/max(size, 1), 1)))
		for i := range inboxes {
			inboxes[i] = p.Temporary(size)
		}
		var partial coll.Span
		if t.parent >= 0 && !t.leaf() {
			partial = p.Temporary(size)
		}
		p.Repeat(pieces.count, func(i int) {
			piece := pieces.at(i)
			mine, result := p.Whole(coll.Send).At(piece), p.Whole(coll.Recv).At(piece)
			if t.parent < 0 {
				p.Copy(result, absorbAll(p, result, mine, t.children, inboxes))
			} else {
				p.Send(t.parent, absorbAll(p, partial.Slice(0, piece.Size), mine, t.children, inboxes))
			}
		})
	}
}

// absorbAll combines the operands of children with mine, as many at a time as there are inboxes.
// It returns dst, or mine if there are none.
func absorbAll(p *coll.Schedule, dst, mine coll.Span, children []branch, inboxes []coll.Span) coll.Span {
	for len(children) > 0 {
		batch := children[:min(len(inboxes), len(children))]
		children = children[len(batch):]
		for i, child := range batch {
			p.Recv(child.top, inboxes[i].Slice(0, dst.Size))
		}
		p.Wait()
		for i, child := range batch {
			p.Combine(dst, mine, child.top, inboxes[i].Slice(0, dst.Size))
			mine = dst
		}
	}
	return mine
}

// ReduceRabenseifner halves the data that a rank is responsible for in each dimension of a
// hypercube, and then gathers the pieces at the root, back the way they came.
func ReduceRabenseifner(p *coll.Schedule) {
	h, work := hypercubeOf(p), p.Whole(coll.Recv)
	if p.Rank != p.Root {
		work = p.Temporary(p.Bytes)
	}
	p.Copy(work, h.halve(p.Whole(coll.Send), work))
	if !h.outside() {
		h.gather(work)
	}
}
