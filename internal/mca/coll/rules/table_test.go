package rules_test

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/mca/coll/han"
	"github.com/covey-mpi/covey/internal/mca/coll/rules"
	"github.com/covey-mpi/covey/internal/mca/coll/tuned"
	"github.com/covey-mpi/covey/internal/test/loggp"
	"github.com/covey-mpi/covey/internal/test/testenv"
)

var (
	update  = flag.Bool("update", false, "set table.txt from the model")
	all     = flag.Bool("all", false, "check every cluster, which takes minutes")
	against = flag.String("against", "", "a rule file whose choices are to be timed too")
)

// operations are those of the table. An operation comes after those that its stages use.
var operations = []coll.Operation{
	coll.Bcast, coll.Reduce, coll.Gather, coll.Scatter, coll.Barrier, coll.Allreduce, coll.Allgather, coll.Alltoall, coll.ReduceScatterBlock, coll.Scan,
}

// clusters returns one for each row of the table. A cluster comes after those that are its levels.
func clusters() (list []loggp.Cluster) {
	for _, ranks := range []int{4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128} {
		list = append(list, loggp.Cluster{Hosts: 1, PerHost: ranks})
	}
	for _, ranks := range []int{4, 6, 16, 24, 64, 96, 128} {
		list = append(list, loggp.Cluster{Hosts: 1, PerHost: ranks, Packages: coll.Blocked(ranks, ranks/2, 0)},
			loggp.Cluster{Hosts: 1, PerHost: ranks, Packages: coll.Cyclic(ranks, 2)})
	}
	for _, hosts := range []int{4, 6, 8, 12, 16, 48, 64, 192, 256, 768, 1024, 3072, 4096} {
		list = append(list, loggp.Cluster{Hosts: hosts, PerHost: 1})
	}
	for _, hosts := range []int{2, 3, 12, 16, 96, 128, 768, 1024} {
		list = append(list, loggp.Cluster{Hosts: hosts, PerHost: 8})
	}
	for _, hosts := range []int{2, 3, 12, 16, 96, 128, 768, 1024} {
		list = append(list, loggp.Cluster{Hosts: hosts, PerHost: 128, Packages: coll.Blocked(128, 64, 0)})
	}
	return list
}

// sizes returns the Bytes to try. They are further apart on many ranks, and leave a buffer at most 16 GiB.
func sizes(o coll.Operation, ranks int) (list []int64) {
	if o == coll.Barrier {
		return []int64{0}
	}
	largest, factor := int64(64<<20), int64(2)
	for o >= coll.ReduceScatterBlock && largest*int64(ranks) > 16<<30 || (o == coll.Gather || o == coll.Scatter) && largest*int64(ranks) > rules.MaxRelayed {
		largest /= 2
	}
	if ranks > 8192 {
		factor = 16
	} else if ranks > 128 {
		factor = 4
	}
	_, first := (&coll.Shape{Operation: o, Bytes: 1}).Class()
	for bytes := first; bytes < largest; bytes *= factor {
		list = append(list, bytes)
	}
	return append(list, largest)
}

// subject is an operation on a cluster.
type subject struct {
	loggp.Cluster
	coll.Operation
	modules coll.Modules
	timed   map[trial]outcome
	smaller *subject // with an eighth of the hosts, if the ranks are many
}

// trial is a call by the algorithm of an entry. The zero entry stands for the one that the components choose.
type trial struct {
	rules.Entry
	bytes int64
}

// outcome is the time of a trial, or infinity if that is above the limit.
type outcome struct{ time, limit float64 }

func newSubject(t *testing.T, cluster loggp.Cluster, o coll.Operation) subject {
	components := []*coll.Component{han.Component, tuned.Component}
	params, err := param.Load([]*param.Framework{param.Base, param.NewFramework(coll.Name, components)}, []string{param.EnvPrefix + "mca_base_param_files=none"})
	if err != nil {
		t.Fatal(err)
	}
	modules, err := coll.Open(params, components)
	if err != nil {
		t.Fatal(err)
	}
	s := subject{cluster, o, modules, map[trial]outcome{}, nil}
	if cluster.Hosts*cluster.PerHost > 4096 {
		cluster.Hosts /= 8
		s.smaller = new(newSubject(t, cluster, o))
	}
	return s
}

func (s subject) shape(bytes int64) coll.Shape {
	return coll.Shape{Operation: s.Operation, Bytes: bytes, Unit: 8, Commutes: true}
}

