package core_test

import (
	"errors"
	"runtime"
	"testing"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

func placed(size int, of func(rank int) int) pmi.Placement {
	numbers := make([]int, size)
	for rank := range numbers {
		numbers[rank] = of(rank)
	}
	return pmi.Place(numbers)
}

func TestEvenlySpacedRanksShareAHostExactlyWhenTheJobSaysSo(t *testing.T) {
	const size = 29
	for _, hostOf := range []func(int) int{
		func(rank int) int { return rank / 6 }, func(rank int) int { return rank % 6 },
		func(rank int) int { return rank / 2 % 3 }, func(rank int) int { return rank },
	} {
		job := pmi.Job{Size: size, Placement: placed(size, hostOf)}
		for first := range size {
			for stride := -3; stride <= 8; stride++ {
				var procs []pmi.Proc
				for rank := first; stride != 0 && rank >= 0 && rank < size; rank += stride {
					procs = append(procs, pmi.Proc{Rank: uint32(rank)})
				}
				want := coll.PartitionBy(len(procs), func(i int) int { return hostOf(int(procs[i].Rank)) })
				got := core.ParticipantsIn(&job, new(group.Of(procs)), 0).Hosts
				for i := range procs {
					if got.Of(i) != want.Of(i) || got.Count() != want.Count() {
						t.Fatalf("%v from %d by %d: member %d is in part %d of %d", job.Placement, first, stride, i, got.Of(i), got.Count())
					}
				}
			}
		}
	}
}

func TestTheHostsOfALargeWorldTakeNoMemoryForEachRank(t *testing.T) {
	const size = 1 << 20
	job := pmi.Job{Size: size, Placement: pmi.Placement{{Each: 128, End: size}}, Domains: pmi.Placement{{Each: 64, End: 128}}}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	ranks := core.ParticipantsIn(&job, new(group.Range(pmi.Proc{}, size)), 70_000)
	runtime.ReadMemStats(&after)
	if bytes := after.TotalAlloc - before.TotalAlloc; ranks.Hosts.Count() != size/128 || ranks.Domains.Count() != 2 || bytes > size/4 {
		t.Errorf("%d hosts and %d domains took %d bytes", ranks.Hosts.Count(), ranks.Domains.Count(), bytes)
	}
}

// sum makes an allreduce of so many ones.
func sum(c *core.Comm, count int, commutes bool) error {
	call := callOf(c, coll.Allreduce, count)
	call.Commutes = commutes
	err := c.Collective(&call)
	for i := 0; i < count && err == nil; i++ {
		hold(string(call.Recv.Slice(int64(4*i), 4).Bytes()) == string(datatype.Of([]int32{int32(c.Size())}).Bytes()), "a wrong sum")
	}
	return err
}

func repeatShortCalls(c *core.Comm) {
	for i := range 14 {
		insist(sum(c, 1+i, i%3 > 0))
		insist(c.Collective(&coll.Call{}))
	}
}

func TestMailboxesServeEachHostOfAJob(t *testing.T) {
	for _, hosts := range [][]int{{0, 0, 0, 1, 1, 1, 1, 2}, {0, 1, 0, 1, 0, 1, 0, 2}} {
		job := pmi.NewJob(len(hosts), true)
		job.Placement, job.Domains = pmi.Place(hosts), placed(len(hosts), func(rank int) int { return rank / 2 % 2 })
		onJob(t, job, func(world *core.Comm) {
			repeatShortCalls(world)
			hold(world.HasMailboxes() == (hosts[world.Rank()] < 2), "rank %d has mailboxes: %t", world.Rank(), world.HasMailboxes())
			// One rank gives another count: within its host's mailboxes, or too long for them, or on a host by itself.
			for _, odd := range [][2]int{{2, 2}, {4, 500}, {7, 2}} {
				count := 1
				if world.Rank() == odd[0] {
					count = odd[1]
				}
				err := sum(world, count, true)
				hold(errors.Is(err, errs.Count) || errors.Is(err, errs.Truncate), "with %v rank %d got %v", odd, world.Rank(), err)
				insist(sum(world, 3, true))
			}
		})
	}
}

func TestMailboxesServeManyRanksOnAHost(t *testing.T) {
	onJob(t, pmi.NewJob(67, true), func(world *core.Comm) {
		repeatShortCalls(world)
		hold(world.HasMailboxes(), "rank %d has no mailboxes", world.Rank())
	})
}
