package btltest

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// Fabric gives the ranks of one process the use of each other's memory, as an RDMA device does.
// Following its seed it finishes transfers late and out of order, and refuses some.
type Fabric struct {
	Seed uint64
	// Willing has it refuse nothing.
	Willing bool
	// Paused has it finish nothing.
	Paused atomic.Bool
	// Stored and Fetched count the bytes that were put to writable regions, and got from them.
	Stored, Fetched atomic.Int64
	// Updated counts the atomic operations.
	Updated atomic.Int64

	keys     atomic.Uint64
	regions  sync.Map   // by key
	updating sync.Mutex // held during an atomic operation
}

// Open returns how many regions have not been released.
func (f *Fabric) Open() (n int) {
	for range f.regions.Range {
		n++
	}
	return n
}

// Over returns a transport that sends its packets by inner, and whose endpoints have RDMA.
func (f *Fabric) Over(inner *btl.Component) *btl.Component {
	outer := *inner
	outer.Open = func(env btl.Env) (btl.Module, error) {
		module, err := inner.Open(env)
		if err != nil {
			return nil, err
		}
		d := &device{Module: module, fabric: f, engine: env.Engine, random: rand.New(rand.NewPCG(f.Seed, uint64(env.Self.Rank)))}
		d.source = env.Engine.Enable(d)
		return d, nil
	}
	return &outer
}

// buffered is a device's Limits.BufferedRDMA.
const buffered = 48

type device struct {
	btl.Module
	fabric  *Fabric
	engine  *progress.Engine
	source  progress.Token
	random  *rand.Rand
	pending []func()
}

func (d *device) Reach(peer pmi.Proc, address string) (btl.Endpoint, error) {
	inner, err := d.Module.Reach(peer, address)
	inner.Limits.MinRDMA, inner.Limits.BufferedRDMA, inner.Limits.Atomics = 64, buffered, true
	return btl.Endpoint{Sender: inner.Sender, Limits: inner.Limits, RDMA: d}, err
}

func (d *device) Close() {
	d.source.Release()
	d.Module.Close()
}

func (d *device) Poll() bool {
	if len(d.pending) == 0 || d.random.IntN(2000) != 0 || d.fabric.Paused.Load() {
		return false
	}
	i := d.random.IntN(len(d.pending))
	finish := d.pending[i]
	d.pending = slices.Delete(d.pending, i, i+1)
	finish()
	return true
}

func (d *device) Arm() bool { return len(d.pending) == 0 }
func (d *device) Disarm()   {}

type region struct {
	fabric   *Fabric
	key      uint64
	memory   []byte
	writable bool
}

func (r *region) Key() []byte { return binary.LittleEndian.AppendUint64(nil, r.key) }
func (r *region) Release()    { r.fabric.regions.Delete(r.key) }

func (d *device) Register(b []byte, writable bool) (btl.Region, error) {
	f := d.fabric
	r := &region{f, f.keys.Add(1), b, writable}
	f.regions.Store(r.key, r)
	return r, nil
}

func (d *device) Get(dst, key []byte, offset int64, done btl.Completion) error {
	return d.start(key, done, func(r *region) {
		move(dst, r.memory[offset:][:len(dst)])
		if r.writable {
			r.fabric.Fetched.Add(int64(len(dst)))
		}
	})
}

func (d *device) Put(src, key []byte, offset int64, done btl.Completion) error {
	return d.start(key, done, func(r *region) {
		move(r.memory[offset:][:len(src)], src)
		r.fabric.Stored.Add(int64(len(src)))
	})
}

func (d *device) FetchAdd(old *uint64, key []byte, offset int64, addend uint64, done btl.Completion) error {
	return d.update(old, key, offset, done, func() uint64 { return *old + addend })
}

func (d *device) CompareSwap(old *uint64, key []byte, offset int64, compare, swap uint64, done btl.Completion) error {
	return d.update(old, key, offset, done, func() uint64 {
		if *old == compare {
			return swap
		}
		return *old
	})
}

// update gives way between its load and its store, so that it would lose a processor's update.
func (d *device) update(old *uint64, key []byte, offset int64, done btl.Completion, next func() uint64) error {
	return d.start(key, done, func(r *region) {
		d.fabric.updating.Lock()
		defer d.fabric.updating.Unlock()
		var word [8]byte
		move(word[:], r.memory[offset:])
		*old = binary.NativeEndian.Uint64(word[:])
		runtime.Gosched()
		move(r.memory[offset:][:8], binary.NativeEndian.AppendUint64(nil, next()))
		d.fabric.Updated.Add(1)
	})
}

// start looks the region up only at the end, so that one released too soon is an error.
func (d *device) start(key []byte, done btl.Completion, transfer func(*region)) error {
	number := binary.LittleEndian.Uint64(key)
	if !d.fabric.Willing && d.random.IntN(8) == 0 {
		return errors.New("the test transport refuses")
	}
	d.pending = append(d.pending, func() {
		r, ok := d.fabric.regions.Load(number)
		if !ok {
			done.Done(errors.New("the region has been released"))
			return
		}
		transfer(r.(*region))
		done.Done(nil)
	})
	d.engine.Nudge()
	return nil
}

// move is hidden from the race detector, which does not see the packets that order it.
//
//go:norace
func move(dst, src []byte) {
	for i := range dst { //nolint:modernize // copy would report to it
		dst[i] = src[i]
	}
}
