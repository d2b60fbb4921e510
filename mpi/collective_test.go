package mpi_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
	"github.com/covey-mpi/covey/mpi"
	"github.com/covey-mpi/covey/mpi/mpitest"
)

// together runs f on n ranks. Each one's peer is the next.
func together(t *testing.T, n int, f func(s side), params ...string) {
	t.Helper()
	mpitest.Run(t, n, func(world *mpi.Comm) error {
		f(side{world, (world.Rank() + 1) % n})
		return nil
	}, params...)
}

func (s side) same(got, want any) { s.equal(fmt.Sprint(got), fmt.Sprint(want)) }

func (s side) described(p *mpi.Persistent, err error) *mpi.Persistent {
	s.ok(err)
	return p
}

// digits is a number in base 10 with its length. Joining two does not commute.
type digits struct{ value, scale int64 }

var join = mpi.Elementwise(func(a, b digits) digits { return digits{a.value*b.scale + b.value, a.scale * b.scale} })

// joined returns count copies of the digits of the ranks from first up to end.
func joined(first, end, count int) []digits {
	d := digits{0, 1}
	for rank := first; rank < end; rank++ {
		d = digits{d.value*10 + int64(rank), d.scale * 10}
	}
	return slices.Repeat([]digits{d}, count)
}

// each returns a block of count from every rank.
func each(ranks, count int) (all []digits) {
	for rank := range ranks {
		all = append(all, joined(rank, rank+1, count)...)
	}
	return all
}

// fixedCase is a collective in its blocking and its persistent form, with its input and result on this rank.
type fixedCase struct {
	name     string
	in, want []digits
	run      func(in, out []digits) error
	init     func(in, out []digits) (*mpi.Persistent, error)
}

func fixedCases(c *mpi.Comm, count int) []fixedCase {
	me, n, root := c.Rank(), c.Size(), c.Size()/2
	mine, all := joined(me, me+1, count), each(n, count)
	only := func(condition bool, data []digits) []digits {
		if condition {
			return data
		}
		return nil
	}
	type D = []digits
	type P = *mpi.Persistent
	return []fixedCase{
		{"Bcast", mine, joined(root, root+1, count),
			func(in, out D) error { copy(out, in); return mpi.Bcast(c, out, root) },
			func(in, out D) (P, error) { copy(out, in); return mpi.BcastInit(c, out, root) }},
		{"Reduce", mine, only(me == root, joined(0, n, count)),
			func(in, out D) error { return mpi.Reduce(c, in, out, join, root) },
			func(in, out D) (P, error) { return mpi.ReduceInit(c, in, out, join, root) }},
		{"Allreduce", mine, joined(0, n, count),
			func(in, out D) error { return mpi.Allreduce(c, in, out, join) },
			func(in, out D) (P, error) { return mpi.AllreduceInit(c, in, out, join) }},
		{"Scan", mine, joined(0, me+1, count),
			func(in, out D) error { return mpi.Scan(c, in, out, join) },
			func(in, out D) (P, error) { return mpi.ScanInit(c, in, out, join) }},
		{"Exscan", mine, only(me > 0, joined(0, me, count)),
			func(in, out D) error { return mpi.Exscan(c, in, out, join) },
			func(in, out D) (P, error) { return mpi.ExscanInit(c, in, out, join) }},
		{"ReduceScatter", slices.Repeat(mine, n), joined(0, n, count),
			func(in, out D) error { return mpi.ReduceScatter(c, in, out, join) },
			func(in, out D) (P, error) { return mpi.ReduceScatterInit(c, in, out, join) }},
		{"Gather", mine, only(me == root, all),
			func(in, out D) error { return mpi.Gather(c, in, out, root) },
			func(in, out D) (P, error) { return mpi.GatherInit(c, in, out, root) }},
		{"Allgather", mine, all,
			func(in, out D) error { return mpi.Allgather(c, in, out) },
			func(in, out D) (P, error) { return mpi.AllgatherInit(c, in, out) }},
		{"Scatter", only(me == root, all), mine,
			func(in, out D) error { return mpi.Scatter(c, in, out, root) },
			func(in, out D) (P, error) { return mpi.ScatterInit(c, in, out, root) }},
		{"Alltoall", slices.Repeat(mine, n), all,
			func(in, out D) error { return mpi.Alltoall(c, in, out) },
			func(in, out D) (P, error) { return mpi.AlltoallInit(c, in, out) }},
		{"NeighborAllgather", mine, ringNeighbors(c, count),
			func(in, out D) error { return mpi.NeighborAllgather(c, in, out) },
			func(in, out D) (P, error) { return mpi.NeighborAllgatherInit(c, in, out) }},
		{"NeighborAlltoall", slices.Repeat(mine, 2), ringNeighbors(c, count),
			func(in, out D) error { return mpi.NeighborAlltoall(c, in, out) },
			func(in, out D) (P, error) { return mpi.NeighborAlltoallInit(c, in, out) }},
	}
}

