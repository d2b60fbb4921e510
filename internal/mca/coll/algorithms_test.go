package coll_test

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/mca/coll/tuned"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/test/testenv"
)

// These tests make much garbage and keep little.
func TestMain(m *testing.M) {
	debug.SetGCPercent(1000)
	m.Run()
}

// maxRanks is the size of the largest group. The race detector has nothing to find in one goroutine.
func maxRanks() int {
	switch {
	case testenv.Race:
		return 6
	case testenv.Thorough():
		return 33
	default:
		return 13
	}
}

// operations yields those that need no topology.
func operations(yield func(coll.Operation) bool) {
	for o := range coll.Operations {
		if !o.Neighborly() && !yield(o) {
			return
		}
	}
}

// forcible returns the settings that force each algorithm of an operation, with small segments.
func forcible(o coll.Operation) (settings [][]string) {
	for _, param := range tuned.Component.Params {
		if param.Name != fmt.Sprintf("coll_tuned_%v_algorithm", o) {
			continue
		}
		for _, name := range param.Choices[1:] {
			settings = append(settings, []string{param.Name + "=" + name, param.Name + "_segmentsize=20"})
		}
	}
	return settings
}

func TestEveryForcedAlgorithmMatchesTheReference(t *testing.T) {
	for o := range operations {
		for _, settings := range forcible(o) {
			t.Run(strings.TrimPrefix(settings[0], "coll_tuned_"), func(t *testing.T) {
				n := newNetwork(t, settings...)
				for size := 1; size <= maxRanks(); size++ {
					n.checkSome(o, coll.Participants{Size: size}, 0)
				}
			})
		}
	}
}

func TestEachComponentAloneMatchesTheReference(t *testing.T) {
	for _, component := range []string{"basic", "tuned"} {
		n := newNetwork(t, "coll="+component)
		for o := range operations {
			for size := 1; size <= maxRanks(); size++ {
				n.checkSome(o, coll.Participants{Size: size, Oversubscribed: n.random.IntN(2) == 0}, 0)
			}
		}
	}
}

func TestTheRulesForLargeDataMatchTheReference(t *testing.T) {
	n := newNetwork(t)
	for o := range operations {
		for _, ranks := range []coll.Participants{{Size: 2}, {Size: 5}, {Size: 3, Oversubscribed: true}} {
			count := 50_001
			if o > coll.Exscan {
				count = 3001
			}
			n.check(scenario{Operation: o, Participants: ranks, count: count, commutes: ranks.Size == 5})
		}
	}
}

func TestIntercommunicatorsMatchTheReference(t *testing.T) {
	n := newNetwork(t)
	for o := range operations {
		for size := 2; size <= 9 && o != coll.Scan && o != coll.Exscan; size++ {
			for split := 1; split < size; split++ {
				n.checkSome(o, coll.Participants{Size: size, Hosts: coll.PartitionBy(size, func(rank int) int { return rank % (1 + split%3) })}, split)
			}
		}
	}
}

func TestHanMatchesTheReferenceOnAnyPlacement(t *testing.T) {
	n := newNetwork(t)
	placements := []func(rank int) int{
		func(rank int) int { return rank / 3 },
		func(rank int) int { return 7 - rank%2 },
		func(rank int) int { return int(math.Sqrt(float64(rank))) },
		func(int) int { return n.random.IntN(5) },
	}
	for o := range operations {
		for size := 2; size <= maxRanks(); size++ {
			for _, i := range []int{size % 2, 2 + size/2%2} {
				// The table may do without han, but it is not asked about ranks that are oversubscribed.
				ranks := coll.Participants{Size: size, Hosts: coll.PartitionBy(size, placements[i]), Oversubscribed: size%3 > 0}
				n.checkSome(o, ranks, 0)
			}
		}
	}
}

func TestHanSendsFewerBytesBetweenInterleavedHosts(t *testing.T) {
	ranks := coll.Participants{Size: 12, Hosts: coll.PartitionBy(12, func(rank int) int { return rank % 3 })}
	for _, s := range []scenario{
		{Operation: coll.Bcast, count: 600, root: 4},
		{Operation: coll.Reduce, count: 600, root: 4, commutes: true},
		{Operation: coll.Allreduce, count: 600, commutes: true},
		{Operation: coll.Allgather, count: 60},
		{Operation: coll.Allgatherv, count: 60},
	} {
		s.Participants = ranks
		n := newNetwork(t)
		n.check(s)
		for _, settings := range append(forcible(s.Operation), nil) {
			flat := newNetwork(t, append(settings, "coll=^han")...)
			if flat.check(s); n.crossing >= flat.crossing {
				t.Errorf("%v: han sends %d bytes between hosts, and %v only %d", s.Operation, n.crossing, settings, flat.crossing)
			}
		}
	}
}

func TestHanAloneNamesTheMissingComponent(t *testing.T) {
	n := newNetwork(t, "coll=han")
	ranks, call := owner{Size: 3, Hosts: hosts(0, 0, 1)}, coll.Call{}
	var state coll.State
	n.runner.Attach(&state, &pml.Comm{}, &ranks)
	_, err := n.runner.Start(&state, &call, true)
	if !errors.Is(err, errs.UnsupportedOperation) || !strings.Contains(err.Error(), "add basic") {
		t.Errorf("got %v", err)
	}
}

