package algorithm

import "github.com/covey-mpi/covey/internal/mca/coll"

// AlltoallLinear starts every send and receive at once. It also serves alltoallv, and
// intercommunicators.
func AlltoallLinear(p *coll.Schedule) {
	if p.InPlace && p.Operation.Irregular() {
		AlltoallPairwise(p) // the same messages, with room for the largest block only once
		return
	}
	eachOther(p, 1, func(peer, index int) {
		if p.InPlace {
			p.SendCopy(peer, p.Block(coll.Send, index), p.Temporary(p.Bytes))
		} else {
			p.Send(peer, p.Block(coll.Send, index))
		}
	})
	eachOther(p, -1, func(peer, index int) { p.Recv(peer, p.Block(coll.Recv, index)) })
	if p.Split == 0 {
		p.Copy(p.Block(coll.Recv, p.Rank), p.Block(coll.Send, p.Rank))
	}
}

// AlltoallPairwise swaps blocks with one partner at a time. In place, it needs room for one
// block. It also serves alltoallv.
func AlltoallPairwise(p *coll.Schedule) {
	var spare coll.Span
	if p.InPlace {
		spare = p.Temporary(p.Bytes)
	}
	for round := range p.Size {
		partner := (round - p.Rank + p.Size) % p.Size
		out, in := p.Block(coll.Send, partner), p.Block(coll.Recv, partner)
		switch {
		case partner == p.Rank:
			p.Copy(in, out)
		case p.InPlace:
			p.SendCopy(partner, out, spare)
			p.Recv(partner, in)
			p.Wait()
		default:
			p.Exchange(partner, out, partner, in)
		}
	}
}

// AlltoallBruck moves each block in hops that are the bits of its distance, so a rank sends only
// a logarithmic number of messages.
func AlltoallBruck(p *coll.Schedule) {
	size := int64(p.Size) * p.Bytes
	held, out, in := p.Temporary(size), p.Temporary(size/2), p.Temporary(size/2)
	blocks := func(s coll.Span, first, count int) coll.Span {
		return s.Slice(int64(first)*p.Bytes, int64(count)*p.Bytes)
	}
	// Block i of held is to go i ranks ahead.
	p.Copy(blocks(held, 0, p.Size-p.Rank), p.Blocks(coll.Send, p.Rank, p.Size))
	p.Copy(blocks(held, p.Size-p.Rank, p.Rank), p.Blocks(coll.Send, 0, p.Rank))
	for bit := 1; bit < p.Size; bit *= 2 {
		// each visits the runs of blocks whose distance has this bit, and returns their total.
		each := func(packed coll.Span, do func(run, inPacked coll.Span)) coll.Span {
			total := 0
			for first := bit; first < p.Size; first += 2 * bit {
				count := min(bit, p.Size-first)
				do(blocks(held, first, count), blocks(packed, total, count))
				total += count
			}
			return blocks(packed, 0, total)
		}
		sent := each(out, func(run, packed coll.Span) { p.Copy(packed, run) })
		p.Exchange(p.Ahead(bit), sent, p.Ahead(-bit), in.Slice(0, sent.Size))
		each(in, p.Copy)
	}
	for i := range p.Size {
		p.Copy(p.Block(coll.Recv, p.Ahead(-i)), blocks(held, i, 1))
	}
}
