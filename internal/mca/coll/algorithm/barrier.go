package algorithm

import "github.com/covey-mpi/covey/internal/mca/coll"

// An allreduce of no bytes is a barrier, so its algorithms serve as well as these.

// BarrierBruck signals ranks at doubling distances. It is also known as dissemination.
func BarrierBruck(p *coll.Schedule) {
	for distance := 1; distance < p.Size; distance *= 2 {
		p.Exchange(p.Ahead(distance), coll.Span{}, p.Ahead(-distance), coll.Span{})
	}
}

// BarrierDoubleRing passes a token round a ring, once to count the ranks and once to release them.
func BarrierDoubleRing(p *coll.Schedule) {
	for lap := 0; lap < 2 && p.Size > 1; lap++ {
		if p.Rank == 0 {
			p.Exchange(1, coll.Span{}, p.Size-1, coll.Span{})
			continue
		}
		p.Recv(p.Rank-1, coll.Span{})
		p.Wait()
		p.Send(p.Ahead(1), coll.Span{})
	}
}
