package algorithm

import "github.com/covey-mpi/covey/internal/mca/coll"

// Window is the usual bound on the peers that a rank exchanges blocks with at once.
const Window = 64

// visitor takes a peer, and the number of its block.
type visitor func(peer, index int)

// eachOther visits the peers but this rank, and waits after each window of them. Ranks start at
// different peers, and go up or down as direction says, so that no peer is everyone's first.
func eachOther(p *coll.Schedule, direction, window int, do visitor) {
	first, count := p.Peers()
	p.Repeat(count, func(i int) {
		if i > 0 && i%window == 0 {
			p.Wait()
		}
		if index := (p.Rank + count + direction*i) % count; first+index != p.Rank {
			do(first+index, index)
		}
	})
}

// exchangeWithAll visits each peer but this rank, to send and then to receive. If they are more than
// a window, it pairs all ranks off anew in each round, and waits after each window of rounds. Both
// ranks of a pair meet in the same round, so the ranks of a call need not have the same window.
func exchangeWithAll(p *coll.Schedule, window int, send, receive visitor) {
	first, count := p.Peers()
	rounds := max(count, p.Size-count)
	if rounds <= window {
		eachOther(p, 1, window, send)
		eachOther(p, -1, window, receive)
		return
	}
	p.Repeat(rounds, func(round int) {
		if round%window == 0 {
			p.Wait()
		}
		if index := (round - p.RankInGroup() + rounds) % rounds; index < count && first+index != p.Rank {
			send(first+index, index)
			receive(first+index, index)
		}
	})
}