func TestASumOfFloatsIsTheSameOnEveryRankAndInEveryRun(t *testing.T) {
	for _, settings := range append(forcible(coll.Allreduce), nil) {
		n := newNetwork(t, settings...)
		for _, ranks := range []coll.Participants{{Size: 7}, {Size: 16}, {Size: 5, Hosts: hosts(0, 1, 0, 1, 2)}} {
			var results [][]float32
			for range 3 {
				var calls []coll.Call
				for rank := range ranks.Size {
					mine, sum := make([]float32, 40), make([]float32, 40)
					for i := range mine {
						mine[i] = float32(math.Exp(9 * math.Sin(float64(rank*40+i))))
					}
					results = append(results, sum)
					calls = append(calls, coll.Call{
						Shape: coll.Shape{Operation: coll.Allreduce, Commutes: true, Bytes: 160, Unit: 4},
						Send:  datatype.Of(mine), Recv: datatype.Of(sum), Op: elementwise(func(x, y float32) float32 { return x + y }),
					})
				}
				n.run(slices.Repeat([]coll.Participants{ranks}, ranks.Size), calls)
			}
			if distinct := slices.CompactFunc(results, slices.Equal); len(distinct) != 1 || distinct[0][0] == 0 {
				t.Errorf("%v on %+v gives %v", settings, ranks, distinct)
			}
		}
	}
}

// The numbers are those that Open MPI 5's ompi_info lists.
func TestAlgorithmsHaveOpenMPIsNumbers(t *testing.T) {
	for o, want := range map[coll.Operation]string{
		coll.Allreduce:     "4=ring 6=rabenseifner",
		coll.Allgather:     "2=bruck 7=sparbit",
		coll.Alltoall:      "2=pairwise 3=modified_bruck",
		coll.Barrier:       "1=linear 6=tree",
		coll.Bcast:         "3=pipeline 6=binomial 9=scatter_allgather_ring",
		coll.Reduce:        "5=binomial 6=in-order_binary 7=rabenseifner",
		coll.ReduceScatter: "1=non-overlapping 4=butterfly",
	} {
		for pair := range strings.FieldsSeq(want) {
			if got := forcible(o)[pair[0]-'1'][0]; !strings.HasSuffix(got, pair[1:]) {
				t.Errorf("number %c is %s, not %s", pair[0], got, pair[2:])
			}
		}
	}
}

func TestComponentsShareOnePoolOfRequests(t *testing.T) {
	for _, other := range []string{"basic", "tuned"} {
		n, ranks := newNetwork(t, "coll=han,"+other), coll.Participants{Size: 4, Hosts: hosts(0, 0, 1, 1)}
		for _, o := range []coll.Operation{coll.Bcast, coll.Alltoall, coll.Allreduce, coll.Scan} { // han's, and not, in turn
			n.check(scenario{Operation: o, Participants: ranks, count: 1})
		}
		if len(n.requests) != ranks.Size {
			t.Errorf("han and %s used %d requests for %d calls at a time", other, len(n.requests), ranks.Size)
		}
	}
}

// The rules change within a size class, and name a segment size and a fan-out.
func TestARuleFileChoosesTheAlgorithmOfEachCall(t *testing.T) {
	file := filepath.Join(t.TempDir(), "rules")
	if err := os.WriteFile(file, []byte("1  7 1  4 2  0 1 0 0  600 2 2 300"), 0o666); err != nil {
		t.Fatal(err)
	}
	n := newNetwork(t, "coll_tuned_dynamic_rules_filename="+file)
	ranks := coll.Participants{Size: 7, Hosts: coll.Cyclic(7, 2)} // the rules come before han
	for bytes, want := range map[int64]string{
		588: "[[1 0 588] [2 0 588] [3 0 588] [4 0 588] [5 0 588] [6 0 588]]",
		600: "[[1 0 300] [1 0 300] [4 0 300] [4 0 300]]",
	} {
		steps, scales := n.runner.Cached(ranks, 0, &coll.Call{Shape: coll.Shape{Operation: coll.Bcast, Bytes: bytes}})
		if got := fmt.Sprint(messages(steps)); got != want || scales {
			t.Errorf("the root sends %s, and its schedule scales: %t", got, scales)
		}
		n.check(scenario{Operation: coll.Bcast, Participants: ranks, count: int(bytes / unit)})
	}
}

// The table has han work in levels for short calls on these ranks.
func TestPackagesAreALevelWithinAHost(t *testing.T) {
	n := newNetwork(t)
	for _, packages := range []*coll.Partition{coll.Blocked(24, 12, 0), coll.Cyclic(24, 2)} {
		for o := range operations {
			n.checkSome(o, coll.Participants{Size: 24, Domains: packages}, 0)
		}
	}
	n.check(scenario{Operation: coll.Allgatherv, Participants: coll.Participants{Size: 48, Hosts: coll.Cyclic(48, 2), Domains: coll.Cyclic(24, 2)}, count: 1})
	crossings, ranks := 0, coll.Participants{Size: 24, Domains: coll.Cyclic(24, 2)}
	for rank := range ranks.Size {
		for _, m := range messages(n.runner.Built(ranks, rank, coll.Shape{Operation: coll.Bcast, Bytes: 8})) {
			crossings += (rank + int(m[0])) % 2 * int(m[1])
		}
	}
	if crossings != 1 {
		t.Errorf("a bcast crosses between packages %d times", crossings)
	}
}
