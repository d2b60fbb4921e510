package algorithm

import "github.com/covey-mpi/covey/internal/mca/coll"

// rootWindow bounds the peers that a root deals with at once.
const rootWindow = 256

// GatherLinear has each rank send to the root. It also serves gatherv, and intercommunicators.
func GatherLinear(p *coll.Schedule) {
	if p.Rank != p.Root {
		p.Send(p.Root, p.Whole(coll.Send))
		return
	}
	eachOther(p, -1, rootWindow, func(peer, index int) { p.Recv(peer, p.Block(coll.Recv, index)) })
	if p.Split == 0 {
		p.Copy(p.Block(coll.Recv, p.Rank), p.Whole(coll.Send))
	}
}

// ScatterLinear has the root send to each rank. It also serves scatterv, and intercommunicators.
func ScatterLinear(p *coll.Schedule) {
	if p.Rank != p.Root {
		p.Recv(p.Root, p.Whole(coll.Recv))
		return
	}
	eachOther(p, 1, rootWindow, func(peer, index int) { p.Send(peer, p.Block(coll.Send, index)) })
	if p.Split == 0 {
		p.Copy(p.Whole(coll.Recv), p.Block(coll.Send, p.Rank))
	}
}

// subtree returns room for the blocks of t, which at the root is the caller's buffer, and a
// function that finds a branch in it.
func subtree(p *coll.Schedule, t tree, role coll.Role) (coll.Span, func(branch) coll.Span) {
	all := p.Blocks(role, t.first, t.end)
	start := all.Offset
	if t.parent >= 0 {
		all = p.Temporary(all.Size)
	}
	return all, func(b branch) coll.Span {
		part := p.Blocks(role, b.first, b.end)
		return all.Slice(part.Offset-start, part.Size)
	}
}

// GatherBinomial collects blocks up a binomial tree.
func GatherBinomial(p *coll.Schedule) {
	t := Binomial.place(p)
	if t.leaf() {
		p.Send(t.parent, p.Whole(coll.Send))
		return
	}
	all, part := subtree(p, t, coll.Recv)
	for _, child := range t.children {
		p.Recv(child.top, part(child))
	}
	p.Copy(part(branch{first: p.Rank, end: p.Rank + 1}), p.Whole(coll.Send))
	if t.parent >= 0 {
		p.Wait()
		p.Send(t.parent, all)
	}
}

// ScatterBinomial hands blocks down a binomial tree.
func ScatterBinomial(p *coll.Schedule) {
	t := Binomial.place(p)
	if t.leaf() {
		p.Recv(t.parent, p.Whole(coll.Recv))
		return
	}
	all, part := subtree(p, t, coll.Send)
	if t.parent >= 0 {
		p.Recv(t.parent, all)
		p.Wait()
	}
	for _, child := range t.children {
		p.Send(child.top, part(child))
	}
	p.Copy(p.Whole(coll.Recv), part(branch{first: p.Rank, end: p.Rank + 1}))
}
