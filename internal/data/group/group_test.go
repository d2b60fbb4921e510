package group

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

const universe = 12

// someProcs returns an evenly spaced list half of the time, and otherwise one from two jobs.
func someProcs(r *rand.Rand) (procs []pmi.Proc) {
	if r.IntN(2) == 0 {
		stride := []int{-3, -1, 1, 2, 5}[r.IntN(5)]
		for rank := r.IntN(universe); rank >= 0 && rank < universe && r.IntN(9) > 0; rank += stride {
			procs = append(procs, pmi.Proc{Job: 1, Rank: uint32(rank)})
		}
		return procs
	}
	for _, n := range r.Perm(2 * universe)[:r.IntN(universe)] {
		procs = append(procs, pmi.Proc{Job: uint32(1 + n/universe), Rank: uint32(n % universe)})
	}
	return procs
}

// someForm returns the group of procs, as a list or in runs.
func someForm(r *rand.Rand, procs []pmi.Proc) Group {
	g := Of(procs)
	if r.IntN(2) == 0 {
		return FromRuns(g.Runs())
	}
	return g
}

func without(a, b []pmi.Proc) []pmi.Proc {
	return slices.DeleteFunc(slices.Clone(a), func(p pmi.Proc) bool { return slices.Contains(b, p) })
}

func TestGroupsBehaveAsLists(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		a, b := someProcs(r), someProcs(r)
		if r.IntN(4) == 0 {
			b = slices.Clone(a)
			r.Shuffle(len(b)/2, func(i, j int) { b[i], b[j] = b[j], b[i] })
		}
		g, h := someForm(r, a), someForm(r, b)
		same := func(name string, got Group, want []pmi.Proc) {
			if !slices.Equal(got.Procs(), want) {
				t.Fatalf("%s of %#v and %#v is %#v", name, a, b, got.Procs())
			}
			for n := range 2 * universe {
				p := pmi.Proc{Job: uint32(1 + n/universe), Rank: uint32(n % universe)}
				if rank := slices.Index(want, p); got.Rank(p) != rank || got.Index()(p) != rank {
					t.Fatalf("%#v has rank %d in %#v", p, got.Rank(p), want)
				}
			}
		}
		same("union", g.Union(&h), slices.Concat(a, without(b, a)))
		same("difference", g.Difference(&h), without(a, b))
		same("intersection", g.Intersection(&h), without(a, without(a, b)))
		shared, overlap := g.Shared(&h)
		if both := without(a, without(a, b)); overlap != (len(both) > 0) || overlap && !slices.Contains(both, shared) {
			t.Fatalf("%#v and %#v share %#v, %v", a, b, shared, overlap)
		}
		if g.Contains(&h) != (len(without(b, a)) == 0) || g.Within(1) != !slices.ContainsFunc(a, func(p pmi.Proc) bool { return p.Job != 1 }) {
			t.Fatalf("%#v contains %#v: %v, and is within job 1: %v", a, b, g.Contains(&h), g.Within(1))
		}
		if !overlap {
			same("concatenation", g.Concat(&h), slices.Concat(a, b))
		}
		start := r.IntN(len(a) + 1)
		end := start + r.IntN(len(a)-start+1)
		same("slice", g.Slice(start, end), a[start:end])

		ranks := r.Perm(len(a))[:start]
		var picked []pmi.Proc
		for _, rank := range ranks {
			picked = append(picked, a[rank])
		}
		included, _ := g.Include(ranks)
		excluded, _ := g.Exclude(ranks)
		same("inclusion", included, picked)
		same("exclusion", excluded, without(a, picked))

		want := Unequal
		if slices.Equal(a, b) {
			want = Identical
		} else if len(without(a, b))+len(without(b, a)) == 0 {
			want = Similar
		}
		if got := g.Compare(&h); got != want {
			t.Fatalf("%#v and %#v compare as %d", a, b, got)
		}
	}
}

// A quadratic operation would outlast the test's time limit.
func TestLargeIrregularGroupsAreUsable(t *testing.T) {
	const size = 300_000
	world := Range(pmi.Proc{}, size)
	shuffled, err := world.Include(rand.New(rand.NewPCG(3, 4)).Perm(size))
	half := shuffled.Slice(0, size/2)
	union := half.Union(&shuffled)
	if err != nil || union.Compare(&shuffled) != Identical || world.Compare(&shuffled) != Similar {
		t.Fatal("the groups differ", err)
	}
}

func TestRangesExpand(t *testing.T) {
	g := Range(pmi.Proc{}, 8)
	for _, c := range []struct {
		ranges [][3]int32
		want   []int
		class  error
	}{
		{[][3]int32{{0, 7, 3}, {5, 1, -4}}, []int{0, 3, 6, 5, 1}, nil},
		{[][3]int32{{2, 2, math.MinInt32}}, []int{2}, nil},
		{[][3]int32{{1, 9, 5}}, []int{1, 6}, nil},
		{[][3]int32{{0, 7, 0}}, nil, errs.Arg},
		{[][3]int32{{3, 1, 1}}, nil, errs.Arg},
		{[][3]int32{{0, math.MaxInt32, 1}}, nil, errs.Rank},
		{[][3]int32{{-1, 3, 1}}, nil, errs.Rank},
	} {
		if got, err := g.Expand(c.ranges); !slices.Equal(got, c.want) || !errors.Is(err, c.class) {
			t.Errorf("%v gives %v, %v", c.ranges, got, err)
		}
	}
	for _, ranks := range [][]int{{8}, {-1}, {1, 2, 1}} {
		if _, err := g.Exclude(ranks); !errors.Is(err, errs.Rank) {
			t.Errorf("excluding %v gives %v", ranks, err)
		}
	}
}
