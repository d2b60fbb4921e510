package pml_test

import (
	"testing"

	"github.com/covey-mpi/covey/internal/components/goapi"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/mpi"
)

// emptyDup makes a communicator of this rank alone, and checks that it holds no message.
func emptyDup(world *mpi.Comm) *mpi.Comm {
	comm := must(goapi.Wrap[mpi.Comm](goapi.ToCore(world).Instance().Self()).Dup())
	_, found, err := comm.Iprobe(mpi.AnySource, mpi.AnyTag)
	require(!found && err == nil, "a probe in a new communicator gave %v, %v", found, err)
	return comm
}

func TestMessageLeftInAFreedCommunicatorIsDroppedWhenItsContextIsReused(t *testing.T) {
	everywhere(t, func(t *testing.T, s setup) {
		s.run(t, 1, func(world *mpi.Comm) {
			highest := 0
			for i := range 900 {
				comm := emptyDup(world)
				highest = max(highest, contextOf(comm))
				if i < 600 { // the last rounds drop what is left
					check(mpi.Send(comm, []byte{1}, 0, 0))
					must(comm.Probe(0, 0))
				}
				check(comm.Free())
			}
			require(highest < 300, "contexts are not reused: one has index %d", highest)
		})
	})
}

func TestMessageSentAfterItsContextIsReusedMatchesNothing(t *testing.T) {
	overSM.run(t, 2, func(world *mpi.Comm) {
		old := must(world.Dup())
		if world.Rank() == 0 {
			check(world.Barrier())
			check(mpi.Send(old, []byte{1}, 1, 0))
			r := must(mpi.Issend(old, []byte{2}, 1, 0))
			check(r.Cancel())
			require(must(r.Wait()).Cancelled, "the late send was not cancelled")
			check(world.Barrier())
			return
		}
		index := contextOf(old)
		check(old.Free())
		next := emptyDup(world)
		for contextOf(next) != index {
			check(next.Free())
			next = emptyDup(world)
		}
		r := must(mpi.Irecv(next, make([]byte, 1), 0, 0))
		check(world.Barrier())
		check(world.Barrier())
		check(r.Cancel())
		require(must(r.Wait()).Cancelled, "a late message matched in the next communicator")
	})
}

func contextOf(comm *mpi.Comm) int { return goapi.ToCore(comm).PML().Context.Index() }

func TestARankWithManyIdleIndicesTakesNoNewOneToSuitItsPeers(t *testing.T) {
	var contexts pml.Contexts
	for range 100_000 {
		contexts.Prefer(contexts.Unused())
		contexts.Release(contexts.Allocate(pml.MaxIndex, nil))
	}
	if contexts.Unused() > 70_000 {
		t.Errorf("it has taken %d indices", contexts.Unused())
	}
}
