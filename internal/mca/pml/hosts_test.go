package pml_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/components"
	"github.com/covey-mpi/covey/internal/components/goapi"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/mca/mtl"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/test/localjob"
	"github.com/covey-mpi/covey/mpi"
)

// In these jobs rank 0 shares its host with rank 2, and ranks 1 and 3 are on another.
func eachNetworkOnTwoHosts(t *testing.T, ranks int, f func(world *mpi.Comm)) {
	for _, s := range networksOnTwoHosts() {
		t.Run(s.name, func(t *testing.T) { s.run(t, ranks, f) })
	}
}

func transports(world *mpi.Comm) string {
	var names []string
	for rank := range world.Size() {
		must(mpi.Sendrecv(world, content(0, 8), (world.Rank()+rank)%world.Size(), 0, make([]byte, 8), mpi.AnySource, 0))
		check(world.Barrier())
	}
	in := goapi.ToCore(world).Instance()
	in.Engine().Lock()
	defer in.Engine().Unlock()
	for rank := range world.Size() {
		peer := in.Proc()
		peer.Rank = uint32(rank)
		names = append(names, in.PMLLocked().Transport(peer))
	}
	return strings.Join(names, " ")
}

func TestRanksOfOneHostUseSharedMemoryBesideANetwork(t *testing.T) {
	s := networks[0].onTwoHosts()
	for _, c := range []struct {
		setup
		want []string
	}{
		{s, []string{"self ofi sm", "ofi ofi ofi", "sm ofi self"}},
		{s.with("nosm", "btl=^sm"), []string{"ofi ofi ofi", "ofi ofi ofi", "ofi ofi ofi"}},
	} {
		c.run(t, 3, func(world *mpi.Comm) {
			got := transports(world)
			require(got == c.want[world.Rank()], "in %s, rank %d uses %s", c.name, world.Rank(), got)
		})
	}
}

// The local message has matched and has yet to move, while the remote one waits behind it.
func TestWildcardThatHasALongMessageTakesNoOther(t *testing.T) {
	eachNetworkOnTwoHosts(t, 3, func(world *mpi.Comm) {
		for round := range 20 {
			if world.Rank() > 0 {
				check(world.Barrier())
				check(mpi.Send(world, content(world.Rank()+round, longest), 0, 0))
				continue
			}
			in := [2][]byte{make([]byte, longest), make([]byte, longest)}
			first, second := must(mpi.Irecv(world, in[0], mpi.AnySource, 0)), must(mpi.Irecv(world, in[1], mpi.AnySource, mpi.AnyTag))
			check(world.Barrier())
			a, b := must(first.Wait()).Source, must(second.Wait()).Source
			require(a+b == 3 && bytes.Equal(in[0], content(a+round, longest)) && bytes.Equal(in[1], content(b+round, longest)), "ranks %d and %d came wrong", a, b)
		}
	})
}

func TestWildcardsStarveNeitherHost(t *testing.T) {
	const count = 10
	eachNetworkOnTwoHosts(t, 3, func(world *mpi.Comm) {
		if world.Rank() > 0 {
			for i := range count {
				check(mpi.Send(world, content(i, 4*world.Rank()), 0, i/(count-1)))
			}
			return
		}
		must(world.Probe(1, 1))
		must(world.Probe(2, 1))
		var sources []int
		for i := range 2 * count {
			var probed mpi.Status
			if i%3 > 0 {
				probed = must(world.Probe(mpi.AnySource, mpi.AnyTag))
			}
			status := must(mpi.Recv(world, make([]byte, 8), mpi.AnySource, mpi.AnyTag))
			require(i%3 == 0 || status == probed, "a probe gave %+v, and its receive %+v", probed, status)
			sources = append(sources, status.Source)
		}
		require(strings.Count(fmt.Sprint(sources[:count]), "1") == count/2, "the messages came from %v", sources)
	})
}

// A probe that waits would cost every poll of the network a search.
func TestAWindowOnTwoHostsPostsAReceiveOnEachSide(t *testing.T) {
	eachNetworkOnTwoHosts(t, 3, func(world *mpi.Comm) {
		memory := make([]int64, 3)
		window := must(mpi.NewWindow(world, memory))
		check(window.Fence())
		for rank := range 3 {
			check(window.Accumulate([]int64{int64(10*world.Rank() + rank)}, nil, rank, world.Rank(), mpi.UpdateSum))
		}
		check(window.Fence())
		me := int64(world.Rank())
		require(slices.Equal(memory, []int64{me, 10 + me, 20 + me}), "rank %d has %v", me, memory)
		in := goapi.ToCore(world).Instance()
		in.Engine().Lock()
		posted := len(slices.DeleteFunc(in.PMLLocked().DumpQueues().Receives, func(r pml.Pending) bool { return r.Source >= 0 }))
		in.Engine().Unlock()
		require(world.Rank() == 1 || posted == 2, "rank %d has %d wildcard receives", me, posted)
		check(window.Free())
	})
}

// Those of one host repeat often enough to get mailboxes.
func TestCollectivesOverANetworkAndSharedMemory(t *testing.T) {
	eachNetworkOnTwoHosts(t, 4, func(world *mpi.Comm) {
		host := must(world.Split(world.Rank()%2, 0))
		for i := range 40 {
			all, here := []int{world.Rank() + i}, []int{world.Rank()}
			check(mpi.Allreduce(world, all, all, mpi.Sum))
			check(mpi.Allreduce(host, here, here, mpi.Sum))
			require(all[0] == 6+4*i && here[0] == 2+2*(world.Rank()%2), "the sums are %d and %d", all, here)
		}
	})
}

// breakable is a network whose polls fail once it is broken.
type breakable struct {
	mtl.Module
	broken *atomic.Bool
}

func (b breakable) Poll(events []mtl.Event) (int, error) {
	if b.broken.Load() {
		return 0, errors.New("the cable is out")
	}
	return b.Module.Poll(events)
}

func TestFailedNetworkEndsAWaitWithinTheHost(t *testing.T) {
	var broken [3]atomic.Bool
	all, network := components.All(), networks[0].network()
	all.MTL = []*mtl.Component{mtl.NewComponent("ofi", func(env mtl.Env) (param.Offer[mtl.Module], error) {
		offer, err := network.Open(env)
		offer.Module = breakable{offer.Module, &broken[env.Rank]}
		return offer, err
	})}
	job := pmi.NewJob(len(broken), true)
	job.Placement = pmi.Place([]int{0, 1})
	err := localjob.RunJob(job, all, nil, func(rank *core.Instance) error {
		world := goapi.Wrap[mpi.Comm](rank.World())
		broken[world.Rank()].Store(world.Rank() == 0)
		_, err := mpi.Recv(world, []byte{}, 2, 0)
		return err
	})
	if !strings.Contains(fmt.Sprint(err), "the cable is out") {
		t.Errorf("the job ended with %v", err)
	}
}
