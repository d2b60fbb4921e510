// Wordcount prints the commonest words of some files, or of a text of its own. Each rank counts the words in its
// share of the lines, and sends each count to the rank that owns the word. It checks that no word was lost, and
// that each of those printed has the count that one rank alone finds.
//
//	covey run -n 4 ./examples/wordcount [FILE...]
package main

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/covey-mpi/covey/mpi"
)

const sample = `It was the best of times, it was the worst of times,
it was the age of wisdom, it was the age of foolishness,
it was the epoch of belief, it was the epoch of incredulity`

type entry struct {
	Word  string
	Count int
}

// summary describes some words, which no other summary has.
type summary struct {
	Total     int
	Commonest []entry
}

func merge(a, b summary) summary {
	all := append(a.Commonest, b.Commonest...) //nolint:gocritic // a is ours to change
	slices.SortFunc(all, func(x, y entry) int { return cmp.Or(y.Count-x.Count, strings.Compare(x.Word, y.Word)) })
	return summary{a.Total + b.Total, all[:min(len(all), 10)]}
}

func main() {
	mpi.Main(func(world *mpi.Comm) error {
		var text strings.Builder
		if len(os.Args) == 1 {
			text.WriteString(sample)
		}
		for i := 1; i < len(os.Args) && world.Rank() == 0; i++ {
			content, err := os.ReadFile(os.Args[i])
			if err != nil {
				return err
			}
			text.WriteString(string(content) + "\n")
		}
		result, err := count(world, text.String())
		if err != nil || world.Rank() != 0 {
			return err
		}
		for _, e := range result.Commonest {
			fmt.Printf("%8d %s\n", e.Count, e.Word)
		}
		return check(text.String(), result)
	})
}

func words(text string) []string {
	return strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return !unicode.IsLetter(r) })
}

// count returns on rank 0 the summary of that rank's text.
func count(world *mpi.Comm, text string) (summary, error) {
	shares := make([][]string, world.Size())
	for i, line := range strings.Split(text, "\n") {
		shares[i%len(shares)] = append(shares[i%len(shares)], line)
	}
	lines, err := mpi.ScatterValue(world, shares, 0)
	if err != nil {
		return summary{}, err
	}

	byOwner := make([]map[string]int, world.Size())
	for owner := range byOwner {
		byOwner[owner] = map[string]int{}
	}
	for _, word := range words(strings.Join(lines, "\n")) {
		byOwner[crc32.ChecksumIEEE([]byte(word))%uint32(len(byOwner))][word]++
	}
	bySender, err := mpi.AlltoallValue(world, byOwner)
	if err != nil {
		return summary{}, err
	}

	owned := map[string]int{}
	for _, counts := range bySender {
		for word, n := range counts {
			owned[word] += n
		}
	}
	var own summary
	for word, n := range owned {
		own = merge(own, summary{n, []entry{{word, n}}})
	}
	return mpi.ReduceValue(world, own, mpi.Elementwise(merge), 0)
}

func check(text string, result summary) error {
	all, counts := words(text), map[string]int{}
	for _, word := range all {
		counts[word]++
	}
	if result.Total != len(all) {
		return fmt.Errorf("the ranks counted %d of %d words", result.Total, len(all))
	}
	for _, e := range result.Commonest {
		if e.Count != counts[e.Word] {
			return fmt.Errorf("the ranks counted %q %d times, and not %d", e.Word, e.Count, counts[e.Word])
		}
	}
	return nil
}
