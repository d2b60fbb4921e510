package core_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/components"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/data/topo"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/test/localjob"
)

// onRanks runs f on each rank's world, whose contexts it has first put out of step. A failed
// check panics, which fails the job.
func onRanks(t *testing.T, size int, f func(world *core.Comm)) {
	t.Helper()
	onJob(t, pmi.NewJob(size, true), f)
}

func onJob(t *testing.T, job pmi.Job, f func(world *core.Comm)) {
	t.Helper()
	for _, params := range [][]string{nil, {"mpi_comm_gather_limit=1"}} { // the second makes every communicator large
		err := localjob.RunJob(job, components.All(), params, func(in *core.Instance) error {
			for range in.World().Rank() % 3 {
				obtain(in.Self().Dup())
			}
			f(in.World())
			return nil
		})
		if err != nil {
			t.Fatal(params, err)
		}
	}
}

func obtain[T any](value T, err error) T {
	insist(err)
	return value
}

func insist(err error) {
	if err != nil {
		panic(err)
	}
}

func hold(condition bool, format string, args ...any) {
	if !condition {
		panic(fmt.Sprintf(format, args...))
	}
}

func worldRanks(g *group.Group) (ranks []int) {
	for _, p := range g.Procs() {
		ranks = append(ranks, int(p.Rank))
	}
	return ranks
}

// verify checks the groups of c against lists of world ranks, and that a message from each rank
// reaches each of the others. Mark tells apart communicators that exist at the same time.
func verify(c *core.Comm, local, remote []int, mark int) {
	me := int(c.Instance().Proc().Rank)
	hold(slices.Equal(worldRanks(c.Group()), local) && slices.Equal(worldRanks(c.RemoteGroup()), remote) && local[c.Rank()] == me,
		"rank %d of %v and %v, not %v and %v", c.Rank(), worldRanks(c.Group()), worldRanks(c.RemoteGroup()), local, remote)
	for rank := range remote {
		insist(c.Send(datatype.Of([]int{me, mark}), rank, 0, core.Automatic))
	}
	for rank, want := range remote {
		got := make([]int, 2)
		obtain(c.Recv(datatype.Of(got), rank, 0))
		hold(got[0] == want && got[1] == mark, "rank %d sent %v, not %d and %d", rank, got, want, mark)
	}
}

// verifyDups also checks both kinds of duplicate, and frees c.
func verifyDups(c *core.Comm, local, remote []int) {
	late, ref, err := c.Idup()
	insist(err)
	dup := obtain(c.Dup())
	obtain(ref.Wait())
	for mark, each := range []*core.Comm{c, dup, late} {
		verify(each, local, remote, mark)
	}
	hold(c.Compare(dup) == group.Congruent, "a dup is not congruent")
	insist(errors.Join(c.Free(), dup.Free(), late.Free()))
}

func TestConstructorsAgreeWithAModel(t *testing.T) {
	for _, size := range []int{2, 3, 7} {
		onRanks(t, size, func(world *core.Comm) {
			r := rand.New(rand.NewPCG(7, uint64(size))) // the same on every rank
			for round := range 6 {
				order, cut := r.Perm(size), 1+r.IntN(size-1)
				leaders := [2]int{r.IntN(cut), r.IntN(size - cut)}
				ours, theirs, high := order[:cut], order[cut:], false
				if !slices.Contains(ours, world.Rank()) {
					ours, theirs, high, leaders = theirs, ours, true, [2]int{leaders[1], leaders[0]}
				}
				g, other := obtain(world.Group().Include(ours)), obtain(world.Group().Include(theirs))
				side := obtain(world.Split(ours[0], slices.Index(ours, world.Rank())))
				verifyDups(obtain(world.Create(&g)), ours, ours)
				verifyDups(obtain(world.CreateGroup(&g, 3)), ours, ours)
				verifyDups(obtain(world.Instance().FromGroup(&g, "tag", nil)), ours, ours)
				verifyDups(obtain(world.Instance().IntercommFromGroups(&g, leaders[0], &other, leaders[1], "tag", nil)), ours, theirs)
				inter := obtain(side.Intercomm(leaders[0], world, theirs[leaders[1]], round))
				verifyDups(obtain(inter.Merge(high)), order, order)
				splitByParity(inter, ours, theirs)
				verifyDups(inter, ours, theirs)
				verifyDups(side, ours, ours)
			}
		})
	}
}

func splitByParity(inter *core.Comm, ours, theirs []int) {
	me := ours[inter.Rank()]
	like := func(ranks []int) []int {
		return slices.Sorted(slices.Values(slices.DeleteFunc(slices.Clone(ranks), func(rank int) bool { return rank%2 != me%2 })))
	}
	part := obtain(inter.Split(me%2, me))
	if hold((part == nil) == (len(like(theirs)) == 0), "the split gave %v", part); part != nil {
		verifyDups(part, like(ours), like(theirs))
	}
}

