package coll_test

import (
	"slices"
	"testing"

	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/mca/coll/rules"
)

// messages lists the sizes that go to each peer and come from it, in order.
func messages(steps []coll.Step) (list [][3]int64) {
	for _, s := range steps {
		switch s.Action {
		case coll.SendStep, coll.SendCopyStep:
			list = append(list, [3]int64{int64(s.Peer), 0, s.A.Size})
		case coll.RecvStep:
			list = append(list, [3]int64{int64(s.Peer), 1, s.Dst.Size})
		case coll.WaitStep, coll.CopyStep, coll.CombineStep, coll.RepeatStep:
		}
	}
	slices.SortStableFunc(list, func(a, b [3]int64) int { return slices.Compare(a[:2], b[:2]) })
	return list
}

// One rank's schedule may scale while another's is built for the size, so the two kinds must agree.
func TestAScaledScheduleHasTheMessagesOfOneBuiltForItsSize(t *testing.T) {
	groups := []coll.Participants{{Size: 2}, {Size: 11}, {Size: 6, Oversubscribed: true}, {Size: 6, Hosts: hosts(0, 1, 0, 2, 1, 0)}, {Size: 19}}
	for o := coll.Bcast; o <= coll.Alltoall; o++ {
		for _, settings := range append(forcible(o), nil) {
			n := newNetwork(t, settings...)
			for _, ranks := range groups[:len(groups)-min(len(settings), 1)] {
				for _, bytes := range []int64{4, 256, 260, 5000, 9000, 40_000, 70_000} {
					if o == coll.ReduceScatter || settings != nil && bytes > 260 {
						break
					}
					call := coll.Call{Shape: coll.Shape{Operation: o, Root: 1, Bytes: bytes, Unit: 4, Commutes: bytes%8 == 0}}
					for rank := range ranks.Size {
						cached, _ := n.runner.Cached(ranks, rank, &call)
						if got, want := messages(cached), messages(n.runner.Built(ranks, rank, call.Shape)); !slices.Equal(got, want) {
							t.Fatalf("%v, rank %d of %+v, %+v: got %v, want %v", settings, rank, ranks, call.Shape, got, want)
						}
					}
				}
			}
		}
	}
}

func TestTheTableChangesItsChoiceOnlyBetweenClasses(t *testing.T) {
	for _, size := range []int{5, 24, 100, 1536, 12_288, 100_000} {
		for _, hosts := range []*coll.Partition{nil, coll.Blocked(size, 1, 0), coll.Blocked(size, 4, 0), coll.Blocked(size, min(size-1, 128), 0)} {
			ranks := coll.Participants{Size: size, Hosts: hosts}
			for o := coll.Bcast; o <= coll.Alltoall; o++ {
				for bytes := int64(1); bytes <= 128<<10; bytes *= 2 {
					least, most := (&coll.Shape{Operation: o, Bytes: bytes}).Class()
					if a, b := rules.Lookup(&ranks, o, least), rules.Lookup(&ranks, o, most); a != b {
						t.Fatalf("%v on %d ranks has %v at %d bytes, and %v at %d", o, size, a, least, b, most)
					}
				}
			}
		}
	}
}

func TestAScatterInPlaceWritesNothingOfTheRoots(t *testing.T) {
	for _, settings := range append(forcible(coll.Scatter), nil) {
		n := newNetwork(t, settings...)
		for _, ranks := range []coll.Participants{{Size: 7}, {Size: 4, Hosts: hosts(0, 0, 1, 1)}, {Size: 6, Hosts: hosts(0, 1, 0, 2, 1, 0)}} {
			for root := range ranks.Size {
				for _, step := range n.runner.Built(ranks, root, coll.Shape{Operation: coll.Scatter, Root: root, Bytes: 64, InPlace: true}) {
					if step.Dst.Size > 0 && step.Dst.Role != coll.Scratch && step.A != (coll.Span{Role: coll.Send, Offset: int64(64 * root), Size: 64}) {
						t.Errorf("%v, root %d of %+v: it has the step %+v", settings, root, ranks, step)
					}
				}
			}
		}
	}
}

func TestTheUsualSchedulesOfShortCallsScale(t *testing.T) {
	n := newNetwork(t)
	for _, o := range []coll.Operation{coll.Bcast, coll.Reduce, coll.Allreduce, coll.Scan, coll.Exscan, coll.Gather, coll.Scatter, coll.Allgather, coll.Alltoall} {
		for _, size := range []int{2, 3, 12} {
			for rank := range size {
				call := coll.Call{Shape: coll.Shape{Operation: o, Bytes: 600, Unit: 12, Commutes: true}}
				if _, scales := n.runner.Cached(coll.Participants{Size: size}, rank, &call); !scales {
					t.Errorf("%v on rank %d of %d is built again for each size", o, rank, size)
				}
			}
		}
	}
}
