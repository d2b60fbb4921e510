package mpi_test

import (
	"math"
	"slices"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
	"github.com/covey-mpi/covey/mpi"
)

func TestUnevenBlocksFillTheCallersSlices(t *testing.T) {
	const ranks, root = 3, 1
	for _, scale := range []int{1, 5000} {
		eitherWay(t, ranks, func(s side) {
			block := func(from, to int) []int { return slices.Repeat([]int{10*from + to}, (from+to)%3*scale) }
			list := func(of func(rank int) []int) (blocks [][]int) {
				for rank := range ranks {
					blocks = append(blocks, of(rank))
				}
				return blocks
			}
			me := s.Rank()
			out, in, toRoot := list(func(r int) []int { return block(me, r) }), list(func(r int) []int { return block(r, me) }), list(func(r int) []int { return block(r, root) })
			graph := got(s.Graph([]int{0, 1, 2}, []int{0, 1, 2}))
			gathered := map[int][][]int{root: toRoot}[me]
			for _, c := range []struct {
				want  [][]int
				run   func(room [][]int) error
				start func(room [][]int) (mpi.Request, error)
			}{
				{
					gathered, func(r [][]int) error { return mpi.GathervInto(s.Comm, out[root], r, root) },
					func(r [][]int) (mpi.Request, error) { return mpi.Igatherv(s.Comm, out[root], r, root) },
				}, {
					toRoot, func(r [][]int) error { return mpi.AllgathervInto(s.Comm, out[root], r) },
					func(r [][]int) (mpi.Request, error) { return mpi.Iallgatherv(s.Comm, out[root], r) },
				}, {
					in[root : root+1], func(r [][]int) error { return mpi.ScattervInto(s.Comm, out, r[0], root) },
					func(r [][]int) (mpi.Request, error) { return mpi.Iscatterv(s.Comm, out, r[0], root) },
				}, {
					in, func(r [][]int) error { return mpi.AlltoallvInto(s.Comm, out, r) },
					func(r [][]int) (mpi.Request, error) { return mpi.Ialltoallv(s.Comm, out, r) },
				}, {
					in, func(r [][]int) error { return mpi.NeighborAlltoallvInto(graph, out, r) },
					func(r [][]int) (mpi.Request, error) { return mpi.IneighborAlltoallv(graph, out, r) },
				},
			} {
				var lengths []int
				for _, b := range c.want {
					lengths = append(lengths, len(b))
				}
				first, second := mpi.Cut(make([]int, 3*scale), lengths), mpi.Cut(make([]int, 3*scale), lengths)
				s.ok(c.run(first))
				got(got(c.start(second)).Wait())
				s.equal(slices.EqualFunc(first, c.want, slices.Equal) && slices.EqualFunc(second, c.want, slices.Equal), true)
			}
			s.fails(mpi.AlltoallvInto(s.Comm, out, in[:2]), mpi.ErrCount, "2 blocks to receive")
		})
	}
}

func TestUnevenReduceScatterKeepsRankOrder(t *testing.T) {
	eitherWay(t, 3, func(s side) {
		lengths := []int{2, 0, 5}
		data, block := joined(s.Rank(), s.Rank()+1, 7), make([]digits, lengths[s.Rank()])
		s.ok(mpi.ReduceScatterv(s.Comm, data, block, lengths, join))
		s.same(block, joined(0, 3, len(block)))
		s.fails(mpi.ReduceScatterv(s.Comm, data[1:], block, lengths, join), mpi.ErrCount, "only 4 of the data's 6")
		s.fails(mpi.ReduceScatterv(s.Comm, data, data, lengths, join), mpi.ErrCount, "the block has 7")
		s.fails(mpi.ReduceScatterv(s.Comm, data, block, lengths[1:], join), mpi.ErrCount, "2 lengths")
	})
}

func TestUnevenBlocksAllocateNothing(t *testing.T) {
	if testenv.Race {
		t.Skip("under the race detector a sync.Pool drops some of what it is given")
	}
	together(t, 1, func(s side) {
		out, in := [][]int{{1, 2}}, [][]int{{0, 0}}
		s.equal(testing.AllocsPerRun(100, func() { s.ok(mpi.AlltoallvInto(s.Comm, out, in)) }), 0.0)
	})
}

