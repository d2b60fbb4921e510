package coll_test

import (
	"fmt"
	"math/bits"
	"runtime"
	"slices"
	"testing"

	"github.com/covey-mpi/covey/internal/mca/coll"
)

func TestAPartitionListsEachRankOnceInItsPart(t *testing.T) {
	for size := 2; size < 20; size++ {
		for _, key := range []func(int) int{
			func(rank int) int { return (rank + 2) / 3 }, func(rank int) int { return 9 - rank%4 },
			func(rank int) int { return bits.Len(uint(rank)) }, func(rank int) int { return rank * rank % 5 },
		} {
			for first := range size - 1 {
				p := coll.PartitionBy(size, key).Slice(first, size-first)
				var ordered []int
				for part := 0; p != nil && part < p.Count(); part++ {
					for i := range p.Start(part+1) - p.Start(part) {
						rank := p.Member(part, i)
						if ordered = append(ordered, rank); p.Of(rank) != part || p.Index(rank) != i || key(first+rank) != key(first+p.Member(part, 0)) {
							t.Fatalf("%+v: member %d of part %d is %d", p, i, part, rank)
						}
					}
				}
				if p != nil && (p.Consecutive() != slices.IsSorted(ordered) || !slices.Equal(slices.Sorted(slices.Values(ordered)), ranksFrom(0, size-first))) {
					t.Fatalf("%+v lists %v", p, ordered)
				}
			}
		}
	}
}

// Loops are unrolled for fewer ranks, and one window holds all their peers.
func TestSchedulesThatLoopMatchTheReference(t *testing.T) {
	const size = 67
	interleaved := coll.Participants{Size: size, Hosts: coll.Cyclic(size, 5)}
	for o := coll.ReduceScatterBlock; o < coll.Operations && maxRanks() > 8; o++ {
		if o.Neighborly() {
			continue
		}
		for _, settings := range forcible(o) {
			newNetwork(t, settings...).check(scenario{Operation: o, Participants: coll.Participants{Size: size}, count: 1, commutes: true})
		}
		n := newNetwork(t)
		n.check(scenario{Operation: o, Participants: interleaved, count: 2, root: rootOf(o, 8)})
		n.check(scenario{Operation: o, Participants: coll.Participants{Size: size + 3}, count: 1, split: 3})
	}
	newNetwork(t).check(scenario{Operation: coll.Allreduce, Participants: interleaved, count: 2})
	newNetwork(t).check(scenario{Operation: coll.Gatherv, Participants: coll.Participants{Size: 300}, count: 1, root: 7})
}

func TestACallOfNoBytesSendsNothing(t *testing.T) {
	n := newNetwork(t)
	for o := coll.Bcast; o <= coll.Allgatherv; o++ {
		if o.Neighborly() || o == coll.Gatherv || o == coll.Scatterv {
			continue
		}
		n.check(scenario{Operation: o, Participants: coll.Participants{Size: 5, Hosts: hosts(0, 0, 1, 1, 2)}})
		if len(n.received) > 0 {
			t.Errorf("%v posted receives", o)
		}
	}
}

// cluster has 128 ranks on each host, in two packages.
func cluster(size int, byNode bool) coll.Participants {
	ranks := coll.Participants{Size: size, Hosts: coll.Blocked(size, 128, 0)}
	if byNode {
		ranks.Hosts = coll.Cyclic(size, ranks.Hosts.Count())
	}
	return ranks
}

func withPackages(ranks coll.Participants, rank int) coll.Participants {
	ranks.Domains = coll.Blocked(ranks.HostOf(rank).Size, 64, 0)
	return ranks
}

