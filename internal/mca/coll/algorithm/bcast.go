package algorithm

import (
	"slices"

	"github.com/covey-mpi/covey/internal/mca/coll"
)

// Bcast passes the data down a tree. With a segment size, a rank forwards one segment while it
// receives the next.
func Bcast(kind Tree, segment int64) coll.Algorithm {
	return func(p *coll.Schedule) {
		t := kind.place(p)
		for _, piece := range segments(p, segment) {
			data := p.Whole(coll.Recv).At(piece)
			if t.parent >= 0 {
				p.Recv(t.parent, data)
				p.Wait()
			}
			for _, child := range t.children {
				p.Send(child.top, data)
			}
		}
	}
}

// BcastScatterAllgather deals a share of the data to each of the other ranks, which then pool
// their shares. The root receives nothing, since its buffer may be read-only.
func BcastScatterAllgather(allgather coll.Algorithm) coll.Algorithm {
	return func(p *coll.Schedule) {
		all, sizes := p.Whole(coll.Recv), shares(p, p.Size-1)
		others := slices.Delete(coll.Ranks(0, p.Size), p.Root, p.Root+1)
		dealt := slices.Insert(slices.Clone(sizes), p.Root, 0)
		mine := all.Slice(coll.Total(dealt[:p.Rank]), dealt[p.Rank])
		p.Include(coll.Stage{Operation: coll.Scatter, Root: p.Root, Sizes: dealt, Send: all, Recv: mine})
		p.Include(coll.Stage{Operation: coll.Allgather, Members: others, Sizes: sizes, Send: mine, Recv: all, Algorithm: allgather})
	}
}
