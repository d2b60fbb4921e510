// Package btltest holds a transport to the contract of package btl, and has a transport for
// tests that makes any other unreliable. It imports bml, btl and the base.
package btltest

import (
	"bytes"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/test/testenv"
)

type suite struct {
	component  *btl.Component
	environ    []string
	waiting    progress.Config
	mayDecline bool
	external   bool
}

// Run is the conformance suite. Params are NAME=VALUE strings.
func Run(t *testing.T, component *btl.Component, params ...string) {
	suite{component: component}.run(t, params)
}

// RunIfAvailable is Run, but skips a transport that declines to open, as one with no device does.
func RunIfAvailable(t *testing.T, component *btl.Component, params ...string) {
	suite{component: component, mayDecline: true}.run(t, params)
}

// RunExternal is Run for a transport from outside the tree, whose contract lets it miss the end of a peer.
func RunExternal(t *testing.T, component *btl.Component, params ...string) {
	suite{component: component, external: true}.run(t, params)
}

func (s suite) run(t *testing.T, params []string) {
	for _, setting := range append(params, "mca_base_param_files=none", "btl="+s.component.Name) {
		s.environ = append(s.environ, param.EnvPrefix+setting)
	}
	s.pair(t)
	s.mayDecline = false
	t.Run("LimitsAgree", s.limitsAgree)
	t.Run("PacketsOnTheirWayAreCounted", s.packetsOnTheirWayAreCounted)
	if !s.external { // the published interface has none of these
		t.Run("SingleCopyReadsWhatWasExposed", s.singleCopyReadsWhatWasExposed)
		t.Run("ClosedPeerIsReported", s.closedPeerIsReported)
		t.Run("PeerThatClosesLaterIsReported", s.peerThatClosesLaterIsReported)
		t.Run("TransfersMoveOnlyTheirBytes", s.transfersMoveOnlyTheirBytes)
		t.Run("AtomicsLoseNoUpdate", s.atomicsLoseNoUpdate)
		t.Run("MistakenTransfersAreRefused", s.mistakenTransfersAreRefused)
		t.Run("TransfersWithAClosedPeerFail", s.transfersWithAClosedPeerFail)
	}
	t.Run("CloseFreesDescriptors", s.closeFreesDescriptors)
	// With no time to spin, a lost wake-up is a hang.
	for name, waiting := range map[string]progress.Config{
		"sleeping": {}, "spinning": {Spin: 100 * time.Microsecond}, "oversubscribed": {Oversubscribed: true}, "C threads": {CThreads: true},
	} {
		s.waiting = waiting
		t.Run("PacketsArriveWholeAndInOrder/"+name, s.packetsArriveWholeAndInOrder)
		t.Run("DeliverMaySend/"+name, s.deliverMaySend)
		t.Run("FullTransportRefusesAndRecovers/"+name, s.fullTransportRefusesAndRecovers)
	}
}

// pair returns two ranks that the transport joins, which for self are one.
func (s suite) pair(t *testing.T) (a, b *rank) {
	if s.component.Range == btl.Process {
		a = s.start(t, 1)[0]
		return a, a
	}
	ranks := s.start(t, 2)
	return ranks[0], ranks[1]
}

func (s suite) needsPeers(t *testing.T) {
	if s.component.Range == btl.Process {
		t.Skip("the transport has no other side")
	}
}

func (s suite) limitsAgree(t *testing.T) {
	a, b := s.pair(t)
	l := a.endpoint(b).Limits
	if l.Eager < 0 || l.MinFragment < 1 || l.MinFragment > l.MaxFragment {
		t.Errorf("limits %+v", l)
	}
}

// sizes returns every small size, the greatest ones, and a mixture.
func sizes(random *rand.Rand, greatest int) []int {
	all := []int{greatest, greatest - 1, greatest, greatest / 2}
	for n := range 140 {
		all = append(all, n)
	}
	for range 400 {
		all = append(all, random.IntN(min(greatest, 1<<random.IntN(17))+1))
	}
	random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return all
}

func (s suite) packetsArriveWholeAndInOrder(t *testing.T) {
	ranks := s.start(t, 4)
	var running sync.WaitGroup
	for i, r := range ranks {
		running.Go(func() {
			expected, random := 0, rand.New(rand.NewPCG(1, uint64(i)))
			for _, other := range ranks {
				if (other == r) == (s.component.Range == btl.Process) {
					list := sizes(random, r.endpoint(other).Limits.MaxFragment)
					r.enqueue(other, list...)
					expected += len(list)
				}
			}
			r.receive(expected)
		})
	}
	running.Wait()
}