func ringNeighbors(c *mpi.Comm, count int) []digits {
	before, after := (c.Rank()+c.Size()-1)%c.Size(), (c.Rank()+1)%c.Size()
	return slices.Concat(joined(before, before+1, count), joined(after, after+1, count))
}

func (s side) ring() *mpi.Comm {
	ring, err := s.Cart([]int{s.Size()}, []bool{true})
	s.ok(err)
	return ring.Comm
}

func (s side) result(c fixedCase, out []digits) {
	if !slices.Equal(out, c.want) {
		panic(fmt.Sprintf("%s of %d elements on %d ranks is wrong", c.name, len(c.in), s.Size()))
	}
}

func TestBlockingCollectivesKeepRankOrder(t *testing.T) {
	for _, transport := range transports {
		for _, n := range []int{1, 2, 5} {
			together(t, n, func(s side) {
				ring := s.ring()
				for _, count := range []int{0, 3, 40_000 / n / n} {
					for _, c := range fixedCases(ring, count) {
						out := make([]digits, len(c.want))
						s.ok(c.run(c.in, out))
						s.result(c, out)
					}
				}
			}, "btl=self,"+transport)
		}
	}
}

func TestPersistentCollectivesStartInAnyOrder(t *testing.T) {
	together(t, 4, func(s side) {
		ring, random := s.ring(), rand.New(rand.NewPCG(uint64(s.Rank()), 0))
		cases := slices.Concat(fixedCases(ring, 2), fixedCases(ring, 1500))
		var outs [][]digits
		all := []*mpi.Persistent{s.described(ring.BarrierInit())}
		for i, c := range cases {
			outs = append(outs, make([]digits, len(c.want)))
			all = append(all, s.described(c.init(c.in, outs[i])))
		}
		for range 3 {
			var requests []mpi.Request
			for _, i := range random.Perm(len(all)) {
				requests = append(requests, s.started(all[i].Start()))
			}
			s.ok(ring.Barrier())
			s.ok(mpi.WaitAll(requests...))
			for i, c := range cases {
				if s.result(c, outs[i]); c.name != "Bcast" {
					clear(outs[i])
				}
			}
		}
	})
}

func TestAResultMayReplaceItsData(t *testing.T) {
	together(t, 3, func(s side) {
		for _, c := range slices.Concat(fixedCases(s.Comm, 2), fixedCases(s.Comm, 9000)) {
			if slices.Contains([]string{"Reduce", "Allreduce", "Scan", "Exscan", "ReduceScatter", "Alltoall"}, c.name) {
				data := slices.Clone(c.in)
				s.ok(c.run(data, data[:len(c.want)]))
				s.result(c, data[:len(c.want)])
			}
		}
	})
}

func TestNonblockingCollectivesOutliveTheirCommunicatorAndNeedNoCall(t *testing.T) {
	together(t, 5, func(s side) {
		c, err := s.Dup()
		s.ok(err)
		sum, news := joined(s.Rank(), s.Rank()+1, 5000), []int{s.Rank()}
		requests := []mpi.Request{
			s.started(mpi.Iallreduce(c, sum, sum, join)), s.started(mpi.Ibcast(c, news, 3)), s.started(c.Ibarrier()),
		}
		s.ok(c.Free())
		for _, r := range requests {
			<-r.Done()
		}
		s.ok(mpi.WaitAll(requests...))
		s.equal(news[0], 3)
		s.equal(slices.Equal(sum, joined(0, 5, 5000)), true)
	})
}

func TestGoroutinesRunCollectivesOnTheirOwnCommunicators(t *testing.T) {
	together(t, 3, func(s side) {
		var workers sync.WaitGroup
		failures := make([]error, 4)
		for i := range failures {
			c, err := s.Dup()
			s.ok(err)
			workers.Go(func() {
				for round := 0; round < 50 && failures[i] == nil; round++ {
					sum := []int{i * round}
					if failures[i] = mpi.Allreduce(c, sum, sum, mpi.Sum); sum[0] != 3*i*round {
						failures[i] = fmt.Errorf("round %d gives %d: %w", round, sum[0], failures[i])
					}
				}
			})
		}
		workers.Wait()
		s.ok(errors.Join(failures...))
	})
}

