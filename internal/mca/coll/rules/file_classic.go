package rules

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/covey-mpi/covey/internal/mca/coll"
)

// A file in the classic format is a list of numbers, with comments from # to the end of a line:
//
//	[rule-file-version-N]
//	the number of collectives, and for each:
//		its id, the number of communicator sizes, and for each:
//			that size, the number of rules, and for each:
//				message size, algorithm, fan-out, segment size [, requests, from version 2]
//
// Each communicator size and message size holds up to the next. The first also holds for smaller communicators.

// classicIDs maps Open MPI's ids to the operations that it has rules for.
var classicIDs = map[int64]coll.Operation{
	0: coll.Allgather, 1: coll.Allgatherv, 2: coll.Allreduce, 3: coll.Alltoall, 4: coll.Alltoallv, 6: coll.Barrier, 7: coll.Bcast,
	8: coll.Exscan, 9: coll.Gather, 11: coll.Reduce, 12: coll.ReduceScatter, 13: coll.ReduceScatterBlock, 14: coll.Scan, 15: coll.Scatter,
}

const lastClassicID = 21

type word struct {
	text string
	line int
}

// classicReader keeps its first error, and from then on reads zeros.
type classicReader struct {
	words   []word // those that remain
	line    int    // of the last one read
	version int
	err     error
}

func (r *classicReader) failf(format string, args ...any) {
	r.err = cmp.Or(r.err, fmt.Errorf("line %d: %w", max(r.line, 1), fmt.Errorf(format, args...)))
}

// number reads one from 0 up to a limit.
func (r *classicReader) number(what string, limit int64) int64 {
	if len(r.words) == 0 {
		r.failf("the file ends before %s", what)
	}
	if r.err != nil {
		return 0
	}
	w := r.words[0]
	r.words, r.line = r.words[1:], w.line
	n, err := strconv.ParseInt(w.text, 0, 64)
	if err != nil || n < 0 {
		r.failf("%s is %q, not a whole number from 0", what, w.text)
	} else if n > limit {
		r.failf("%s is %d, which is more than %d", what, n, limit)
	}
	if r.err != nil {
		return 0
	}
	return n
}

func parseClassic(text string) (*File, error) {
	r, f := &classicReader{version: 1}, &File{}
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(line, "#")
		for text := range strings.FieldsSeq(strings.ReplaceAll(line, ",", " ")) {
			r.words = append(r.words, word{text, i + 1})
		}
	}
	if len(r.words) > 0 {
		if _, err := fmt.Sscanf(r.words[0].text, "rule-file-version-%d", &r.version); err == nil {
			r.words = r.words[1:]
		}
	}
	for left := r.number("the number of collectives", lastClassicID+1); left > 0 && r.err == nil; left-- {
		o, known := classicIDs[r.number("the id of a collective", lastClassicID)]
		if known {
			f[o] = r.commRules(o)
		} else {
			r.commRules(coll.Gatherv) // which has no choice either
		}
	}
	if r.err == nil && len(r.words) > 0 {
		r.line = r.words[0].line
		r.failf("%q follows the last rule that the counts before it call for", r.words[0].text)
	}
	return f, r.err
}

func (r *classicReader) commRules(o coll.Operation) (rules []CommRule) {
	for left := r.number("the number of communicator sizes", maxSetting); left > 0 && r.err == nil; left-- {
		rule := CommRule{Ranks: Range{r.number("a communicator size", Unbounded), Unbounded}, Distribution: Anywhere}
		if last := len(rules) - 1; last >= 0 {
			if rule.Ranks.Min < rules[last].Ranks.Min {
				r.failf("communicator size %d comes after %d; they must ascend", rule.Ranks.Min, rules[last].Ranks.Min)
			}
			rules[last].Ranks.Max = rule.Ranks.Min - 1
		}
		rule.Rules = r.sizeRules(o)
		rules = append(rules, rule)
	}
	if len(rules) > 0 {
		rules[0].Ranks.Min = 0
	}
	return rules
}

func (r *classicReader) sizeRules(o coll.Operation) (rules []SizeRule) {
	for left := r.number("the number of rules", maxSetting); left > 0 && r.err == nil; left-- {
		rule := SizeRule{Sizes: Range{r.number("a message size", Unbounded), Unbounded}}
		switch last := len(rules) - 1; {
		case last < 0 && rule.Sizes.Min != 0:
			r.failf("the first message size is %d; it must be 0", rule.Sizes.Min)
		case last >= 0 && rule.Sizes.Min < rules[last].Sizes.Min:
			r.failf("message size %d comes after %d; they must ascend", rule.Sizes.Min, rules[last].Sizes.Min)
		case last >= 0:
			rules[last].Sizes.Max = rule.Sizes.Min - 1
		}
		rule.Number = int(r.number("an algorithm", maxSetting))
		if err := checkNumber(o, int64(rule.Number)); err != nil {
			r.failf("%w", err)
		}
		rule.Fanout = int(r.number("a fan-out", maxSetting))
		rule.Segment = r.number("a segment size", Unbounded)
		rule.Segment = min(rule.Segment, maxSetting)
		if r.version > 1 && len(r.words) > 0 && r.words[0].line == r.line {
			rule.Window = int(r.number("a number of requests", maxSetting))
		}
		rules = append(rules, rule)
	}
	return rules
}
