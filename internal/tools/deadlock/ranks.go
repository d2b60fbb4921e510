package deadlock

import (
	"fmt"
	"strings"
)

// rankGroups groups the ranks that have the same text. Groups are in the order of their lowest ranks.
type rankGroups struct {
	groups []*group
	byText map[string]*group
}

type group struct {
	text  string
	ranks []int
}

// add takes ranks in ascending order.
func (r *rankGroups) add(rank int, text string) {
	g := r.byText[text]
	if g == nil {
		if r.byText == nil {
			r.byText = map[string]*group{}
		}
		g = &group{text: text}
		r.byText[text], r.groups = g, append(r.groups, g)
	}
	g.ranks = append(g.ranks, rank)
}

// maxRuns bounds the parts of a list of ranks.
const maxRuns = 6

// Ranks writes ascending ranks as "rank 3" or "ranks 0-7, 10, 12 ... 254".
func Ranks(ranks []int) string {
	if len(ranks) == 1 {
		return fmt.Sprintf("rank %d", ranks[0])
	}
	var parts []string
	for len(ranks) > 0 && len(parts) < maxRuns {
		n := 1
		for n < len(ranks) && ranks[n]-ranks[n-1] == ranks[1]-ranks[0] {
			n++
		}
		switch {
		case n > 1 && ranks[1]-ranks[0] == 1:
			parts = append(parts, fmt.Sprintf("%d-%d", ranks[0], ranks[n-1]))
		case n > 3:
			parts = append(parts, fmt.Sprintf("%d, %d ... %d", ranks[0], ranks[1], ranks[n-1]))
		default:
			parts, n = append(parts, fmt.Sprint(ranks[0])), 1
		}
		ranks = ranks[n:]
	}
	if len(ranks) > 0 {
		return fmt.Sprintf("ranks %s and %d more", strings.Join(parts, ", "), len(ranks))
	}
	return "ranks " + strings.Join(parts, ", ")
}

// each is Ranks as the subject of a verb in the singular.
func each(ranks []int) string {
	if len(ranks) == 1 {
		return Ranks(ranks)
	}
	return "each of " + Ranks(ranks)
}

// cut keeps the first lines, and says how many more there were.
func cut(lines []string, most int) []string {
	if len(lines) <= most {
		return lines
	}
	return append(lines[:most:most], fmt.Sprintf("and %d more", len(lines)-most))
}
