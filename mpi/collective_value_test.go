package mpi_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/mpi"
)

// got panics on an error.
func got[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// eitherWay runs f on a communicator as it is, and with a context that does not end.
func eitherWay(t *testing.T, n int, f func(s side), params ...string) {
	t.Helper()
	together(t, n, func(s side) {
		f(s)
		f(side{s.WithContext(t.Context()), s.peer})
	}, params...)
}

// movesValues tries each call on values that of makes from numbers.
func movesValues[T any](s side, of func(int) T) {
	n, rank, root := s.Size(), s.Rank(), s.Size()-1
	list := func(first, step int) (values []T) {
		for i := range n {
			values = append(values, of(first+i*step))
		}
		return values
	}
	s.same(got(mpi.BcastValue(s.Comm, of(rank), root)), of(root))
	s.same(got(mpi.AllgatherValue(s.Comm, of(rank))), list(0, 1))
	s.same(got(mpi.ScatterValue(s.Comm, list(rank, 1), root)), of(root+rank))
	s.same(got(mpi.AlltoallValue(s.Comm, list(10*rank, 1))), list(rank, 10))
	if all := got(mpi.GatherValue(s.Comm, of(rank), root)); rank == root {
		s.same(all, list(0, 1))
	} else {
		s.equal(all == nil, true)
	}
	line := got(s.Cart([]int{n}, nil))
	want := make([]T, 2)
	if rank > 0 {
		want[0] = of(2*rank - 1)
	}
	if rank < root {
		want[1] = of(2*rank + 2)
	}
	s.same(got(mpi.NeighborAlltoallValue(line.Comm, []T{of(2 * rank), of(2*rank + 1)})), want)
	s.ok(line.Free())
}

func TestValuesReachTheirRanks(t *testing.T) {
	for _, n := range []int{1, 3} {
		eitherWay(t, n, func(s side) {
			movesValues(s, func(i int) float32 { return float32(i) + 0.5 })
			movesValues(s, func(i int) map[string][]int { return map[string][]int{strings.Repeat("x", 3000*i): {i}} })
		})
	}
}

func TestValuesAreReducedInRankOrder(t *testing.T) {
	concat := mpi.Elementwise(func(a, b string) string { return a + b })
	for _, n := range []int{1, 2, 5} {
		eitherWay(t, n, func(s side) {
			const letters = "abcde"
			rank := s.Rank()
			own := letters[rank : rank+1]
			s.equal(got(mpi.AllreduceValue(s.Comm, own, concat)), letters[:n])
			s.equal(got(mpi.ScanValue(s.Comm, own, concat)), letters[:rank+1])
			s.equal(got(mpi.ExscanValue(s.Comm, own, concat)), letters[:rank])
			s.equal(got(mpi.AllreduceValue(s.Comm, 1, mpi.Sum)), n)
			s.equal(got(mpi.ScanValue(s.Comm, 1, mpi.Sum)), rank+1)
			s.equal(got(mpi.ExscanValue(s.Comm, 1, mpi.Sum)), rank)
			for root := range n {
				text, count := got(mpi.ReduceValue(s.Comm, own, concat, root)), got(mpi.ReduceValue(s.Comm, 1, mpi.Sum, root))
				s.equal(text, map[int]string{root: letters[:n]}[rank])
				s.equal(count, map[int]int{root: n}[rank])
			}
		}, "mpi_check="+fmt.Sprint(n == 2))
	}
}

func TestAReductionMayChangeItsOperands(t *testing.T) {
	together(t, 3, func(s side) {
		own := map[int]bool{s.Rank(): true}
		all := got(mpi.AllreduceValue(s.Comm, own, mpi.Elementwise(func(a, b map[int]bool) map[int]bool {
			maps.Copy(a, b)
			clear(b)
			return a
		})))
		s.same([]int{len(own), len(all)}, []int{1, 3})
	})
}

func TestOneRanksBadValueLeavesNobodyWaiting(t *testing.T) {
	together(t, 4, func(s side) {
		var value any = 1
		if s.Rank() == 3 {
			value = func() {}
		}
		first := mpi.Elementwise(func(a, _ any) any { return a })
		_, err := mpi.AllreduceValue(s.Comm, value, first)
		s.fails(err, mpi.ErrType, "rank 3 failed")
		_, err = mpi.AllgatherValue(s.Comm, value)
		s.fails(err, mpi.ErrType, "rank 3 failed")
		_, err = mpi.AllreduceValue(s.Comm, "", func(_, _, _ []string) { panic("oops") })
		s.fails(err, mpi.ErrOp, "oops")
		_, err = mpi.AlltoallValue(s.Comm, []string{""})
		s.fails(err, mpi.ErrCount, "1 values")
		s.equal(got(mpi.AllreduceValue[any](s.Comm, s.Rank(), first)), 0)
	})
}

func TestValuesCrossAnIntercommunicator(t *testing.T) {
	together(t, 3, func(s side) {
		half := got(s.Split(s.Rank()/2, 0))
		bridge := got(half.Intercomm(0, s.Comm, 2-s.Rank()/2*2, 0))
		root := []int{mpi.Root, mpi.ProcNull, 0}[s.Rank()]
		s.equal(got(mpi.BcastValue(bridge, fmt.Sprint(s.Rank()), root)), []string{"0", "1", "0"}[s.Rank()])
		s.same(got(mpi.GatherValue(bridge, fmt.Sprint(s.Rank()), root)), [][]string{{"2"}, nil, nil}[s.Rank()])
		s.same(got(mpi.SparseAlltoall(bridge, map[int][]int{0: {s.Rank()}})), []map[int][]int{{0: {2}}, {}, {0: {0}, 1: {1}}}[s.Rank()])
	})
}

func TestSparseExchangesDeliverEachRoundsOwnMessages(t *testing.T) {
	const ranks = 5
	for _, transport := range transports {
		eitherWay(t, ranks, func(s side) {
			wildcard := got(mpi.Irecv(s.Comm, []int{0}, mpi.AnySource, mpi.AnyTag))
			random := rand.New(rand.NewPCG(1, 2)) // every rank draws the same
			for round := range 30 {
				out, want := map[int][]int{}, map[int][]int{}
				for range random.IntN(8) {
					from, to := random.IntN(ranks), random.IntN(ranks)
					block := slices.Repeat([]int{round}, []int{0, 3, 20_000}[random.IntN(3)])
					if from == s.Rank() {
						out[to] = block
					}
					if to == s.Rank() {
						want[from] = block
					}
				}
				exchange := []func(*mpi.Comm, map[int][]int) (map[int][]int, error){mpi.SparseAlltoall[int], mpi.SparseAlltoallValue[[]int]}[round/2%2]
				s.equal(maps.EqualFunc(got(exchange(s.Comm, out)), want, slices.Equal), true)
			}
			s.ok(wildcard.Cancel())
			s.equal(got(wildcard.Wait()).Cancelled, true)
			if _, err := mpi.SparseAlltoall(s.Comm, map[int][]int{s.Rank() + 1: nil}); s.Rank() == ranks-1 {
				s.fails(err, mpi.ErrRank, "dest 5")
			} else {
				s.ok(err)
			}
		}, "btl=self,"+transport)
	}
}
