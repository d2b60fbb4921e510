package algorithm

import "github.com/covey-mpi/covey/internal/mca/coll"

// AllreduceTree combines up a tree, and passes the result back down.
func AllreduceTree(kind Tree) coll.Algorithm {
	return func(p *coll.Schedule) {
		Reduce(kind, 0)(p)
		p.Wait()
		Bcast(kind, 0)(p)
	}
}

// AllreduceRecursiveDoubling exchanges and combines all the data in each dimension of a hypercube.
func AllreduceRecursiveDoubling(p *coll.Schedule) {
	h, result := hypercubeOf(p), p.Whole(coll.Recv)
	if mine := h.fold(p.Whole(coll.Send), result); !h.outside() {
		for _, bit := range h.dimensions {
			p.Send(h.partner(bit), mine)
			absorb(p, result, mine, h.partner(bit))
			mine = result
		}
		p.Copy(result, mine)
	}
	h.unfold(result)
}

// AllreduceRabenseifner halves the data that a rank is responsible for in each dimension of a
// hypercube, and then gathers the results back the way they came.
func AllreduceRabenseifner(p *coll.Schedule) {
	h, result := hypercubeOf(p), p.Whole(coll.Recv)
	p.Copy(result, h.halve(p.Whole(coll.Send), result))
	if !h.outside() {
		h.double(result)
	}
	h.unfold(result)
}

// AllreduceRing is ReduceScatterRing and then AllgatherRing.
func AllreduceRing(p *coll.Schedule) {
	result, sizes := p.Whole(coll.Recv), shares(p, p.Size)
	mine := result.Slice(coll.Total(sizes[:p.Rank]), sizes[p.Rank])
	p.Include(coll.Stage{Operation: coll.ReduceScatter, Sizes: sizes, Send: p.Whole(coll.Send), Recv: mine, Algorithm: ReduceScatterRing})
	p.Include(coll.Stage{Operation: coll.Allgather, Sizes: sizes, Send: mine, Recv: result, Algorithm: AllgatherRing})
}

// AllreduceSegmented runs another allreduce on one stretch of the data after another, with a
// segment of it for each rank. What a rank has received or combined is then still in its cache
// when it is next needed.
func AllreduceSegmented(allreduce coll.Algorithm, segment int64) coll.Algorithm {
	return func(p *coll.Schedule) {
		for _, piece := range segments(p, segment*int64(p.Size)) {
			p.Include(coll.Stage{
				Operation: coll.Allreduce, Bytes: piece.Size, Algorithm: allreduce,
				Send: p.Whole(coll.Send).At(piece), Recv: p.Whole(coll.Recv).At(piece),
			})
		}
	}
}
