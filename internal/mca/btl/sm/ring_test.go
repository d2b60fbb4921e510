package sm

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

const testRanks = 4

// testRank checks that each peer's packets come in order, and that each is filled with its own number.
type testRank struct {
	btl.NoDirect
	*module
	t              *testing.T
	sent, received [testRanks]uint64
}

func (r *testRank) Landing(pmi.Proc, btl.Header, int) []byte { return nil }

func (r *testRank) Deliver(from pmi.Proc, h btl.Header, payload []byte) {
	if h.A != r.received[from.Rank] || bytes.Count(payload, []byte{byte(h.A)}) != int(h.B) {
		r.t.Fatalf("packet %d of rank %d came as number %d, or with other bytes", h.A, from.Rank, r.received[from.Rank])
	}
	r.received[from.Rank]++
}

func (r *testRank) send(to, size int) {
	if r.endpoints[to].Send(btl.Header{A: r.sent[to], B: uint64(size)}, bytes.Repeat([]byte{byte(r.sent[to])}, size)) {
		r.sent[to]++
	}
}

// linkedRanks have one ring each, unless they are oversubscribed, and one goroutine drives them all.
func linkedRanks(t *testing.T, config progress.Config) (ranks [testRanks]*testRank) {
	frameworks := []*param.Framework{param.Base, param.NewFramework(btl.Name, []*btl.Component{Component})}
	params, err := param.Load(frameworks, []string{param.EnvPrefix + "mca_base_param_files=none", param.EnvPrefix + "btl_sm_fbox_threshold=4"})
	if err != nil {
		t.Fatal(err)
	}
	for i := range ranks {
		engine, err := progress.New(config)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(engine.Close)
		ranks[i] = &testRank{t: t}
		env := btl.Env{Params: params, Engine: engine, Receiver: ranks[i], Ready: func(pmi.Proc) {}}
		if ranks[i].module, err = newModule(env, 1); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { ranks[i].endpoints = nil; ranks[i].Close() })
	}
	for i, r := range ranks {
		for j, other := range ranks {
			e, _ := r.endpointFor(pmi.Proc{Rank: uint32(j)}) // there are few
			e.attach(link{target: other.own, writer: uint32(i)})
		}
	}
	return ranks
}

func TestARingFollowsTheBusyPeer(t *testing.T) {
	ranks, random := linkedRanks(t, progress.Config{}), rand.New(rand.NewPCG(1, 1))
	for phase := range 30 {
		a := random.IntN(testRanks)
		b := (a + 1 + random.IntN(testRanks-1)) % testRanks
		for range 3000 {
			from, to := a, b
			if random.IntN(2) == 0 {
				from, to = b, a
			}
			if random.IntN(100) == 0 && phase%2 == 1 {
				from, to = random.IntN(testRanks), random.IntN(testRanks)
			}
			ranks[from].send(to, []int{0, 8, 100, 3000}[random.IntN(4)])
			ranks[random.IntN(testRanks)].Poll()
		}
		if phase%2 == 0 && (!ranks[a].endpoints[b].private || !ranks[b].endpoints[a].private) {
			t.Fatalf("in phase %d, ranks %d and %d did not both get a ring", phase, a, b)
		}
	}
	checkAllArrive(t, ranks)
}

func checkAllArrive(t *testing.T, ranks [testRanks]*testRank) {
	t.Helper()
	for to, r := range ranks {
		for r.Poll() {
		}
		for from, sender := range ranks {
			if r.received[from] != sender.sent[to] {
				t.Errorf("rank %d got %d of the %d packets of rank %d", to, r.received[from], sender.sent[to], from)
			}
		}
	}
}

func TestOversubscribedRanksReuseTheStartOfAPool(t *testing.T) {
	ranks, random := linkedRanks(t, progress.Config{Oversubscribed: true}), rand.New(rand.NewPCG(2, 2))
	for range 1000 {
		for from := 1; from < testRanks; from++ {
			ranks[from].send(0, 4096)
		}
		ranks[0].Poll()
	}
	if pool := ranks[0].readers[0].pool; bytes.Count(pool[len(pool)/8:], []byte{0}) != len(pool)*7/8 {
		t.Error("12 KiB at a time have used over an eighth of the pool")
	}
	for range 20000 {
		ranks[random.IntN(testRanks)].send(random.IntN(testRanks), []int{0, 8, 100, 3000, 32 << 10}[random.IntN(5)])
		if random.IntN(8) == 0 {
			ranks[random.IntN(testRanks)].Poll()
		}
	}
	checkAllArrive(t, ranks)
}