func (s suite) deliverMaySend(t *testing.T) {
	const rounds = 300
	a, b := s.pair(t)
	b.echo = true
	if a == b {
		a.enqueue(a, 100)
		a.receive(rounds)
		return
	}
	var running sync.WaitGroup
	running.Go(func() { b.receive(rounds) })
	for round := range rounds {
		a.enqueue(b, round)
		a.receive(round + 1)
	}
	running.Wait()
}

// The receiver stays out of its engine until the sender is refused, and the sender stays out of
// its own once its last packet is taken.
func (s suite) fullTransportRefusesAndRecovers(t *testing.T) {
	s.needsPeers(t)
	a, b := s.pair(t)
	size := a.endpoint(b).Limits.MaxFragment
	a.enqueue(b, size)
	a.run(func() bool { return true })

	a.engine.Lock()
	p := a.peer(b.proc)
	for a.send(p, size) {
		if p.sent*uint64(size) > 1<<30 {
			t.Fatal("the transport took a gigabyte that nobody reads")
		}
	}
	total := int(p.sent) + 20
	a.engine.Unlock()

	a.enqueue(b, slices.Repeat([]int{size}, 20)...)
	var running sync.WaitGroup
	running.Go(func() { a.run(func() bool { return true }) })
	time.Sleep(2 * time.Millisecond) // most often enough for the sender to fall asleep
	b.receive(total)
	running.Wait()
}

// A transport that fails this could make a healthy job look deadlocked, or hide a deadlock.
func (s suite) packetsOnTheirWayAreCounted(t *testing.T) {
	a, b := s.pair(t)
	counts := func(r *rank) (sent, received uint64) {
		r.engine.Lock()
		defer r.engine.Unlock()
		for worked := true; worked; {
			worked = r.engine.Poll()
		}
		return r.table.Packets()
	}
	for round := range 20 {
		a.enqueue(b, a.endpoint(b).Limits.MaxFragment>>round)
		a.run(func() bool { return true })
		sent, _ := counts(a)
		_, received := counts(b)
		b.engine.Lock()
		unseen := b.arrivals == round && sent == received
		b.engine.Unlock()
		if unseen {
			t.Fatalf("packet %d is neither there for a poll nor counted as on its way", round)
		}
		b.receive(round + 1)
		_, received = counts(b)
		if sent != received {
			t.Fatalf("nothing is on its way, but %d packets count as sent and %d as received", sent, received)
		}
	}
}

func (s suite) singleCopyReadsWhatWasExposed(t *testing.T) {
	a, b := s.pair(t)
	owner, reader := a.endpoint(b).SingleCopy, b.endpoint(a).SingleCopy
	if owner == nil {
		t.Skip("the transport has no single copy")
	}
	data, got := bytes.Clone(noise[:100_000]), make([]byte, 70_001)
	a.engine.Lock()
	exposed := owner.Expose(data)
	a.engine.Unlock()
	b.engine.Lock()
	defer b.engine.Unlock()
	if err := reader.Copy(got, exposed, 999); err != nil {
		t.Skipf("the single copy is refused here: %v", err)
	}
	if exposed == 0 || !bytes.Equal(got, data[999:][:len(got)]) {
		t.Errorf("a copy from %#x gave other bytes", exposed)
	}
	if err := reader.Store(got, exposed, 5); err != nil || !bytes.Equal(got, data[5:][:len(got)]) {
		t.Errorf("a store left other bytes, and returned %v", err)
	}
}

func (s suite) closedPeerIsReported(t *testing.T) {
	s.needsPeers(t)
	a, b := s.pair(t)
	b.close()
	a.enqueue(b)
	a.run(func() bool { return a.failures > 0 })
}

// The rank that stays only waits, as in a receive.
func (s suite) peerThatClosesLaterIsReported(t *testing.T) {
	if s.component.Range != btl.Network {
		t.Skip("on one host, it is the launcher that notices")
	}
	a, b := s.pair(t)
	a.endpoint(b)
	b.enqueue(a, 1)
	b.run(func() bool { return true })
	a.receive(1)
	b.close()
	a.run(func() bool { return a.failures > 0 })
}

func (s suite) closeFreesDescriptors(t *testing.T) {
	open := func() int {
		entries, err := os.ReadDir("/proc/self/fd")
		must(t, err)
		return len(entries)
	}
	before := open()
	a, b := s.pair(t)
	a.enqueue(b, 1)
	a.run(func() bool { return true })
	b.receive(1)
	a.close()
	b.close()
	// A goroutine that was in a handshake closes its socket a little later.
	for start := time.Now(); open() > before; time.Sleep(time.Millisecond) {
		if time.Since(start) > testenv.Limit {
			t.Fatalf("%d descriptors are open, and %d were before", open(), before)
		}
	}
	runtime.KeepAlive([]*rank{a, b}) // so that no finalizer does the closing
}
