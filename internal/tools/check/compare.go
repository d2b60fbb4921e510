package check

import (
	"fmt"
	"slices"

	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/tools/check/finding"
)

// comparison is the cards of one call, by rank.
type comparison struct {
	rank  *Rank
	whole *core.Comm
	cards []card
}

// compare reports what the cards disagree on, and whether the call can complete all the same.
func (r *Rank) compare(whole *core.Comm, cards []card) bool {
	c := comparison{r, whole, cards}
	return c.same(otherCall, func(k *card) (string, string) { return k.Form, "is called" }) &&
		c.same(otherRoot, func(k *card) (string, string) { return said(k.Root >= 0, "gives root %d", k.Root) }) &&
		c.operations() && c.alike() && c.edges()
}

// said is an answer for same that is its own description, if the rank has one.
func said(has bool, format string, value any) (answer, did string) {
	if !has {
		return "", ""
	}
	did = fmt.Sprintf(format, value)
	return did, did
}

func (c *comparison) party(rank int, did string) finding.Party {
	return finding.Party{Ranks: []int{int(c.whole.RemoteGroup().Proc(rank).Rank)}, Site: c.cards[rank].Site, Did: did}
}

// same reports whether all ranks that have an answer have one answer. If not, it lists them all.
func (c *comparison) same(p problem, ask func(*card) (answer, did string)) bool {
	answers := map[string]bool{"": true}
	for i := range c.cards {
		answer, _ := ask(&c.cards[i])
		answers[answer] = true
	}
	if len(answers) <= 2 {
		return true
	}
	var parties []finding.Party
	for i := range c.cards {
		if answer, did := ask(&c.cards[i]); answer != "" {
			parties = enlist(parties, c.party(i, did))
		}
	}
	c.rank.report(p, parties...)
	return false
}

// maxParties bounds the lines of a finding.
const maxParties = 8

func enlist(parties []finding.Party, p finding.Party) []finding.Party {
	if i := slices.IndexFunc(parties, func(q finding.Party) bool { return q.Site == p.Site && q.Did == p.Did }); i >= 0 {
		parties[i].Ranks = append(parties[i].Ranks, p.Ranks...)
	} else if len(parties) < maxParties {
		parties = append(parties, p)
	}
	return parties
}

// Commuting and Ordered are the Op of a program's own function, in an API that knows which it is.
const (
	Commuting = "its own operation, which commutes"
	Ordered   = "its own operation, which does not commute"
)

// operations goes on if all commute, since ranks then pick the same algorithm.
func (c *comparison) operations() bool {
	return c.same(otherOp, func(k *card) (string, string) { return said(k.Op != "", "gives %s", k.Op) }) ||
		!slices.ContainsFunc(c.cards, func(k card) bool { return k.Op == Ordered })
}

func (c *comparison) alike() bool {
	var sized, typed struct {
		rank int
		*block
	}
	sizes, cuts := true, map[int]int{}
	for rank := range c.cards {
		k := &c.cards[rank]
		for i := range k.Alike {
			b := &k.Alike[i]
			if sized.block == nil {
				sized.rank, sized.block = rank, b
			}
			if typed.block == nil || typed.Hash == 0 {
				typed.rank, typed.block = rank, b
			}
			sizes = c.match(sized.rank, *sized.block, rank, *b) && sizes
			if typed.block != sized.block && typed.Bytes == b.Bytes {
				c.match(typed.rank, *typed.block, rank, *b)
			}
		}
		if first, known := cuts[k.Side]; !known {
			cuts[k.Side] = rank
		} else if sizes && c.cards[first].Cut != k.Cut {
			c.rank.report(otherSize, c.party(first, "gives one list of counts"), c.party(rank, "gives another"))
			return false
		}
	}
	return sizes
}

// match reports whether two blocks are of one size.
func (c *comparison) match(rankA int, a block, rankB int, b block) bool {
	switch {
	case a.Bytes != b.Bytes:
		c.rank.report(otherSize, c.party(rankA, a.measure()), c.party(rankB, b.measure()))
	case a.clashes(b.data):
		c.rank.report(collectiveType, c.party(rankA, a.Verb+" "+a.Type), c.party(rankB, b.Verb+" "+b.Type))
	}
	return a.Bytes == b.Bytes
}

func (b block) measure() string {
	if b.Type == "" {
		return fmt.Sprintf("%s %d bytes", b.Verb, b.Bytes)
	}
	return fmt.Sprintf("%s %d bytes of %s", b.Verb, b.Bytes, b.Type)
}

// edges holds each block that is sent against the room for it. Ranks that disagree on their
// topology have edges with one end, and those are left to the report of the deadlock.
func (c *comparison) edges() bool {
	type way struct{ from, to, slot int }
	sent := map[way]data{}
	for from := range c.cards {
		for _, e := range c.cards[from].Sends {
			sent[way{from, e.Peer, e.Slot}] = e.data
		}
	}
	completes := true
	for to, k := range c.cards {
		for _, e := range k.Recvs {
			if d, known := sent[way{e.Peer, to, e.Slot}]; known && !c.match(e.Peer, block{d, "sends"}, to, block{e.data, "receives"}) {
				completes = completes && k.AcceptsShorts && 0 < d.Bytes && d.Bytes < e.Bytes
			}
		}
	}
	return completes
}
