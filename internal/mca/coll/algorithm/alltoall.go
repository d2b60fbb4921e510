package algorithm

import "github.com/covey-mpi/covey/internal/mca/coll"

// inPlaceRoom bounds the copies of blocks that a rank sends at once, unless one block is longer.
const inPlaceRoom = 4 << 20

// Alltoall sends each block straight to its rank, with up to a window of peers at a time. It
// also serves alltoallv, and intercommunicators.
func Alltoall(window int) coll.Algorithm {
	return func(p *coll.Schedule) {
		window := min(window, p.Size)
		send := func(peer, index int) { p.Send(peer, p.Block(coll.Send, index)) }
		if p.InPlace {
			window = int(min(int64(window), max(inPlaceRoom/max(p.Bytes, 1), 1)))
			if p.Operation.Irregular() {
				window = 1 // Bytes is the largest block, which may be far above the others
			}
			room := p.Temporary(int64(window) * p.Bytes)
			send = func(peer, index int) {
				round := (peer + p.Rank) % p.Size
				p.SendCopy(peer, p.Block(coll.Send, index), room.Slice(int64(round%window)*p.Bytes, p.Bytes))
			}
		}
		exchangeWithAll(p, window, send, func(peer, index int) { p.Recv(peer, p.Block(coll.Recv, index)) })
		if p.Split == 0 {
			p.Copy(p.Block(coll.Recv, p.Rank), p.Block(coll.Send, p.Rank))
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
		// The blocks whose distance has this bit lie in runs, of which only the last may be short.
		runs := (p.Size + bit - 1) / (2 * bit)
		length := func(run int) int { return min(bit, p.Size-bit*(2*run+1)) }
		inHeld := func(run int) coll.Span { return blocks(held, bit*(2*run+1), length(run)) }
		total := (runs-1)*bit + length(runs-1)
		p.Repeat(runs, func(run int) { p.Copy(blocks(out, run*bit, length(run)), inHeld(run)) })
		p.Exchange(p.Ahead(bit), blocks(out, 0, total), p.Ahead(-bit), blocks(in, 0, total))
		p.Repeat(runs, func(run int) { p.Copy(inHeld(run), blocks(in, run*bit, length(run))) })
	}
	p.Repeat(p.Size, func(i int) { p.Copy(p.Block(coll.Recv, p.Ahead(-i)), blocks(held, i, 1)) })
}
