package han

import (
	"slices"

	"github.com/covey-mpi/covey/internal/mca/coll"
)

// levels is a rank's place in the two levels of a call.
type levels struct {
	*coll.Schedule
	groups  [][]int // the ranks of each host
	leaders []int   // of each host: the root on its own, elsewhere the first rank
	local   []int   // the ranks of this host
	leader  int     // of this host
}

func levelsOf(p *coll.Schedule) levels {
	l := levels{Schedule: p, groups: byHost(p.Hosts)}
	for _, group := range l.groups {
		leader := group[0]
		if p.Hosts[leader] == p.Hosts[p.Root] {
			leader = p.Root
		}
		if p.Hosts[leader] == p.Hosts[p.Rank] {
			l.local, l.leader = group, leader
		}
		l.leaders = append(l.leaders, leader)
	}
	return l
}

// within adds a stage among the ranks of this host.
func (l levels) within(s coll.Stage) {
	s.Members, s.Root = l.local, l.leader
	l.Include(s)
}

// between adds a stage among the leaders.
func (l levels) between(s coll.Stage) {
	s.Members, s.Root = l.leaders, l.Root
	l.Include(s)
}

// atLeader returns scratch space on a leader only.
func (l levels) atLeader(size int64) coll.Span {
	if l.Rank != l.leader {
		return coll.Span{}
	}
	return l.Temporary(size)
}

func barrier(p *coll.Schedule) {
	l := levelsOf(p)
	l.within(coll.Stage{Operation: coll.Gather})
	l.between(coll.Stage{Operation: coll.Barrier})
	l.within(coll.Stage{Operation: coll.Bcast})
}

func bcast(p *coll.Schedule) {
	l, stage := levelsOf(p), coll.Stage{Operation: coll.Bcast, Bytes: p.Bytes, Recv: p.Whole(coll.Recv)}
	l.between(stage)
	l.within(stage)
}

func reduce(p *coll.Schedule) {
	l, partial := levelsOf(p), p.Whole(coll.Recv)
	if p.Rank != p.Root {
		partial = l.atLeader(p.Bytes)
	}
	l.within(coll.Stage{Operation: coll.Reduce, Bytes: p.Bytes, Send: p.Whole(coll.Send), Recv: partial})
	l.between(coll.Stage{Operation: coll.Reduce, Bytes: p.Bytes, Send: partial, Recv: p.Whole(coll.Recv)})
}

func allreduce(p *coll.Schedule) {
	l, result := levelsOf(p), p.Whole(coll.Recv)
	l.within(coll.Stage{Operation: coll.Reduce, Bytes: p.Bytes, Send: p.Whole(coll.Send), Recv: result})
	l.between(coll.Stage{Operation: coll.Allreduce, Bytes: p.Bytes, Send: result, Recv: result})
	l.within(coll.Stage{Operation: coll.Bcast, Bytes: p.Bytes, Recv: result})
}

// orderedAllreduce is for operands that cannot be combined within a host, since another host's
// come between them. Each leader gets them all, and combines them in rank order.
func orderedAllreduce(p *coll.Schedule) {
	l, result := levelsOf(p), p.Whole(coll.Recv)
	all := l.atLeader(p.Bytes * int64(p.Size))
	l.gatherAtLeaders(all)
	if p.Rank == l.leader {
		operands := make([]coll.Span, p.Size)
		l.eachBlock(all, func(rank int, block coll.Span) { operands[rank] = block })
		sum := operands[0]
		for _, operand := range operands[1:] {
			p.Apply(result, sum, operand)
			sum = result
		}
	}
	l.within(coll.Stage{Operation: coll.Bcast, Bytes: p.Bytes, Recv: result})
}

// sizes returns the size of the block of each rank of this host, and that of each host's blocks.
func (l levels) sizes() (local, hosts []int64) {
	for _, group := range l.groups {
		var sizes []int64
		for _, rank := range group {
			sizes = append(sizes, l.Block(coll.Send, rank).Size)
		}
		hosts = append(hosts, coll.Total(sizes))
		if group[0] == l.local[0] {
			local = sizes
		}
	}
	return local, hosts
}

// inHostOrder returns room for every block, one host's after another. If that is the order of the
// ranks, it is the caller's buffer.
func (l levels) inHostOrder(role coll.Role) coll.Span {
	all := l.Blocks(role, 0, l.Size)
	if consecutive(l.groups) {
		return all
	}
	return l.Temporary(all.Size)
}

// eachBlock visits the blocks of a span that is in the order of the hosts.
func (l levels) eachBlock(all coll.Span, do func(rank int, block coll.Span)) {
	var offset int64
	for _, rank := range slices.Concat(l.groups...) {
		size := l.Block(coll.Send, rank).Size
		do(rank, all.Slice(offset, size))
		offset += size
	}
}

// unshuffle moves each block from the order of the hosts to its place in Recv.
func (l levels) unshuffle(all coll.Span) {
	l.eachBlock(all, func(rank int, block coll.Span) { l.Copy(l.Block(coll.Recv, rank), block) })
}

// gatherAtLeaders gives each leader every rank's block, in the order of the hosts.
func (l levels) gatherAtLeaders(all coll.Span) {
	local, hosts := l.sizes()
	ours := all.Slice(coll.Total(hosts[:slices.Index(l.leaders, l.leader)]), coll.Total(local))
	l.within(coll.Stage{Operation: coll.Gather, Sizes: local, Send: l.Whole(coll.Send), Recv: ours})
	l.between(coll.Stage{Operation: coll.Allgather, Sizes: hosts, Send: ours, Recv: all})
}

func allgather(p *coll.Schedule) {
	l, result := levelsOf(p), p.Blocks(coll.Recv, 0, p.Size)
	if p.Rank == l.leader {
		all := l.inHostOrder(coll.Recv)
		l.gatherAtLeaders(all)
		l.unshuffle(all)
	} else {
		l.gatherAtLeaders(coll.Span{})
	}
	l.within(coll.Stage{Operation: coll.Bcast, Bytes: result.Size, Recv: result})
}

func gather(p *coll.Schedule) {
	l := levelsOf(p)
	local, hosts := l.sizes()
	ours, all := l.atLeader(coll.Total(local)), coll.Span{}
	if p.Rank == p.Root {
		all = l.inHostOrder(coll.Recv)
	}
	l.within(coll.Stage{Operation: coll.Gather, Sizes: local, Send: p.Whole(coll.Send), Recv: ours})
	l.between(coll.Stage{Operation: coll.Gather, Sizes: hosts, Send: ours, Recv: all})
	if p.Rank == p.Root {
		l.unshuffle(all)
	}
}

func scatter(p *coll.Schedule) {
	l := levelsOf(p)
	local, hosts := l.sizes()
	ours, all := l.atLeader(coll.Total(local)), coll.Span{}
	if p.Rank == p.Root {
		all = l.inHostOrder(coll.Send)
		l.eachBlock(all, func(rank int, block coll.Span) { p.Copy(block, p.Block(coll.Send, rank)) })
	}
	l.between(coll.Stage{Operation: coll.Scatter, Sizes: hosts, Send: all, Recv: ours})
	l.within(coll.Stage{Operation: coll.Scatter, Sizes: local, Send: ours, Recv: p.Whole(coll.Recv)})
}
