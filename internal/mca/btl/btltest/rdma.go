package btltest

import (
	"bytes"
	"slices"
	"sync"
	"testing"
	"unsafe"

	"github.com/covey-mpi/covey/internal/mca/btl"
)

// remote is a rank's way into a region of another's, which never enters its engine.
type remote struct {
	btl.RDMA
	*rank
	key     []byte
	pending int
	errs    []error
}

// openRegion has owner register b for user.
func openRegion(t *testing.T, owner, user *rank, b []byte, writable bool) *remote {
	rdma := user.endpoint(owner).RDMA
	if rdma == nil {
		t.Skip("the transport has no RDMA")
	}
	owners := owner.endpoint(user).RDMA
	owner.engine.Lock()
	defer owner.engine.Unlock()
	region, err := owners.Register(b, writable)
	must(t, err)
	if len(region.Key()) > btl.MaxKey {
		t.Errorf("a key has %d bytes", len(region.Key()))
	}
	t.Cleanup(func() {
		if owner.table.IsOpen() {
			owner.engine.Lock()
			defer owner.engine.Unlock()
			region.Release()
		}
	})
	return &remote{RDMA: rdma, rank: user, key: bytes.Clone(region.Key())}
}

func (r *remote) Done(err error) {
	if r.sending || r.failures > 0 {
		r.t.Error("a transfer was done within the call that started it, or after its peer's failure")
	}
	if err != nil {
		r.errs = append(r.errs, err)
	}
	r.pending, r.unseen = r.pending-1, true
}

// start makes a call that begins a transfer.
func (r *remote) start(call func() error) error {
	r.engine.Lock()
	defer r.engine.Unlock()
	r.sending = true
	err := call()
	r.sending = false
	if err == nil {
		r.pending++
	}
	return err
}

// finish waits for all transfers, which must succeed.
func (r *remote) finish() {
	r.run(func() bool { return r.pending == 0 })
	if len(r.errs) > 0 {
		r.t.Errorf("transfers failed: %v", r.errs)
	}
}

func (s suite) transfersMoveOnlyTheirBytes(t *testing.T) {
	a, b := s.pair(t)
	memory, model := bytes.Clone(noise[:400_000]), bytes.Clone(noise[:400_000])
	r := openRegion(t, a, b, memory, true)
	for _, c := range []struct{ offset, n int }{{0, 1}, {399_999, 1}, {4095, 4098}, {7, 300_001}, {0, 400_000}} {
		src := noise[1<<20+c.n:][:c.n]
		copy(model[c.offset:], src)
		must(t, r.start(func() error { return r.Put(src, r.key, int64(c.offset), r) }))
		r.finish()
		got := make([]byte, c.n+2)
		must(t, r.start(func() error { return r.Get(got[1:][:c.n], r.key, int64(c.offset), r) }))
		r.finish()
		if !bytes.Equal(memory, model) || !bytes.Equal(got, slices.Concat([]byte{0}, src, []byte{0})) {
			t.Fatalf("putting and getting %d bytes at %d gave other bytes", c.n, c.offset)
		}
	}
}

func bytesOf(words []uint64) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&words[0])), 8*len(words))
}

// Each rank starts more at once than a device's queue is likely to hold.
func (s suite) atomicsLoseNoUpdate(t *testing.T) {
	s.needsPeers(t)
	const each, step = 150, 1<<32 + 1
	ranks, words, olds := s.start(t, 3), make([]uint64, 3), make([]uint64, 2*each)
	found := []uint64{9, 9}
	var running sync.WaitGroup
	for i, user := range ranks[1:] {
		r := openRegion(t, ranks[0], user, bytesOf(words), true)
		for j := range each {
			must(t, r.start(func() error { return r.FetchAdd(&olds[i*each+j], r.key, 8, step, r) }))
		}
		must(t, r.start(func() error { return r.CompareSwap(&found[i], r.key, 16, 0, uint64(i+1), r) }))
		running.Go(r.finish)
	}
	running.Wait()
	slices.Sort(olds)
	for i, old := range olds {
		if old != uint64(i)*step {
			t.Fatalf("addition %d found %#x", i, old)
		}
	}
	winner := slices.Index(found, 0)
	if want := uint64(winner + 1); winner < 0 || found[1-winner] != want || !slices.Equal(words, []uint64{0, 2 * each * step, want}) {
		t.Errorf("the swaps found %v, and the words are %#x", found, words)
	}
}

func (s suite) mistakenTransfersAreRefused(t *testing.T) {
	a, b := s.pair(t)
	r, readOnly := openRegion(t, a, b, bytesOf(make([]uint64, 4)), true), openRegion(t, a, b, noise[:32], false)
	got, old := make([]byte, 32), new(uint64)
	for name, call := range map[string]func() error{
		"past the end":     func() error { return r.Get(got, r.key, 1, r) },
		"before the start": func() error { return r.Put(got[:1], r.key, -1, r) },
		"with a cut key":   func() error { return r.Get(got, r.key[1:], 0, r) },
		"to read-only":     func() error { return r.Put(got, readOnly.key, 0, r) },
		"out of line":      func() error { return r.FetchAdd(old, r.key, 4, 1, r) },
	} {
		if r.start(call) == nil {
			t.Errorf("a transfer %s has started", name)
		}
	}
	must(t, r.start(func() error { return r.Get(got, readOnly.key, 0, r) }))
	r.finish()
	if !bytes.Equal(got, noise[:32]) {
		t.Error("a get after the mistakes gave other bytes")
	}
}

func (s suite) transfersWithAClosedPeerFail(t *testing.T) {
	a, b := s.pair(t)
	r := openRegion(t, a, b, noise[:8], false)
	get := func() error { return r.Get(make([]byte, 8), r.key, 0, r) }
	must(t, r.start(get))
	r.finish()
	a.close()
	started := 0
	for started < 200 && r.start(get) == nil {
		started++
	}
	b.run(func() bool { return b.failures > 0 })
	if len(r.errs) != started {
		t.Errorf("%d of %d transfers have failed", len(r.errs), started)
	}
}