func allocatedBy(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// mostInFlight returns the most sends and receives between two waits.
func mostInFlight(p *coll.Schedule) (most int) {
	count := 0
	for s := range p.Unrolled() {
		switch s.Action {
		case coll.WaitStep:
			count = 0
		case coll.SendStep, coll.SendCopyStep, coll.RecvStep:
			count++
		default:
		}
		most = max(most, count)
	}
	return most
}

// The bounds are those of a few unrolled loops, and do not grow with the ranks.
func TestAScheduleIsSmallOnAnyNumberOfRanks(t *testing.T) {
	const maxSteps, maxBytes, maxInFlight = 512, 256 << 10, 1024
	modules := newNetwork(t).runner.Modules()
	_, _ = modules.Schedule(withPackages(cluster(1000, true), 0), 0, coll.Shape{Operation: coll.Barrier}, nil) // the first call reads the table of rules
	for _, size := range []int{1000, 10_000, 100_000} {
		for o := range coll.Operations {
			for i, bytes := range []int64{8, 4 << 10, 1 << 20, 64 << 20, 8} {
				shape := coll.Shape{Operation: o, Root: rootOf(o, size/3), Bytes: bytes, Unit: 8, Commutes: i < 4}
				if o == coll.Barrier || o.Irregular() && o != coll.Allgatherv {
					shape.Bytes = 0
				}
				var sizes []int64
				if o == coll.ReduceScatter || o == coll.Allgatherv {
					sizes = slices.Repeat([]int64{bytes}, size)
				}
				for _, rank := range []int{0, size / 3, size - 1} {
					ranks := withPackages(cluster(size, i%2 == 0), rank)
					for _, step := range []int{1, 10, 100} { // the neighbours in a periodic grid
						ranks.Sources = append(ranks.Sources, (rank+size-step)%size, (rank+step)%size)
					}
					ranks.Destinations, ranks.Cartesian = ranks.Sources, true
					var p *coll.Schedule
					allocated := allocatedBy(func() { p, _ = modules.Schedule(ranks, rank, shape, sizes) })
					name := fmt.Sprintf("%v of %d bytes on rank %d of %d", o, bytes, rank, size)
					// A call that lists a size for each rank takes a few words more for each.
					if len(p.Steps) == 0 || len(p.Steps) > maxSteps || allocated > maxBytes+32*uint64(len(sizes)) {
						t.Errorf("%s has %d steps, and took %d bytes", name, len(p.Steps), allocated)
					}
					if o.Neighborly() && len(p.Steps) != 2*len(ranks.Sources) {
						t.Errorf("%s has %d steps for 6 neighbours", name, len(p.Steps))
					}
					if size == 10_000 && rank == size/3 && mostInFlight(p) > maxInFlight {
						t.Errorf("%s has %d messages in flight", name, mostInFlight(p))
					}
				}
			}
		}
	}
}

func TestALoopAllocatesNothing(t *testing.T) {
	modules := newNetwork(t).runner.Modules()
	for o := range operations {
		for _, bytes := range []int64{8, 64 << 20} {
			var sizes []int64
			if o == coll.Allgatherv {
				sizes = slices.Repeat([]int64{bytes}, 1000)
			}
			p, _ := modules.Schedule(cluster(1000, true), 0, coll.Shape{Operation: o, Bytes: bytes, Unit: 8, Commutes: true}, sizes)
			steps := make([]coll.Step, 200)
			for i, s := range p.Steps {
				if s.Action == coll.RepeatStep && testing.AllocsPerRun(1, func() { p.Turn(&p.Steps[i], 1, steps) }) > 0 {
					t.Errorf("a turn of %v of %d bytes allocates", o, bytes)
				}
			}
		}
	}
}

func BenchmarkPlanABcastWithANewRootAndSize(b *testing.B) {
	const size = 100_000
	for name, rank := range map[string]int{"leader": 50_048, "other": 50_077} {
		b.Run(name, func(b *testing.B) {
			ranks, plan := withPackages(cluster(size, false), rank), newNetwork(b).runner.Planner()
			call := coll.Call{Shape: coll.Shape{Operation: coll.Bcast}}
			for i := int64(0); b.Loop(); i++ {
				call.Root, call.Bytes = int(i*7919%size), 8<<(i%24)+i%7
				plan(ranks, rank, &call)
			}
		})
	}
}
