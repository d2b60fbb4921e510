// Package rma holds the windows of one-sided communication (remote memory access) and their rules:
// epochs, ranges and types. An osc component moves the data. It imports core and below.
package rma

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/data/op"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/mca/osc"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// Flavor says where a window's memory comes from.
type Flavor int32

// The flavors, in the order of MPI's.
const (
	Created   Flavor = iota // the program gives it
	Allocated               // the window allocates it
	Dynamic                 // the program attaches it later
	Shared                  // the window allocates it, and every rank can load and store all of it
)

// Config is a rank's share in a new window.
type Config struct {
	Flavor   Flavor
	Memory   []byte                  // of a created window
	Size     int64                   // in bytes
	Unit     int64                   // bytes in one step of a displacement
	Hints    func(key string) string // returns "" for a hint that the program has not given; it may be nil
	CNumbers op.CNumbers
	Refusal  error // what the API found wrong; the rank still takes part, so that none waits for it
}

// part is what a rank tells the others of its share.
type part struct {
	size, unit int64
	nonce      uint64
	flavor     Flavor
	apart      bool
	_          [3]byte
}

// Window is memory that the ranks of a group expose to one another. It checks epochs and ranges,
// and leaves the rest to an osc component. An access reads the state of epochs without a lock.
type Window struct {
	comm       *core.Comm // the window's own
	engine     *progress.Engine
	unregister func() // cancels the call of endEpochs
	flavor     Flavor
	hints      *hints
	parts      []part
	memory     []byte
	regions    osc.Regions
	segment    *osc.Segment // nil unless the ranks share their memory
	private    *osc.Segment
	cNumbers   op.CNumbers
	module     osc.Module
	direct     osc.Direct // nil unless the module is one

	mu       sync.Mutex     // guards changes of what follows, and is never held during a wait
	epoch    atomic.Int32   // the kind of access epoch
	targets  []atomic.Int32 // by rank, the state of this rank's epoch at that target
	locks    int            // the targets in an epoch of single locks
	started  []int
	exposed  bool
	arrivals []request.Ref // of the ends of the access epochs that an exposure waits for
	refusals []request.Ref // of the agreements in which this rank refused to free the window
}

// NewWindow is collective. If it fails on one rank it fails on all.
func NewWindow(c *core.Comm, config Config) (*Window, error) {
	if err := c.CheckIntra(); err != nil {
		return nil, err
	}
	own, err := c.PrivateDup(pml.OwnedByWindow)
	if err != nil {
		return nil, err
	}
	w := &Window{hints: newHints(config.Hints), comm: own, engine: c.Instance().Engine(), flavor: config.Flavor, memory: config.Memory, cNumbers: config.CNumbers, targets: make([]atomic.Int32, c.Size())}
	if err = w.open(&config); err != nil {
		_ = w.release() // the first error is the news
		return nil, err
	}
	w.unregister = c.Instance().OnFinalize(w.endEpochs)
	return w, nil
}

func (config *Config) check() error {
	switch {
	case config.Size < 0:
		return errs.New(errs.Size, "the window's size is %d, which is negative", config.Size)
	case config.Unit <= 0:
		return errs.New(errs.Disp, "the displacement unit is %d, which is not positive", config.Unit)
	}
	return config.Refusal
}

func (w *Window) open(config *Config) (err error) {
	mine := part{size: config.Size, unit: config.Unit, nonce: rand.Uint64(), flavor: w.flavor, apart: w.hints.apart}
	w.parts, err = core.Agree(w.comm, mine, config.check(), making)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(w.parts, func(p part) bool { return p.flavor != w.flavor }) {
		return errs.New(errs.RMAFlavor, "the ranks did not all ask for the same flavor of window")
	}
	if w.flavor == Allocated || w.flavor == Shared {
		err = w.allocate()
	}
	if err == nil && w.flavor != Dynamic {
		err = w.regions.Attach(0, w.memory)
	}
	if err != nil {
		return err
	}
	return w.selectModule()
}

