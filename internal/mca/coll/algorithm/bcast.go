package algorithm

import "github.com/covey-mpi/covey/internal/mca/coll"

// Bcast passes the data down a tree. With a segment size, a rank forwards one segment while it
// receives the next.
func Bcast(kind Tree, segment int64) coll.Algorithm {
	return func(p *coll.Schedule) {
		t, pieces := kind.place(p), segmentsOf(p, segment)
		p.Repeat(pieces.count, func(i int) {
			data := p.Whole(coll.Recv).At(pieces.at(i))
			if t.parent >= 0 {
				p.Recv(t.parent, data)
				p.Wait()
			}
			for _, child := range t.children {
				p.Send(child.top, data)
			}
		})
	}
}

// BcastScatterAllgather deals a share of the data to each of the other ranks, which then pool
// their shares. The root receives nothing, since its buffer may be read-only.
func BcastScatterAllgather(allgather coll.Algorithm) coll.Algorithm {
	return func(p *coll.Schedule) {
		if p.Size == 1 {
			return
		}
		all, sizes := p.Whole(coll.Recv), shares(p, p.Size-1)
		othersBefore := func(rank int) int { return rank - min(max(rank-p.Root, 0), 1) }
		dealt := &coll.Uneven{Offset: func(rank int) int64 { return sizes.Offset(othersBefore(rank)) }}
		mine := dealt.Block(all, p.Rank)
		p.Include(coll.Stage{Operation: coll.Scatter, Root: p.Root, Uneven: dealt, Send: all, Recv: mine, Algorithm: ScatterBinomial})
		if p.Rank == p.Root {
			return
		}
		others := &coll.Members{Own: othersBefore(p.Rank), Rank: func(i int) int { return i + min(max(i+1-p.Root, 0), 1) }}
		others.Size = p.Size - 1
		p.Include(coll.Stage{Operation: coll.Allgather, Members: others, Uneven: sizes, Send: mine, Recv: all, Algorithm: allgather})
	}
}
