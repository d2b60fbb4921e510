package han

import "github.com/covey-mpi/covey/internal/mca/coll"

// blocks is the levels of a call that has a block for each rank. The leaders hold those in the order
// of the hosts: all of one host's, and then all of the next one's.
type blocks struct {
	levels
	offset func(position int) int64 // in that order
}

func blocksOf(p *coll.Schedule) blocks {
	b := blocks{levelsOf(p), func(position int) int64 { return p.Blocks(coll.Send, 0, position).Size }}
	if p.Uneven != nil && !b.hosts.Consecutive() {
		sizes := make([]int64, p.Size)
		for rank := range sizes {
			sizes[b.position(rank)] = p.Block(coll.Send, rank).Size
		}
		b.offset = coll.UnevenOf(sizes).Offset
	}
	return b
}

func (b blocks) position(rank int) int { return b.hosts.Start(b.hosts.Of(rank)) + b.hosts.Index(rank) }

// of returns a rank's block, in a span that is in the order of the hosts.
func (b blocks) of(all coll.Span, rank int) coll.Span {
	return all.Slice(b.offset(b.position(rank)), b.Block(coll.Send, rank).Size)
}

// byHost describes the blocks of each host as one.
func (b blocks) byHost() *coll.Uneven {
	return &coll.Uneven{Offset: func(host int) int64 { return b.offset(b.hosts.Start(host)) }}
}

// ours returns the blocks of this host, in a span that is in the order of the hosts.
func (b blocks) ours(all coll.Span) coll.Span { return b.byHost().Block(all, b.hosts.Of(b.Rank)) }

// withinHost adds a stage that has a block for each rank of this host.
func (b blocks) withinHost(o coll.Operation, send, recv coll.Span) {
	s := coll.Stage{Operation: o, Bytes: b.Bytes, Send: send, Recv: recv}
	if b.Uneven != nil {
		first := b.hosts.Start(b.hosts.Of(b.Rank))
		s.Uneven = &coll.Uneven{Offset: func(i int) int64 { return b.offset(first+i) - b.offset(first) }}
	}
	b.within(s)
}

// inHostOrder returns room for every block in the order of the hosts. If that is the order of the
// ranks, it is the caller's buffer.
func (b blocks) inHostOrder(role coll.Role) coll.Span {
	all := b.Blocks(role, 0, b.Size)
	if b.hosts.Consecutive() {
		return all
	}
	return b.Temporary(all.Size)
}

// unshuffle moves each block from what inHostOrder returned to its place in Recv.
func (b blocks) unshuffle(all coll.Span) {
	if !b.hosts.Consecutive() {
		b.Repeat(b.Size, func(rank int) { b.Copy(b.Block(coll.Recv, rank), b.of(all, rank)) })
	}
}

// gatherAtLeaders gives each leader every rank's block, in the order of the hosts.
func (b blocks) gatherAtLeaders(all coll.Span) {
	b.withinHost(coll.Gather, b.Whole(coll.Send), b.ours(all))
	b.between(coll.Stage{Operation: coll.Allgather, Uneven: b.byHost(), Send: b.ours(all), Recv: all})
}

// orderedAllreduce is for operands that cannot be combined within a host, since another host's
// come between them. Each leader gets them all, and combines them in rank order.
func orderedAllreduce(p *coll.Schedule) {
	p.Exact() // the gather has other classes of size
	b, result := blocksOf(p), p.Whole(coll.Recv)
	all := b.atLeader(p.Bytes * int64(p.Size))
	b.gatherAtLeaders(all)
	if b.leads() {
		p.Copy(result, b.of(all, 0))
		p.Repeat(p.Size-1, func(i int) { p.Apply(result, result, b.of(all, i+1)) })
	}
	b.within(coll.Stage{Operation: coll.Bcast, Bytes: p.Bytes, Recv: result})
}

func allgather(p *coll.Schedule) {
	b, result := blocksOf(p), p.Blocks(coll.Recv, 0, p.Size)
	if b.leads() {
		all := b.inHostOrder(coll.Recv)
		b.gatherAtLeaders(all)
		b.unshuffle(all)
	} else {
		b.gatherAtLeaders(coll.Span{})
	}
	b.within(coll.Stage{Operation: coll.Bcast, Bytes: result.Size, Recv: result})
}

func gather(p *coll.Schedule) {
	b := blocksOf(p)
	var all coll.Span
	if p.Rank == p.Root {
		all = b.inHostOrder(coll.Recv)
	}
	ours := b.atLeader(b.ours(all).Size)
	b.withinHost(coll.Gather, p.Whole(coll.Send), ours)
	b.between(coll.Stage{Operation: coll.Gather, Uneven: b.byHost(), Send: ours, Recv: all})
	if p.Rank == p.Root {
		b.unshuffle(all)
	}
}

func scatter(p *coll.Schedule) {
	b := blocksOf(p)
	var all coll.Span
	if p.Rank == p.Root {
		all = b.inHostOrder(coll.Send)
	}
	if p.Rank == p.Root && !b.hosts.Consecutive() {
		p.Repeat(p.Size, func(rank int) { p.Copy(b.of(all, rank), p.Block(coll.Send, rank)) })
	}
	ours := b.atLeader(b.ours(all).Size)
	b.between(coll.Stage{Operation: coll.Scatter, Uneven: b.byHost(), Send: all, Recv: ours})
	own := p.Whole(coll.Recv)
	if p.Rank == p.Root && p.InPlace { // it is a part of Send, which may be read-only
		own = p.Temporary(own.Size)
	}
	b.withinHost(coll.Scatter, ours, own)
}