func (w *Window) selectModule() error {
	in := w.comm.Instance()
	w.engine.Lock()
	messages := in.PMLLocked()
	w.engine.Unlock()
	module, err := osc.Select(&osc.Env{
		Params: in.Params(), Engine: w.engine, PML: messages, Peers: in.Peers(), Comm: w.comm.PML(),
		CNumbers: w.cNumbers, Regions: &w.regions, Hint: w.hints.get, Dynamic: w.flavor == Dynamic, Segment: w.segment, Occupy: in.Occupy, Barrier: w.barrier,
	}, in.Components().OSC)
	if err != nil {
		return err
	}
	w.engine.Lock()
	defer w.engine.Unlock()
	w.module = w.comm.ObserveWindowLocked(module)
	w.direct, _ = w.module.(osc.Direct)
	return nil
}

const making = "make its part of the window"

// agree is a barrier that returns an error to every rank if any gave one.
func (w *Window) agree(own error) error {
	_, err := core.Agree(w.comm, struct{}{}, own, making)
	return err
}

// allocate gives the ranks shared memory if they can have it, and else each its own.
func (w *Window) allocate() (err error) {
	layout := osc.Layout{Name: fmt.Sprintf("window-%x", w.parts[0].nonce), Packed: w.flavor == Shared}
	job, peers := w.comm.Instance().Job(), w.comm.Group()
	for rank, part := range w.parts {
		layout.Sizes, layout.Packed = append(layout.Sizes, part.size), layout.Packed && !part.apart
		// Ranks of several jobs find out when they try.
		if !w.comm.PML().Spans && job.HostOf(int(peers.Proc(rank).Rank)) != job.HostOf(int(peers.Proc(0).Rank)) {
			err = errs.New(errs.RMAShared, "ranks 0 and %d are on different hosts, and so cannot share memory", rank)
		}
	}
	if err == nil {
		w.segment, err = layout.Map(w.Rank(), func(mine osc.Offer, own error) ([]osc.Offer, error) {
			return core.Agree(w.comm, mine, own, making)
		})
	}
	if err == nil {
		w.memory = w.segment.Parts[w.Rank()]
	}
	if err == nil || w.flavor == Shared {
		return err
	}
	w.private, err = osc.Private(w.parts[w.Rank()].size)
	if err == nil {
		w.memory = w.private.Parts[0]
	}
	return w.agree(err)
}

// Rank returns this process's rank in the window.
func (w *Window) Rank() int { return w.comm.Rank() }

// Group returns the window's ranks.
func (w *Window) Group() *group.Group { return w.comm.Group() }

// Memory returns this rank's part.
func (w *Window) Memory() []byte { return w.memory }

// Query returns the part of a rank and its displacement unit. The part is nil if this rank cannot
// load and store it. ProcNull stands for the first rank that has any memory.
func (w *Window) Query(rank int) (memory []byte, unit int64, err error) {
	if rank == request.ProcNull {
		rank = max(slices.IndexFunc(w.parts, func(p part) bool { return p.size > 0 }), 0)
	}
	switch err := w.checkRank(rank); {
	case err != nil:
		return nil, 0, err
	case w.epoch.Load() == epochFreed:
		return nil, 0, errFreed
	case w.flavor == Dynamic:
		return nil, 0, errs.New(errs.RMAFlavor, "a dynamic window has no memory to share")
	case w.segment != nil:
		memory = w.segment.Parts[rank]
	case rank == w.Rank():
		memory = w.memory
	}
	return memory, w.parts[rank].unit, nil
}

func (w *Window) checkRank(rank int) error {
	if uint(rank) >= uint(len(w.parts)) {
		return errs.New(errs.Rank, "the target is %d, but the window's ranks are 0 to %d", rank, len(w.parts)-1)
	}
	return nil
}

// Attach exposes memory from an offset in a dynamic window. In C the offset is its address.
func (w *Window) Attach(offset int64, memory []byte) error {
	return w.changeRegions(func() error { return w.regions.Attach(offset, memory) })
}

// Detach undoes an Attach.
func (w *Window) Detach(offset int64) error {
	return w.changeRegions(func() error { return w.regions.Detach(offset) })
}

func (w *Window) changeRegions(change func() error) error {
	if w.flavor != Dynamic {
		return errs.New(errs.RMAFlavor, "the window is not dynamic")
	}
	w.engine.Lock()
	defer w.engine.Unlock()
	return change()
}

func (w *Window) barrier() error {
	return w.comm.Collective(&coll.Call{Shape: coll.Shape{Operation: coll.Barrier}})
}