func (s subject) call(c trial) *loggp.Call {
	ranks, shape, algorithm := s.Participants(), s.shape(c.bytes), c.Algorithm(s.Operation)
	if c.Levels {
		algorithm = s.levels()
	}
	for i := 0; algorithm == nil; i++ { // tuned has every operation
		algorithm = s.modules[i].Module.Choose(&ranks, shape)
	}
	return &loggp.Call{Costs: loggp.Typical, Cluster: s.Cluster, Schedule: func(rank int, spare []coll.Step) *coll.Schedule {
		p, _ := s.modules.ScheduleBy(func(p *coll.Schedule) {
			p.Steps = spare[:0]
			algorithm(p)
		}, ranks, rank, shape, nil)
		return p
	}}
}

// time returns that of a trial, or infinity if it is above a limit. What is too slow on fewer hosts is not tried on all.
func (s subject) time(c trial, limit float64) float64 {
	if s.smaller != nil && c.Entry == (rules.Entry{}) {
		c.Entry = rules.Lookup(new(s.Participants()), s.Operation, c.bytes)
	}
	known, tried := s.timed[c]
	switch {
	case s.smaller != nil && c.Levels && s.Operation != coll.Barrier:
		return s.sumOfLevels(c.bytes)
	case tried && (known.limit >= limit || !math.IsInf(known.time, 1)):
		return known.time
	case s.smaller != nil && !math.IsInf(limit, 1) && s.smaller.time(c, limit) > limit:
		return math.Inf(1)
	}
	s.timed[c] = outcome{s.call(c).Time(limit), limit}
	return s.timed[c].time
}

// sumOfLevels is the time of han's algorithm, from one host and the leaders alone, since all hosts do the same.
func (s subject) sumOfLevels(bytes int64) float64 {
	stage := func(cluster loggp.Cluster, o coll.Operation, bytes int64) float64 {
		return subject{cluster, o, s.modules, map[trial]outcome{}, nil}.time(trial{bytes: bytes}, math.Inf(1))
	}
	host, leaders := loggp.Cluster{Hosts: 1, PerHost: s.PerHost, Packages: s.Packages}, loggp.Cluster{Hosts: s.Hosts, PerHost: 1}
	ofHost := bytes * int64(s.PerHost)
	switch o := s.Operation; o {
	case coll.Bcast, coll.Reduce:
		return stage(host, o, bytes) + stage(leaders, o, bytes)
	case coll.Allreduce:
		return stage(host, coll.Reduce, bytes) + stage(leaders, o, bytes) + stage(host, coll.Bcast, bytes)
	case coll.Allgather:
		return stage(host, coll.Gather, bytes) + stage(leaders, o, ofHost) + stage(host, coll.Bcast, ofHost*int64(s.Hosts))
	default:
		return stage(host, o, bytes) + stage(leaders, o, ofHost)
	}
}

// levels returns han's algorithm, or nil.
func (s subject) levels() coll.Algorithm {
	if s.PerHost == 1 || s.Hosts == 1 && s.Packages == nil {
		return nil
	}
	return han.Algorithm(s.Operation)
}

// handicap stands for what the model lacks: the cost of connecting to every rank where other algorithms need a few.
func (s subject) handicap(choice rules.Choice) float64 {
	if name := choice.Name(s.Operation); s.Hosts > 1 && (name == "direct-messaging" || name == "pairwise" && s.Reduces()) {
		return 1.08
	}
	return 1
}

// fastest returns the entry for some sizes, from some choices. The earlier of two wins a tie.
func (s subject) fastest(choices []rules.Choice, bytes ...int64) (entry rules.Entry) {
	// Each size's time counts in proportion to that of the first choice.
	var scales []float64
	cost := func(e rules.Entry, limit float64) (sum float64) {
		for i := 0; i < len(bytes) && sum < limit; i++ {
			if i == len(scales) {
				scales, sum = append(scales, s.time(trial{e, bytes[i]}, limit)), sum+1
			} else {
				sum += s.time(trial{e, bytes[i]}, (limit-sum)*scales[i]) / scales[i]
			}
		}
		return sum
	}
	least := math.Inf(1)
	if s.smaller != nil && s.levels() != nil { // it is cheap to time, and may spare timing the others
		least, entry = cost(rules.Entry{Levels: true}, least), rules.Entry{Choice: choices[0], Levels: true}
	}
	for _, choice := range choices {
		if c := cost(rules.Entry{Choice: choice}, least) * s.handicap(choice); c < least*(1-1e-9) {
			least, entry = c, rules.Entry{Choice: choice}
		}
	}
	entry.Levels = entry.Levels || s.levels() != nil && cost(rules.Entry{Levels: true}, least) < least*(1-1e-9)
	return entry
}

