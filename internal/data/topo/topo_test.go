package topo

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
)

// places lists the coordinates of a grid in row-major order.
func places(dims []int) [][]int {
	if len(dims) == 0 {
		return [][]int{{}}
	}
	var all [][]int
	for x := range dims[0] {
		for _, rest := range places(dims[1:]) {
			all = append(all, append([]int{x}, rest...))
		}
	}
	return all
}

func TestGridsBehaveAsListsOfPlaces(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	for range 300 {
		var dims []int
		var periodic, keep []bool
		for range r.IntN(4) {
			dims, periodic, keep = append(dims, 1+r.IntN(4)), append(periodic, r.IntN(2) == 0), append(keep, r.IntN(2) == 0)
		}
		all := places(dims)
		g, err := NewGrid(dims, periodic, len(all))
		if err != nil {
			t.Fatal(err)
		}
		moved := func(rank, dim, distance int) int {
			place := slices.Clone(all[rank])
			if place[dim] += distance; periodic[dim] {
				place[dim] = (place[dim] + 12*dims[dim]) % dims[dim]
			}
			if i := slices.IndexFunc(all, func(p []int) bool { return slices.Equal(p, place) }); i >= 0 {
				return i
			}
			return request.ProcNull
		}
		members := map[int]int{}
		for rank, place := range all {
			coords, _ := g.Coords(rank)
			back, _ := g.Rank(place)
			if !slices.Equal(coords, place) || back != rank {
				t.Fatalf("in %v rank %d is at %v, and %v holds %d", dims, rank, coords, place, back)
			}
			var neighbors, kept []int
			for dim := range dims {
				distance := r.IntN(13) - 6
				if source, dest, _ := g.Shift(rank, dim, distance); source != moved(rank, dim, -distance) || dest != moved(rank, dim, distance) {
					t.Fatalf("in %v %v, rank %d shifts by %d in dimension %d from %d to %d", dims, periodic, rank, distance, dim, source, dest)
				}
				if neighbors = append(neighbors, moved(rank, dim, -1), moved(rank, dim, 1)); keep[dim] {
					kept = append(kept, place[dim])
				}
			}
			if got, _ := g.Neighbors(rank); !slices.Equal(got, neighbors) {
				t.Fatalf("in %v %v, rank %d has the neighbours %v", dims, periodic, rank, got)
			}
			sub, within, at, _ := g.Sub(rank, keep)
			index := at(0)
			if got, _ := sub.Coords(members[index]); !slices.Equal(got, kept) || within != members[index] || at(within) != rank {
				t.Fatalf("in %v keeping %v, rank %d is at %v", dims, keep, rank, got)
			}
			members[index]++
		}
	}
}

// leastSpread tries every factoring whose factors lie between low and high so far.
func leastSpread(size, factors, low, high int) int {
	if factors == 1 {
		return max(high, size) - min(low, size)
	}
	best := math.MaxInt
	for d := 1; d <= size; d++ {
		if size%d == 0 {
			best = min(best, leastSpread(size/d, factors-1, min(low, d), max(high, d)))
		}
	}
	return best
}

func TestBalanceFindsTheLeastSpread(t *testing.T) {
	for size := 1; size <= 500; size++ {
		for n := 1; n <= 4; n++ {
			dims, product := make([]int, n), 1
			err := Balance(size, dims)
			for _, d := range dims {
				product *= d
			}
			descending := slices.IsSortedFunc(dims, func(a, b int) int { return b - a })
			if err != nil || product != size || !descending || spread(dims) != leastSpread(size, n, size, 0) {
				t.Fatalf("%d ranks make %v, %v", size, dims, err)
			}
		}
	}
}

func TestBalanceKeepsWishesAndCopesWithLargeInput(t *testing.T) {
	for _, c := range []struct {
		size       int
		dims, want []int
	}{
		{24, []int{0, 3, 0}, []int{4, 3, 2}},
		{5040, make([]int, 3), []int{21, 16, 15}},
		{98784, make([]int, 5), []int{14, 14, 9, 8, 7}},
		{1, nil, nil},
		{math.MaxInt32, []int{0, 0}, []int{math.MaxInt32, 1}},
		{2095133040, make([]int, 15), []int{19, 17, 13, 11, 7, 5, 3, 3, 3, 3, 2, 2, 2, 2, 1}},
		{1 << 30, make([]int, 40), append(slices.Repeat([]int{2}, 30), slices.Repeat([]int{1}, 10)...)},
	} {
		if err := Balance(c.size, c.dims); err != nil || !slices.Equal(c.dims, c.want) {
			t.Errorf("%d ranks make %v, %v", c.size, c.dims, err)
		}
	}
}

func TestBadTopologiesAreRefused(t *testing.T) {
	grid := func(dims ...int) error {
		_, err := NewGrid(dims, make([]bool, len(dims)), 6)
		return err
	}
	graph := func(index, edges []int) error {
		_, err := NewGraph(index, edges, 2)
		return err
	}
	for i, c := range [][2]error{
		{grid(2, 0), errs.Dims},
		{grid(2, 4), errs.Arg},
		{grid(2, math.MaxInt), errs.Arg},
		{graph([]int{0, 0, 0}, nil), errs.Arg},
		{graph([]int{2, 1}, []int{0}), errs.Arg},
		{graph([]int{1, 1}, []int{2}), errs.Rank},
		{Balance(0, []int{0}), errs.Arg},
		{Balance(7, []int{2, 0}), errs.Dims},
		{Balance(8, []int{2, 2}), errs.Dims},
		{Balance(8, []int{-1, 0}), errs.Dims},
		{(&Adjacency{Sources: []int{0}, SourceWeights: []int{-1}}).Check(1), errs.Arg},
	} {
		if !errors.Is(c[0], c[1]) {
			t.Errorf("case %d gives %v", i, c[0])
		}
	}
}
