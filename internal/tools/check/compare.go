package check

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/tools/check/finding"
)

// comparison holds the summaries of one call, by rank. Its methods need the lock. Each check reports
// what it finds, and returns whether the call can complete all the same.
type comparison struct {
	checker   *Checker
	whole     *core.Comm
	summaries []summary
	// trial says that summaries has only one for each run, so a finding must be looked for again among all.
	trial, found bool
}

// compareLocked reports what is wrong with a call, and returns whether it can complete. Its work is
// that of the runs, unless it finds something or the call has edges.
func (k *Checker) compareLocked(whole *core.Comm, runs []run) bool {
	c, ranks := comparison{checker: k, whole: whole, summaries: make([]summary, len(runs)), trial: true}, 0
	for i, r := range runs {
		s := &c.summaries[i]
		_ = json.Unmarshal(r.Summary, s) // a rank has encoded it
		c.found, ranks = c.found || s.Sends != nil || s.Recvs != nil, ranks+r.Ranks
	}
	if ranks != whole.Size() { // some have failed
		return true
	}
	if !c.found {
		c.compare()
	}
	if !c.found {
		return true
	}
	all := comparison{checker: k, whole: whole}
	for i, r := range runs {
		all.summaries = append(all.summaries, slices.Repeat(c.summaries[i:i+1], r.Ranks)...)
	}
	return all.compare()
}

func (c *comparison) report(p problem, parties ...finding.Party) {
	c.found = true
	if !c.trial {
		c.checker.reportLocked(p, parties...)
	}
}

func (c *comparison) compare() bool {
	return c.same(otherCall, func(s *summary) (string, string) { return s.Form, "is called" }) &&
		c.same(otherRoot, func(s *summary) (string, string) { return answerIf(s.Root >= 0, "gives root %d", s.Root) }) &&
		c.operations() && c.alike() && c.edges()
}

// answerIf returns an answer for same, which also serves as its description. It is empty unless has is set.
func answerIf(has bool, format string, value any) (answer, did string) {
	if !has {
		return "", ""
	}
	did = fmt.Sprintf(format, value)
	return did, did
}

func (c *comparison) party(rank int, did string) finding.Party {
	return finding.Party{Ranks: []int{int(c.whole.RemoteGroup().Proc(rank).Rank)}, Site: c.summaries[rank].Site, Did: did}
}

// same checks that ask gives one answer for all ranks, apart from those for which it gives "".
func (c *comparison) same(p problem, ask func(*summary) (answer, did string)) bool {
	answers := map[string]bool{"": true}
	for i := range c.summaries {
		answer, _ := ask(&c.summaries[i])
		answers[answer] = true
	}
	if len(answers) <= 2 {
		return true
	}
	var parties []finding.Party
	for i := range c.summaries {
		if answer, did := ask(&c.summaries[i]); answer != "" {
			parties = addParty(parties, c.party(i, did))
		}
	}
	c.report(p, parties...)
	return false
}

// maxParties bounds the lines of a finding.
const maxParties = 8

func addParty(parties []finding.Party, p finding.Party) []finding.Party {
	if i := slices.IndexFunc(parties, func(q finding.Party) bool { return q.Site == p.Site && q.Did == p.Did }); i >= 0 {
		parties[i].Ranks = append(parties[i].Ranks, p.Ranks...)
	} else if len(parties) < maxParties {
		parties = append(parties, p)
	}
	return parties
}

// operations checks the reductions. Different ones can complete if all commute, since ranks then
// pick the same algorithm.
func (c *comparison) operations() bool {
	return c.same(otherOp, func(s *summary) (string, string) { return answerIf(s.Op != "", "gives %s", s.Op) }) ||
		!slices.ContainsFunc(c.summaries, func(s summary) bool { return s.Op == core.OrderedOp })
}

// alike checks the blocks that must all have one size and one signature. It holds each against the
// first block, and against the first that has a type.
func (c *comparison) alike() bool {
	var sized, typed struct {
		rank int
		*block
	}
	sizes, cuts := true, map[int]int{}
	for rank := range c.summaries {
		s := &c.summaries[rank]
		for i := range s.Alike {
			b := &s.Alike[i]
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
		if first, known := cuts[s.Side]; !known {
			cuts[s.Side] = rank
		} else if sizes && c.summaries[first].Cut != s.Cut {
			c.report(otherSize, c.party(first, "gives one list of counts"), c.party(rank, "gives another"))
			return false
		}
	}
	return sizes
}

// match checks two blocks. The call can complete if they are of one size.
func (c *comparison) match(rankA int, a block, rankB int, b block) bool {
	switch {
	case a.Bytes != b.Bytes:
		c.report(otherSize, c.party(rankA, a.measure()), c.party(rankB, b.measure()))
	case a.clashes(b.signature):
		c.report(collectiveType, c.party(rankA, a.Verb+" "+a.Type), c.party(rankB, b.Verb+" "+b.Type))
	}
	return a.Bytes == b.Bytes
}

func (b block) measure() string {
	if b.Type == "" {
		return fmt.Sprintf("%s %d bytes", b.Verb, b.Bytes)
	}
	return fmt.Sprintf("%s %d bytes of %s", b.Verb, b.Bytes, b.Type)
}

// edges checks each block that is sent against the buffer for it. Ranks that disagree on their
// topology have edges with one end, and those are left to the report of the deadlock.
func (c *comparison) edges() bool {
	type way struct{ from, to, index int }
	sent := map[way]signature{}
	for from := range c.summaries {
		for _, e := range c.summaries[from].Sends {
			sent[way{from, e.Peer, e.Index}] = e.signature
		}
	}
	completes := true
	for to, s := range c.summaries {
		for _, e := range s.Recvs {
			if d, known := sent[way{e.Peer, to, e.Index}]; known && !c.match(e.Peer, block{d, "sends"}, to, block{e.signature, "receives"}) {
				completes = completes && s.AcceptsShorts && 0 < d.Bytes && d.Bytes < e.Bytes
			}
		}
	}
	return completes
}