func TestLocatedExtremesPreferTheLeastPlace(t *testing.T) {
	together(t, 3, func(s side) {
		var data []mpi.Located[float64]
		for _, byRank := range [][3]float64{{2, 1, 3}, {5, 5, 5}, {1, math.NaN(), 9}} {
			data = append(data, mpi.Located[float64]{Value: byRank[s.Rank()], At: 10 - s.Rank()})
		}
		result := slices.Clone(data)
		s.ok(mpi.Allreduce(s.Comm, data, result, mpi.MinLoc))
		s.same(result, "[{1 9} {5 8} {NaN 9}]")
		s.ok(mpi.Allreduce(s.Comm, data, result, mpi.MaxLoc))
		s.same(result, "[{3 8} {5 8} {NaN 9}]")
	})
}

func TestIndexedBuffersMoveTheirElementsInOrder(t *testing.T) {
	inPairs(t, func(s side) {
		data := []int{0, 1, 2, 3, 4, 5, 6, 7}
		out, in := got(mpi.Indexed(data, []int{3, 1, 3}, nil)), got(mpi.Indexed(data, []int{6, 8, 4}, []int{2, 0, 1}))
		s.equal(got(out.Sendrecv(s.Comm, s.peer, 0, in, s.peer, 0)).Count, 3)
		s.same(data, []int{0, 1, 2, 3, 3, 5, 3, 1})
		_, err := mpi.Indexed(data, []int{0, 7}, []int{1, 2})
		s.fails(err, mpi.ErrCount, "block 1")
		s.equal(got(mpi.Indexed(data, nil, nil)), mpi.Buffer[int]{})
	})
}

func TestWaitSomeGivesAllThatHaveCompleted(t *testing.T) {
	together(t, 1, func(s side) {
		var requests []mpi.Request
		for tag := range 3 {
			requests = append(requests, got(mpi.Irecv(s.Comm, []int{0}, 0, tag)))
		}
		indexes, _, err := mpi.TestSome(requests...)
		s.equal(len(got(indexes, err)), 0)
		s.ok(mpi.Ssend(s.Comm, []int{0}, 0, 0))
		s.ok(mpi.Ssend(s.Comm, []int{0, 0}, 0, 2))
		indexes, statuses, err := mpi.WaitSome(requests...)
		s.fails(err, mpi.ErrTruncate, "has 2 elements, but the receive buffer holds 1 element ")
		s.same([]int{indexes[0], indexes[1], statuses[1].Tag}, []int{0, 2, 2})
		s.ok(requests[1].Cancel())
		indexes, _, _ = mpi.WaitSome(requests...)
		s.same(indexes, []int{1})
		indexes, _, _ = mpi.WaitSome(requests...)
		s.equal(len(indexes), 0)
	})
}

func TestAccessesCompleteThroughRequests(t *testing.T) {
	inPairs(t, func(s side) {
		w := got(mpi.NewWindow(s.Comm, make([]int, 2)))
		s.ok(w.LockAll())
		got(got(w.Rput([]int{7, 8}, s.peer, 0)).Wait())
		s.ok(w.FlushAll())
		old, now := []int{0}, []int{0, 0}
		got(got(w.Raccumulate([]int{2}, old, s.peer, 1, mpi.UpdateSum)).Wait())
		s.ok(w.FlushAll())
		got(got(w.Rget(now, s.peer, 0)).Wait())
		s.same(append(old, now...), []int{8, 7, 10})
		_, err := w.Rget(now, s.peer, 1)
		s.fails(err, mpi.ErrRMARange, "outside the 2 elements")
		s.ok(w.UnlockAll())
		s.ok(w.Free())
	})
}

func TestNilCommunicatorsCanBeFreed(t *testing.T) {
	together(t, 2, func(s side) {
		s.ok(got(s.Split(mpi.Undefined, 0)).Free())
		s.ok(got(s.Cart([]int{1}, nil)).Free())
		s.ok(s.Parent().Disconnect())
	})
}
