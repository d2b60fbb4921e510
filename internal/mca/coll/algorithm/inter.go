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
	coll.Alltoall:           Alltoall(Window),
	coll.Alltoallv:          Alltoall(Window),
}

// groups returns this rank's group, and the leader of the other. The first rank of each is its leader.
func groups(p *coll.Schedule) (local *coll.Members, remoteLeader int) {
	first, count := p.Peers()
	return p.Range((first+count)%p.Size, p.Size-count), first
}

func interBcast(p *coll.Schedule) {
	local, remoteLeader := groups(p)
	data := p.Whole(coll.Recv)
	if p.Rank == p.Root {
		p.Send(remoteLeader, data)
		return
	}
	if local.Own == 0 {
		p.Recv(p.Root, data)
		p.Wait()
	}
	p.Include(coll.Stage{Operation: coll.Bcast, Members: local, Bytes: p.Bytes, Recv: data})
}

// atLeader returns scratch space on a group's leader only.
func atLeader(p *coll.Schedule, group *coll.Members, size int64) coll.Span {
	if group.Own != 0 {
		return coll.Span{}
	}
	return p.Temporary(size)
}

// reduceToLeader returns where the leader of a group has the reduction of its operands.
func reduceToLeader(p *coll.Schedule, group *coll.Members, mine coll.Span) coll.Span {
	sum := atLeader(p, group, mine.Size)
	p.Include(coll.Stage{Operation: coll.Reduce, Members: group, Bytes: mine.Size, Send: mine, Recv: sum})
	return sum
}

func interReduce(p *coll.Schedule) {
	local, remoteLeader := groups(p)
	if p.Rank == p.Root {
		p.Recv(remoteLeader, p.Whole(coll.Recv))
	} else if sum := reduceToLeader(p, local, p.Whole(coll.Send)); local.Own == 0 {
		p.Send(p.Root, sum)
	}
}

// swapAndBcast has the leaders swap what they hold, and each pass what it got to its group.
func swapAndBcast(p *coll.Schedule, held, result coll.Span) {
	local, remoteLeader := groups(p)
	if local.Own == 0 {
		p.Exchange(remoteLeader, held, remoteLeader, result)
	}
	p.Include(coll.Stage{Operation: coll.Bcast, Members: local, Bytes: result.Size, Recv: result})
}

func interAllreduce(p *coll.Schedule) {
	local, _ := groups(p)
	swapAndBcast(p, reduceToLeader(p, local, p.Whole(coll.Send)), p.Whole(coll.Recv))
}

func interAllgather(p *coll.Schedule) {
	local, _ := groups(p)
	_, remote := p.Peers()
	ours := atLeader(p, local, p.Bytes*int64(local.Size))
	p.Include(coll.Stage{Operation: coll.Gather, Members: local, Bytes: p.Bytes, Send: p.Whole(coll.Send), Recv: ours})
	swapAndBcast(p, ours, p.Blocks(coll.Recv, 0, remote))
}

func interReduceScatter(p *coll.Schedule) {
	local, remoteLeader := groups(p)
	ours := reduceToLeader(p, local, p.Blocks(coll.Send, 0, local.Size))
	theirs := atLeader(p, local, ours.Size)
	if local.Own == 0 {
		p.Exchange(remoteLeader, ours, remoteLeader, theirs)
	}
	p.Include(coll.Stage{
		Operation: coll.Scatter, Members: local, Bytes: p.Bytes, Uneven: p.Uneven, Send: theirs, Recv: p.Whole(coll.Recv),
	})
}
