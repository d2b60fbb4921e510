package algorithm

import "github.com/covey-mpi/covey/internal/mca/coll"

// AllgatherLinear gathers the blocks at rank 0, which sends them all to each rank.
func AllgatherLinear(p *coll.Schedule) {
	all := p.Blocks(coll.Recv, 0, p.Size)
	GatherLinear(p)
	p.Wait()
	p.Include(coll.Stage{Operation: coll.Bcast, Bytes: all.Size, Recv: all, Algorithm: Bcast(Flat, 0)})
}

// AllgatherDirect has each rank send its block to every other. It also serves allgatherv,
// and intercommunicators.
func AllgatherDirect(p *coll.Schedule) {
	exchangeWithAll(p, Window,
		func(peer, _ int) { p.Send(peer, p.Whole(coll.Send)) },
		func(peer, index int) { p.Recv(peer, p.Block(coll.Recv, index)) })
	if p.Split == 0 {
		p.Copy(p.Block(coll.Recv, p.Rank), p.Whole(coll.Send))
	}
}

// AllgatherBruck doubles the run of blocks that a rank holds in each round.
func AllgatherBruck(p *coll.Schedule) {
	// A run that wraps round the end goes as two messages, which saves rotating the result.
	each := func(do func(int, coll.Span), peer, first, count int) {
		do(peer, p.Blocks(coll.Recv, first, min(first+count, p.Size)))
		if first+count > p.Size {
			do(peer, p.Blocks(coll.Recv, 0, first+count-p.Size))
		}
	}
	p.Copy(p.Block(coll.Recv, p.Rank), p.Whole(coll.Send))
	for held := 1; held < p.Size; held *= 2 {
		count := min(held, p.Size-held)
		each(p.Send, p.Ahead(-held), p.Rank, count)
		each(p.Recv, p.Ahead(held), p.Ahead(held), count)
		p.Wait()
	}
}

// AllgatherRecursiveDoubling swaps all that two ranks hold, in each dimension of a hypercube. It
// is AllgatherBruck unless the ranks are a power of two.
func AllgatherRecursiveDoubling(p *coll.Schedule) {
	if p.Size&(p.Size-1) != 0 {
		AllgatherBruck(p)
		return
	}
	p.Copy(p.Block(coll.Recv, p.Rank), p.Whole(coll.Send))
	for held := 1; held < p.Size; held *= 2 {
		partner, mine := p.Rank^held, p.Rank&^(held-1)
		theirs := mine ^ held
		p.Exchange(partner, p.Blocks(coll.Recv, mine, mine+held), partner, p.Blocks(coll.Recv, theirs, theirs+held))
	}
}

// AllgatherRing passes each block round a ring. It also serves allgatherv.
func AllgatherRing(p *coll.Schedule) {
	p.Copy(p.Block(coll.Recv, p.Rank), p.Whole(coll.Send))
	p.Repeat(p.Size-1, func(i int) {
		p.Exchange(p.Ahead(1), p.Block(coll.Recv, p.Ahead(-i)), p.Ahead(-1), p.Block(coll.Recv, p.Ahead(-i-1)))
	})
}

// AllgathervPacked runs an allgather, by this algorithm or else the chosen one, on a copy in
// which the blocks follow one another.
func AllgathervPacked(allgather coll.Algorithm) coll.Algorithm {
	return func(p *coll.Schedule) {
		all := p.Temporary(p.Blocks(coll.Recv, 0, p.Size).Size)
		packed := func(rank int) coll.Span { return all.At(p.Blocks(coll.Recv, rank, rank+1)) }
		p.Copy(packed(p.Rank), p.Whole(coll.Send))
		p.Include(coll.Stage{Operation: coll.Allgather, Uneven: p.Uneven, Send: packed(p.Rank), Recv: all, Algorithm: allgather})
		p.Repeat(p.Size, func(rank int) { p.Copy(p.Block(coll.Recv, rank), packed(rank)) })
	}
}