func TestVariedCollectivesWorkOutTheirCounts(t *testing.T) {
	for _, n := range []int{1, 2, 6} {
		together(t, n, func(s side) {
			me, block := s.Rank(), func(from, to int) []int32 { return ramp(100*from+to, (from+2*to)%4*700) }
			var out, fromAll, toZero [][]int32
			for rank := range n {
				out, fromAll, toZero = append(out, block(me, rank)), append(fromAll, block(rank, me)), append(toZero, block(rank, 0))
			}
			check := func(want [][]int32) func([][]int32, error) {
				return func(got [][]int32, err error) { s.ok(err); s.equal(slices.EqualFunc(got, want, slices.Equal), true) }
			}
			check(fromAll)(mpi.Alltoallv(s.Comm, out))
			check(toZero)(mpi.Allgatherv(s.Comm, out[0]))
			if me != n-1 {
				toZero = nil
			}
			check(toZero)(mpi.Gatherv(s.Comm, out[0], n-1))
			mine, err := mpi.Scatterv(s.Comm, out, n-1)
			check(fromAll[n-1:])([][]int32{mine}, err)
			check([][]int32{block((me+n-1)%n, 1), block(s.peer, 0)})(mpi.NeighborAlltoallv(s.ring(), [][]int32{block(me, 0), block(me, 1)}))
		})
	}
}

func TestCollectivesCrossAnIntercommunicator(t *testing.T) {
	together(t, 5, func(s side) {
		// Ranks 0 and 1 face ranks 2, 3 and 4, and rank 1 is the root.
		color := min(s.Rank()/2, 1)
		local, err := s.Split(color, 0)
		s.ok(err)
		inter, err := local.Intercomm(0, s.Comm, 2-2*color, 0)
		s.ok(err)
		root, mine := []int{mpi.ProcNull, mpi.Root, 1, 1, 1}[s.Rank()], joined(s.Rank(), s.Rank()+1, 1)

		sum := make([]digits, 1)
		s.ok(mpi.Allreduce(inter, mine, sum, join))
		s.same(sum, [][]digits{joined(2, 5, 1), joined(0, 2, 1)}[color])
		all := make([]int32, []int{6, 2}[color])
		s.ok(mpi.Allgather(inter, ramp(10*s.Rank(), 1+color), all))
		s.same(all, []string{"[20 21 30 31 40 41]", "[0 10]"}[color])
		gathered, err := mpi.Gatherv(inter, ramp(0, s.Rank()-1+1-color), root)
		s.ok(err)
		s.same(gathered, map[bool]string{true: "[[0] [0 1] [0 1 2]]", false: "[]"}[root == mpi.Root])
		block, err := mpi.Scatterv(inter, gathered, root)
		s.ok(err)
		s.same(block, ramp(0, color*(s.Rank()-1)))

		s.fails(mpi.Scan(inter, mine, sum, join), mpi.ErrComm, "intercommunicator")
		s.fails(mpi.Allreduce(inter, sum, sum, join), mpi.ErrBuffer, "cannot be in place")
	})
}

func TestTheGoFormsOfACollectiveAddNoAllocation(t *testing.T) {
	if testenv.Race {
		t.Skip("the race detector allocates")
	}
	together(t, 1, func(s side) {
		data, result := []float64{1}, []float64{0}
		p := s.described(mpi.AllreduceInit(s.Comm, data, result, mpi.Sum))
		s.equal(testing.AllocsPerRun(20, func() {
			s.ok(s.Barrier())
			s.ok(mpi.Allreduce(s.Comm, data, result, mpi.Sum))
			s.ok(mpi.Alltoall(s.Comm, data, result))
			s.status(s.started(mpi.Iallreduce(s.Comm, data, result, mpi.Max)).Wait())
			s.status(s.started(p.Start()).Wait())
		}), 0.0)
	})
}

func TestMisusedCollectivesAreErrors(t *testing.T) {
	together(t, 2, func(s side) {
		data := make([]int64, 6)
		s.fails(mpi.Bcast(s.Comm, data, 2), mpi.ErrRoot, "root 2")
		s.fails(mpi.Bcast(s.Comm, []string{""}, 0), mpi.ErrType, "string")
		s.fails(mpi.Scan(s.Comm, data, data, nil), mpi.ErrOp, "mpi.Scan")
		s.fails(mpi.Allreduce(s.Comm, data[:2], data[1:3], mpi.Sum), mpi.ErrBuffer, "overlap")
		s.fails(mpi.Allreduce(s.Comm, data[:2], data[5:], mpi.Sum), mpi.ErrTruncate, "2 elements")
		s.fails(mpi.Allgather(s.Comm, data[:1], data[2:]), mpi.ErrCount, "but 2 elements")
		s.fails(mpi.Alltoall(s.Comm, data[:3], data[3:]), mpi.ErrCount, "3 elements do not divide")
		s.fails(mpi.NeighborAlltoall(s.Comm, data[:2], data[4:]), mpi.ErrTopology, "no topology")
		_, err := mpi.Alltoallv(s.Comm, [][]int64{data})
		s.fails(err, mpi.ErrCount, "1 blocks")
		_, err = mpi.AllreduceInit(s.Comm, data[:1], data[1:], mpi.Sum)
		s.fails(err, mpi.ErrCount, "mpi.AllreduceInit")
		s.fails(mpi.Allreduce(s.Comm, data, data, func(_, _, _ []int64) { panic("oops") }), mpi.ErrOp, "oops")
		s.ok(s.Barrier())
	})
}