func TestConstructorsOnManyThreadsDoNotCross(t *testing.T) {
	const size, threads = 4, 6
	onRanks(t, size, func(world *core.Comm) {
		var running sync.WaitGroup
		failures := make([]error, threads)
		for thread := range threads {
			parent := obtain(world.Dup())
			running.Go(func() {
				defer func() {
					if value := recover(); value != nil {
						failures[thread] = fmt.Errorf("thread %d: %v", thread, value)
						world.Instance().Fail(failures[thread])
					}
				}()
				for round := range 5 {
					order := rand.New(rand.NewPCG(uint64(thread), uint64(round))).Perm(size)
					g := obtain(world.Group().Include(order))
					for _, c := range []*core.Comm{
						obtain(world.CreateGroup(&g, thread)),
						obtain(parent.CreateGroup(&g, 0)),
						obtain(world.Instance().FromGroup(&g, strings.Repeat("\n", thread), nil)),
						obtain(parent.Split(0, slices.Index(order, world.Rank()))),
					} {
						verify(c, order, order, thread)
						insist(c.Free())
					}
				}
			})
		}
		running.Wait()
		insist(errors.Join(failures...))
	})
}

func TestMoreThan65535CommunicatorsLiveAtOnce(t *testing.T) {
	onRanks(t, 2, func(world *core.Comm) {
		first := obtain(world.Dup())
		insist(first.Send(datatype.Of([]int{0, 1}), 1-world.Rank(), 0, core.Automatic))
		for range 1<<16 - 1 {
			obtain(world.Instance().Self().Dup())
		}
		last := obtain(world.Dup())
		hold(last.Context() == first.Context()+1<<16, "the contexts are %d and %d", first.Context(), last.Context())
		verify(last, []int{0, 1}, []int{0, 1}, 2)
	})
}

func TestContextsAreRecycled(t *testing.T) {
	onRanks(t, 2, func(world *core.Comm) {
		for range 400 { // an index is reused after 256 others
			inter := obtain(world.Instance().Self().Intercomm(0, world, 1-world.Rank(), 0))
			transfer := obtain(inter.Partition(datatype.Buffer{}, 1, 0, 0, world.Rank() == 0))
			hold(obtain(world.Split(core.Undefined, 0)) == nil && inter.Context() < 400, "the context is %d", inter.Context())
			insist(transfer.Free())
			verifyDups(inter, []int{world.Rank()}, []int{1 - world.Rank()})
		}
	})
}

func TestALeadersMistakeReachesItsWholeGroup(t *testing.T) {
	onRanks(t, 3, func(world *core.Comm) {
		for remoteLeader, want := range []string{"is in the local group", "is in the local group", "is in the local group", "remote leader is 3"} {
			_, err := world.Intercomm(1, world, remoteLeader, 0)
			hold(errors.Is(err, errs.Rank) && strings.Contains(err.Error(), want), "got %v", err)
		}
		_, err := world.Intercomm(1, nil, 0, 0)
		hold(errors.Is(err, errs.Comm), "got %v", err)
	})
}

func TestCreateNoticesGroupsThatDiffer(t *testing.T) {
	onRanks(t, 2, func(world *core.Comm) {
		g := obtain(world.Group().Include([]int{world.Rank(), 1 - world.Rank()}))
		_, err := world.Create(&g)
		hold(errors.Is(err, errs.Group), "got %v", err)
	})
}

func TestSplitsFollowTheHosts(t *testing.T) {
	job := pmi.NewJob(5, true)
	job.Placement = pmi.Place([]int{4, 0, 4, 0, 4})
	onJob(t, job, func(world *core.Comm) {
		want := [][]int{{4, 2, 0}, {3, 1}}[world.Rank()%2]
		verify(obtain(world.SplitByHost(-world.Rank())), want, want, 0)
		widest, kind, err := world.SplitByHardware(-world.Rank())
		hold(err == nil && kind == "Machine", "got %q, %v", kind, err)
		verify(widest, want, want, 1)
		hold(obtain(world.SplitByResource("Teapot", 0)) == nil, "an unknown resource gave a communicator")
	})
}

func TestDistributedEdgesReachBothEnds(t *testing.T) {
	const size = 5
	onRanks(t, size, func(world *core.Comm) {
		r := rand.New(rand.NewPCG(8, 9))
		var mine []core.Edge
		want := topo.Adjacency{Weighted: true}
		for i := range 40 { // each rank gives eight, so they arrive in this order
			e := core.Edge{From: r.Int32N(size), To: r.Int32N(size), Weight: int32(i)}
			if i/8 == world.Rank() {
				mine = append(mine, e)
			}
			if int(e.To) == world.Rank() {
				want.Sources, want.SourceWeights = append(want.Sources, int(e.From)), append(want.SourceWeights, i)
			}
			if int(e.From) == world.Rank() {
				want.Destinations, want.DestinationWeights = append(want.Destinations, int(e.To)), append(want.DestinationWeights, i)
			}
		}
		graph := obtain(obtain(world.Distribute(mine, true)).Dup())
		got := obtain(core.TopologyOf[*topo.Adjacency](graph))
		sources, _, _, err := graph.Neighbors()
		hold(err == nil && fmt.Sprint(*got) == fmt.Sprint(want) && slices.Equal(sources, want.Sources), "got %v, not %v", *got, want)
	})
}

func TestDupAndFreeAllocateLittle(t *testing.T) {
	onRanks(t, 1, func(world *core.Comm) {
		n := testing.AllocsPerRun(100, func() { insist(obtain(world.Dup()).Free()) })
		hold(n <= 2, "a dup and a free allocate %v times", n)
	})
}

func TestSmallJobsMayConnectAtStart(t *testing.T) {
	err := localjob.Run(3, components.All(), []string{"mpi_add_procs_cutoff=4"}, func(in *core.Instance) error {
		verify(in.World(), []int{0, 1, 2}, []int{0, 1, 2}, 0)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
