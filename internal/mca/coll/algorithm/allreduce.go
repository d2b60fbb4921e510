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

// The allreduces that are a reduce-scatter and then an allgather.
var (
	AllreduceRing      = scatterAndGather(ReduceScatterRing, AllgatherRing)
	AllreduceCirculant = scatterAndGather(ReduceScatterCirculant, AllgatherBruck)
)

func scatterAndGather(reduceScatter, allgather coll.Algorithm) coll.Algorithm {
	return func(p *coll.Schedule) {
		result, sizes := p.Whole(coll.Recv), shares(p, p.Size)
		mine := sizes.Block(result, p.Rank)
		p.Include(coll.Stage{Operation: coll.ReduceScatter, Uneven: sizes, Send: p.Whole(coll.Send), Recv: mine, Algorithm: reduceScatter})
		p.Include(coll.Stage{Operation: coll.Allgather, Uneven: sizes, Send: mine, Recv: result, Algorithm: allgather})
	}
}

// AllreduceSegmented runs another allreduce on one stretch of the data after another, with a
// segment of it for each rank. What a rank has received or combined is then still in its cache
// when it is next needed.
func AllreduceSegmented(allreduce coll.Algorithm, segment int64) coll.Algorithm {
	return func(p *coll.Schedule) {
		pieces := segmentsOf(p, segment*int64(p.Size))
		for i := range pieces.count {
			piece := pieces.at(i)
			p.Include(coll.Stage{
				Operation: coll.Allreduce, Bytes: piece.Size, Algorithm: allreduce,
				Send: p.Whole(coll.Send).At(piece), Recv: p.Whole(coll.Recv).At(piece),
			})
		}
	}
}
