package rules

import (
	_ "embed" // for the table
	"math/bits"
	"strconv"
	"strings"
	"sync"

	"github.com/covey-mpi/covey/internal/mca/coll"
)

// tableText has the fastest algorithm of each call in the model of package loggp. TestTheTable writes it.
//
//go:embed table.txt
var tableText string

// MinRanks is the fewest ranks that the table is for.
const MinRanks = 4

// MaxRelayed is the most data of a gather or a scatter that may go by way of other ranks, which need
// scratch space for up to half of it.
const MaxRelayed = 1 << 30

// layout is a way in which ranks lie on hosts.
type layout uint8

const (
	onePackage  layout = iota // one host, with no division worth a level
	twoPackages               // one host, whose domains have consecutive ranks
	alternating               // one host, whose domains do not
	onePerHost
	fewPerHost
	manyPerHost
	layouts
)

var layoutNames = [layouts]string{"package", "packages", "alternating", "network", "small-hosts", "large-hosts"}

// mostOfTheFew is the most ranks on a host of the layout fewPerHost.
const mostOfTheFew = 32

// layoutOf also returns the number that picks a row: of hosts if there are several, or else of ranks.
func layoutOf(ranks *coll.Participants) (layout, int) {
	switch hosts := ranks.Hosts.Count(); {
	case hosts == ranks.Size:
		return onePerHost, hosts
	case hosts > 1 && ranks.Size <= hosts*mostOfTheFew:
		return fewPerHost, hosts
	case hosts > 1:
		return manyPerHost, hosts
	case ranks.Domains == nil || ranks.Domains.Count() == ranks.Size:
		return onePackage, ranks.Size
	case ranks.Domains.Consecutive():
		return twoPackages, ranks.Size
	}
	return alternating, ranks.Size
}

// Entry is what the table says of a call.
type Entry struct {
	// Choice is the fastest algorithm that treats all ranks alike.
	Choice
	// Levels says that it is faster yet to work within each host or domain, and then between them.
	Levels bool
}

// row has the entries for one number of hosts or ranks. Each but the last is for Bytes up to its limit.
type row struct {
	count   int
	limits  []int64
	entries []Entry
}

// table has the rows of each layout and operation, by ascending count. A rank reads only those that it needs.
var table [layouts][coll.Operations]struct {
	read sync.Once
	rows []row
}

func rowsOf(l layout, o coll.Operation) []row {
	part := &table[l][o]
	part.read.Do(func() { part.rows = parseRows(layoutNames[l]+" "+o.String()+" ", o) })
	return part.rows
}

// parseRows reads the lines that have a start, such as "packages bcast 64 han,binomial 4096 pipeline/16384".
func parseRows(start string, o coll.Operation) (rows []row) {
	for line := range strings.Lines(tableText) {
		rest, found := strings.CutPrefix(line, start)
		if !found {
			continue
		}
		words := strings.Fields(rest)
		var r row
		r.count, _ = strconv.Atoi(words[0]) // a test reads every line
		for i, word := range words[1:] {
			if i%2 == 1 {
				limit, _ := strconv.ParseInt(word, 10, 64)
				r.limits = append(r.limits, limit)
				continue
			}
			word, levels := strings.CutPrefix(word, "han,")
			name, size, _ := strings.Cut(word, "/")
			segment, _ := strconv.ParseInt(size, 10, 64)
			r.entries = append(r.entries, Entry{Choice{Number: numberOf(o, name), Segment: segment}, levels})
		}
		rows = append(rows, r)
	}
	return rows
}

func operationsByName() map[string]coll.Operation {
	byName := map[string]coll.Operation{}
	for o := range coll.Operations {
		byName[o.String()] = o
	}
	return byName
}

// Lookup returns the entry of a call, which has no Choice if the table lacks the operation. The row is
// the nearest among those that, like the call, have or have not a power of two ranks.
func Lookup(ranks *coll.Participants, o coll.Operation, bytes int64) Entry {
	if (o == coll.Gather || o == coll.Scatter) && bytes > MaxRelayed>>bits.Len(uint(ranks.Size-1)) { // like every limit, the end of a class
		return Entry{Choice: Choice{Number: numberOf(o, "basic_linear")}}
	}
	layout, count := layoutOf(ranks)
	rows, powerOfTwo := rowsOf(layout, o), bits.OnesCount(uint(ranks.Size)) == 1
	var nearest *row
	for i := range rows {
		r := &rows[i]
		if (bits.OnesCount(uint(r.count)) == 1) == powerOfTwo && (nearest == nil || int64(nearest.count)*int64(r.count) < int64(count)*int64(count)) {
			nearest = r
		}
	}
	if nearest == nil {
		return Entry{}
	}
	i := 0
	for i < len(nearest.limits) && bytes > nearest.limits[i] {
		i++
	}
	// A ring or a chain has rounds in proportion to the ranks. On more of them than the row's, it wins only on as much more data.
	if growth := bits.Len(uint((count - 1) / nearest.count)); o <= coll.Allreduce {
		for i > 0 && algorithms[o][nearest.entries[i].Number-1].serial && bytes <= nearest.limits[i-1]<<growth {
			i--
		}
	}
	return nearest.entries[i]
}
