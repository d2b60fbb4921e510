package coll_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/coll"
)

// checkEveryOutage cuts each rank off before each of its transfers in turn.
func (n *network) checkEveryOutage(s scenario) {
	n.t.Helper()
	for rank := range s.Size {
		for _, from := range []int{request.AnySource, (rank + 1) % s.Size} {
			for after, begun := 0, true; begun; after++ {
				n.outage, n.eager = outage{planned: true, rank: rank, after: after, from: from}, n.random.IntN(2) == 0
				n.check(s)
				begun = n.outage.begun
			}
		}
	}
}

func TestALostRankGivesEachOtherTheRightResultOrItsCause(t *testing.T) {
	for o := range operations {
		for _, settings := range append(forcible(o), nil) {
			n := newNetwork(t, settings...)
			for _, size := range []int{3, min(maxRanks()/2, 8)} {
				n.checkEveryOutage(scenario{Operation: o, Participants: coll.Participants{Size: size}, count: 4, root: rootOf(o, 1), commutes: size == 3})
			}
		}
		n := newNetwork(t)
		n.checkEveryOutage(scenario{Operation: o, Participants: coll.Participants{Size: 5, Hosts: hosts(0, 1, 0, 1, 2)}, count: 2, commutes: true})
		n.checkEveryOutage(scenario{Operation: o, Participants: coll.Participants{Size: 5, Oversubscribed: true}, count: 2})
		if o != coll.Scan && o != coll.Exscan {
			n.checkEveryOutage(scenario{Operation: o, Participants: coll.Participants{Size: 5}, count: 2, split: 2})
		}
	}
}

func rootOf(o coll.Operation, root int) int {
	if o.Rooted() {
		return root
	}
	return 0
}

// checkOddCount runs a scenario in which one rank has another count. Nobody may hang, a rank that
// succeeds must have the data that its own count calls for, and a rank that is sent the odd one's
// data, or is the odd one and is sent any, must not succeed unnoticed by all.
// A rank whose count is 0 returns at once, so only those that wait for it notice.
func (n *network) checkOddCount(s scenario, odd, count int) {
	n.t.Helper()
	n.name = fmt.Sprintf("%v of %d on %+v, with %d on rank %d (eager: %t)", s.Operation, s.count, s.Participants, count, odd, n.eager)
	var calls []coll.Call
	var right []func() bool
	for rank := range s.Size {
		own := s
		if rank == odd {
			own.count = count
		}
		r := own.roleOf(rank)
		send, recv := own.buffers(rank, r, false)
		calls = append(calls, own.call(rank, r, send, recv, false))
		if s.Operation == coll.Allgatherv {
			calls[rank].Bytes = total(calls[rank].Blocks.Sizes) / int64(s.Size)
		}
		right = append(right, func() bool { return slices.Equal(recv, slices.Concat(r.want...)) })
	}
	failures := n.run(slices.Repeat([]coll.Participants{s.Participants}, s.Size), calls)
	for rank, err := range failures {
		if err != nil && !errors.Is(err, errs.Count) && !errors.Is(err, errs.Truncate) {
			n.failf("rank %d: %v", rank, err)
		}
		if err == nil && !s.Irregular() && !right[rank]() { // the v forms accept too little
			n.failf("rank %d succeeded with a wrong result", rank)
		}
	}
	if !s.Irregular() && min(s.count, count) > 0 && errors.Join(failures...) == nil {
		n.failf("no rank failed")
	}
}

func TestCountsThatDifferAreAnErrorHoweverFarApart(t *testing.T) {
	n := newNetwork(t)
	groups := []coll.Participants{{Size: 2}, {Size: 5}, {Size: 4, Oversubscribed: true}, {Size: 5, Hosts: hosts(0, 1, 0, 1, 2)}, {Size: min(maxRanks(), 18)}}
	for o := range operations {
		for _, ranks := range groups {
			counts := []int{0, 1, 21, 682, 1364, 3000}
			if o <= coll.Allreduce && ranks.Size < 6 {
				counts = append(counts, 60_000)
			}
			for _, count := range counts {
				for _, other := range counts {
					if n.eager = n.random.IntN(2) == 0; o != coll.Barrier && count != other {
						n.checkOddCount(scenario{Operation: o, Participants: ranks, count: count, commutes: true}, n.random.IntN(ranks.Size), other)
					}
				}
			}
		}
	}
}

func TestAWrongCountFailsEveryRankThatDependsOnIt(t *testing.T) {
	n := newNetwork(t, "coll_tuned_bcast_algorithm=pipeline")
	n.eager = true
	for wrong, class := range map[int]errs.Class{2: errs.Truncate, 999: errs.Truncate, 1001: errs.Count, 9000: errs.Count} {
		var calls []coll.Call
		for _, size := range []int{1000, 1000, wrong, 1000, 1000} {
			calls = append(calls, coll.Call{Shape: coll.Shape{Operation: coll.Bcast, Bytes: int64(size)}, Recv: datatype.Bytes(make([]byte, size))})
		}
		failures := n.run(slices.Repeat([]coll.Participants{{Size: 5}}, 5), calls)
		if failures[0] != nil || failures[1] != nil || !errors.Is(failures[2], class) || failures[3] == nil || failures[4] == nil {
			t.Errorf("with %d bytes on rank 2, the ranks got %v", wrong, failures)
		} else if strings.Count(failures[2].Error(), "mpirun --check") != 1 {
			t.Errorf("%q does not say once how to find the cause", failures[2])
		}
	}
}
