package algorithm

import "github.com/covey-mpi/covey/internal/mca/coll"

// Sole returns the one algorithm of a call between groups or between neighbours, or nil for any other call.
func Sole(shape coll.Shape) coll.Algorithm {
	switch {
	case shape.Split > 0:
		return inter
	case shape.Operation.Neighborly():
		return neighbors
	}
	return nil
}

// inter serves every operation of an intercommunicator. Within a group it uses the chosen algorithms.
func inter(p *coll.Schedule) {
	if p.Root >= 0 {
		betweenGroups[p.Operation](p)
	}
}

var betweenGroups = [coll.Operations]coll.Algorithm{
	coll.Barrier:            func(p *coll.Schedule) { p.Include(coll.Stage{Operation: coll.Barrier}) },
	coll.Bcast:              interBcast,
	coll.Reduce:             interReduce,
	coll.Allreduce:          interAllreduce,
	coll.ReduceScatterBlock: interReduceScatter,
	coll.ReduceScatter:      interReduceScatter,
	coll.Gather:             GatherLinear,
	coll.Gatherv:            GatherLinear,
	coll.Scatter:            ScatterLinear,
	coll.Scatterv:           ScatterLinear,
	coll.Allgather:          interAllgather,
	coll.Allgatherv:         AllgatherDirect,
	coll.Alltoall:           AlltoallLinear,
	coll.Alltoallv:          AlltoallLinear,
}

// groups returns this rank's group and the other. The first rank of each is its leader.
func groups(p *coll.Schedule) (local, remote []int) {
	first, count := p.Peers()
	return coll.Ranks((first+count)%p.Size, p.Size-count), coll.Ranks(first, count)
}

func interBcast(p *coll.Schedule) {
	audience, remote := groups(p)
	if p.Rank == p.Root {
		audience = remote
	}
	p.Include(coll.Stage{Operation: coll.Bcast, Members: append(audience, p.Root), Root: p.Root, Bytes: p.Bytes, Recv: p.Whole(coll.Recv)})
}

// atLeader returns scratch space on a group's leader only.
func atLeader(p *coll.Schedule, group []int, size int64) coll.Span {
	if p.Rank != group[0] {
		return coll.Span{}
	}
	return p.Temporary(size)
}

// reduceToLeader returns where the leader of a group has the reduction of its operands.
func reduceToLeader(p *coll.Schedule, group []int, mine coll.Span) coll.Span {
	sum := atLeader(p, group, mine.Size)
	p.Include(coll.Stage{Operation: coll.Reduce, Members: group, Root: group[0], Bytes: mine.Size, Send: mine, Recv: sum})
	return sum
}

func interReduce(p *coll.Schedule) {
	local, remote := groups(p)
	if p.Rank == p.Root {
		p.Recv(remote[0], p.Whole(coll.Recv))
	} else if sum := reduceToLeader(p, local, p.Whole(coll.Send)); p.Rank == local[0] {
		p.Send(p.Root, sum)
	}
}

// swapAndBcast has the leaders swap what they hold, and each pass what it got to its group.
func swapAndBcast(p *coll.Schedule, held, result coll.Span) {
	local, remote := groups(p)
	if p.Rank == local[0] {
		p.Exchange(remote[0], held, remote[0], result)
	}
	p.Include(coll.Stage{Operation: coll.Bcast, Members: local, Root: local[0], Bytes: result.Size, Recv: result})
}

func interAllreduce(p *coll.Schedule) {
	local, _ := groups(p)
	swapAndBcast(p, reduceToLeader(p, local, p.Whole(coll.Send)), p.Whole(coll.Recv))
}

func interAllgather(p *coll.Schedule) {
	local, remote := groups(p)
	ours := atLeader(p, local, p.Bytes*int64(len(local)))
	p.Include(coll.Stage{Operation: coll.Gather, Members: local, Root: local[0], Bytes: p.Bytes, Send: p.Whole(coll.Send), Recv: ours})
	swapAndBcast(p, ours, p.Blocks(coll.Recv, 0, len(remote)))
}

func interReduceScatter(p *coll.Schedule) {
	local, remote := groups(p)
	ours := reduceToLeader(p, local, p.Blocks(coll.Send, 0, len(local)))
	theirs := atLeader(p, local, ours.Size)
	if p.Rank == local[0] {
		p.Exchange(remote[0], ours, remote[0], theirs)
	}
	p.Include(coll.Stage{
		Operation: coll.Scatter, Members: local, Root: local[0], Bytes: p.Bytes, Sizes: p.Sizes, Send: theirs, Recv: p.Whole(coll.Recv),
	})
}