// guess returns the table's choice for the smaller cluster, if there is one.
func (s subject) guess(bytes int64) rules.Choice {
	if s.smaller == nil {
		return rules.Choice{}
	}
	return rules.Lookup(new(s.smaller.Participants()), s.Operation, bytes).Choice
}

// row returns the entries and limits of a line of the table.
func (s subject) row(list []int64) string {
	candidates := rules.Candidates(s.Operation)
	// A good choice comes first, so that the others can be cut short. Few rounds win at first.
	withFirst := func(first rules.Choice) []rules.Choice {
		return append([]rules.Choice{first}, slices.DeleteFunc(slices.Clone(candidates), func(c rules.Choice) bool { return c == first })...)
	}
	guess := rules.Lookup(new(loggp.Cluster{Hosts: 1024, PerHost: 1}.Participants()), s.Operation, 0).Choice
	last := s.fastest(withFirst(cmp.Or(s.guess(0), guess, candidates[len(candidates)-1])), slices.Compact([]int64{min(8, list[0]), list[0]})...)
	word := func(e rules.Entry) string { return map[bool]string{true: "han,"}[e.Levels] + e.Name(s.Operation) }
	text := word(last)
	var fill func(low, high int64, entry rules.Entry)
	fill = func(low, high int64, entry rules.Entry) {
		if entry != last && high > 2*low {
			middle := low << (int(math.Log2(float64(high/low))) / 2)
			fill(low, middle, s.fastest(slices.Compact([]rules.Choice{last.Choice, entry.Choice}), middle))
			fill(middle, high, entry)
		} else if entry != last {
			text, last = fmt.Sprintf("%s %d %s", text, low, word(entry)), entry
		}
	}
	for i := 1; i < len(list); i++ {
		fill(list[i-1], list[i], s.fastest(withFirst(cmp.Or(s.guess(list[i]), last.Choice)), list[i]))
	}
	return text
}

const heading = `# Generated by "go test -run TestTheTable -update". Do not edit.
# A line has a layout, an operation and a number of hosts or ranks. Then come algorithms, and between two of
# them the most bytes for the first. "han," says that working in levels is faster than the algorithm.
`

// store puts a line in table.txt, in place of the one that starts with the same three words.
func store(t *testing.T, start, row string) {
	text, err := os.ReadFile("table.txt")
	if err != nil {
		t.Fatal(err)
	}
	lines := slices.DeleteFunc(slices.Collect(strings.Lines(string(text))), func(line string) bool {
		return strings.HasPrefix(line, "#") || strings.HasPrefix(line, start)
	})
	lines = append(lines, start+row+"\n")
	slices.SortFunc(lines, func(a, b string) int {
		x, y := strings.Fields(a), strings.Fields(b)
		m, _ := strconv.Atoi(x[2])
		n, _ := strconv.Atoi(y[2])
		return cmp.Or(slices.Compare(x[:2], y[:2]), m-n)
	})
	table := heading + strings.Join(lines, "")
	if err := os.WriteFile("table.txt", []byte(table), 0o666); err != nil {
		t.Fatal(err)
	}
	rules.UseTable(table)
}

// check holds the choice of the components to within a tenth of every other.
func (s subject) check(t *testing.T, list []int64) {
	for _, bytes := range list {
		ours := s.time(trial{bytes: bytes}, math.Inf(1))
		for _, choice := range rules.Candidates(s.Operation) {
			if time := s.time(trial{rules.Entry{Choice: choice}, bytes}, ours/1.1); time < ours/1.1 {
				t.Errorf("%d bytes take %.0f ns, but %.0f with %s", bytes, ours, time, choice.Name(s.Operation))
			}
		}
		if s.levels() != nil && s.time(trial{rules.Entry{Levels: true}, bytes}, ours/1.1) < ours/1.1 {
			t.Errorf("%d bytes take %.0f ns, but over a tenth less with han", bytes, ours)
		}
		s.compare(t, bytes, ours)
	}
}

var otherRules = sync.OnceValues(func() (*rules.File, error) { return rules.ReadFile(*against) })

// compare logs the time of the components' choice beside that of the rule file's, and holds it to within a hundredth.
func (s subject) compare(t *testing.T, bytes int64, ours float64) {
	other, err := otherRules()
	if err != nil {
		t.Fatal(err)
	}
	if choice, _ := other.Choose(new(s.Participants()), s.shape(bytes)); choice.Number != 0 {
		time := s.time(trial{rules.Entry{Choice: choice}, bytes}, math.Inf(1))
		t.Logf("%v on %d hosts of %d, %d bytes: %.0f ns, and %.0f with %s", s.Operation, s.Hosts, s.PerHost, bytes, ours, time, choice.Name(s.Operation))
		if ours > 1.01*time {
			t.Errorf("%d bytes take longer than by the rule file", bytes)
		}
	}
}

func TestNoDataPassesThroughAHundredThousandRanksInTurn(t *testing.T) {
	for _, size := range []int{100_000, 131_072} {
		for _, o := range []coll.Operation{coll.Bcast, coll.Reduce, coll.Allreduce} {
			for _, bytes := range sizes(o, size) {
				name := rules.Lookup(&coll.Participants{Size: size, Hosts: coll.Blocked(size, 128, 0)}, o, min(bytes, 16<<20)).Name(o)
				if strings.Contains(name, "ring") || strings.Contains(name, "chain") || strings.Contains(name, "pipeline") {
					t.Errorf("%v of %d bytes on %d ranks gets %s", o, bytes, size, name)
				}
			}
		}
	}
}

func TestTheTable(t *testing.T) {
	if testenv.Race {
		t.Skip("it has one goroutine")
	}
	if text, err := os.ReadFile("table.txt"); err == nil && *update {
		rules.UseTable(string(text))
	} else if !rules.TableIsSound() {
		t.Fatal("table.txt has a line that makes no sense")
	}
	for _, cluster := range clusters() {
		ranks := cluster.Participants()
		layout, count := rules.RowOf(ranks)
		if quick := ranks.Size == 16 || ranks.Size == 24; !quick && !*update && !*all {
			continue
		}
		for _, o := range operations {
			t.Run(fmt.Sprintf("%s/%d/%v", layout, count, o), func(t *testing.T) {
				s, list := newSubject(t, cluster, o), sizes(o, ranks.Size)
				if *update {
					store(t, fmt.Sprintf("%s %v %d ", layout, o, count), s.row(list))
				}
				if list[0] > 8 {
					list = append(list, 8)
				}
				s.check(t, list)
			})
		}
	}
}

func TestTheShortcutsOfTheModelChangeATimeByLessThanAFifth(t *testing.T) {
	if testenv.Race {
		t.Skip("it has one goroutine")
	}
	cluster := loggp.Cluster{Hosts: 32, PerHost: 8}
	for _, c := range []struct {
		coll.Operation
		name  string
		bytes int64
	}{
		{coll.Bcast, "pipeline", 64 << 20}, {coll.Reduce, "chain", 64 << 20}, {coll.Allreduce, "rabenseifner", 1 << 20},
		{coll.Allreduce, "recursive_doubling", 8}, {coll.Allgather, "ring", 64 << 10}, {coll.Alltoall, "linear", 4096},
	} {
		choice := rules.Choice{Number: slices.Index(rules.Names(c.Operation), c.name) + 1}
		call := newSubject(t, cluster, c.Operation).call(trial{rules.Entry{Choice: choice}, c.bytes})
		short := call.Time(math.Inf(1))
		call.Exact = true
		if exact := call.Time(math.Inf(1)); math.Abs(short/exact-1) > 0.2 {
			t.Errorf("%v takes %.0f ns, but %.0f with shortcuts", c, exact, short)
		}
	}
}

func TestTheSumOfTheLevelsIsWithinATenthOfTheWhole(t *testing.T) {
	for _, o := range []coll.Operation{coll.Bcast, coll.Reduce, coll.Allreduce, coll.Gather, coll.Scatter, coll.Allgather} {
		s := newSubject(t, loggp.Cluster{Hosts: 8, PerHost: 16, Packages: coll.Blocked(16, 8, 0)}, o)
		for _, bytes := range []int64{8, 4 << 10, 256 << 10} {
			whole := s.time(trial{rules.Entry{Levels: true}, bytes}, math.Inf(1))
			if sum := s.sumOfLevels(bytes); math.Abs(sum/whole-1) > 0.1 {
				t.Errorf("%v of %d bytes takes %.0f ns, but its levels %.0f", o, bytes, whole, sum)
			}
		}
	}
}

// Each of the 4 rounds of a barrier on 16 hosts is one message: o + L + o.
func TestTheModelGivesLogGPsTimeForABarrier(t *testing.T) {
	link := loggp.Typical.Links[loggp.BetweenHosts]
	got := newSubject(t, loggp.Cluster{Hosts: 16, PerHost: 1}, coll.Barrier).time(trial{}, math.Inf(1))
	if want := 4 * (2*link.Overhead + link.Latency); got != want {
		t.Errorf("it takes %v ns, not %v", got, want)
	}
}
