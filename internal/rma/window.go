// Package rma holds the windows of one-sided communication (remote memory access) and their rules:
// epochs, ranges and types. An osc component moves the data. It imports core and below.
package rma

import (
	"cmp"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/data/op"
	"github.com/covey-mpi/covey/internal/mca/accelerator"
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
	Device   *accelerator.Device     // the GPU that has that memory, or nil
	Size     int64                   // in bytes
	Unit     int64                   // bytes in one step of a displacement
	Hints    func(key string) string // returns "" for a hint that the program has not given; it may be nil
	CNumbers op.CNumbers
	Refusal  error // what the API found wrong; the rank still takes part, so that none waits for it
}

// Window is memory that the ranks of a group expose to one another. It checks epochs and ranges,
// and leaves the rest to an osc component. An access reads the state of epochs without a lock.
type Window struct {
	comm       *core.Comm // the window's own
	ranks      int
	engine     *progress.Engine
	unregister func() // cancels the call of endEpochs
	flavor     Flavor
	hints      *hints
	own        osc.Part
	parts      summary
	memory     []byte
	regions    osc.Regions
	segment    *osc.Segment // nil unless the ranks on this host share their memory
	private    *osc.Segment
	cNumbers   op.CNumbers
	module     osc.Module

	// Direct calls serve the first members of the segment, as far as their ranks are consecutive.
	direct osc.Direct   // nil if there are none
	near   []osc.Member // those members
	whole  osc.Direct   // the same as direct, if they are all the window's ranks

	mu       sync.Mutex   // guards changes of what follows, and is never held during a wait
	epoch    atomic.Int32 // the kind of access epoch
	targets  targets
	locks    int          // the targets in an epoch of single locks
	assumed  bool         // the lock on all ranks is one that conflicts with no other
	queried  map[int]bool // the other ranks whose memory the program has been given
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
	w := &Window{hints: newHints(config.Hints), comm: own, ranks: own.Size(), engine: c.Instance().Engine(), flavor: config.Flavor, memory: config.Memory, cNumbers: config.CNumbers}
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
	w.own = osc.Part{Size: config.Size, Unit: config.Unit}
	if err := w.summarize(config.check()); err != nil {
		return err
	}
	divided := false
	if w.flavor == Allocated || w.flavor == Shared {
		divided, err = w.allocate()
	}
	if err == nil && w.flavor != Dynamic {
		err = w.regions.Attach(0, w.memory, config.Device)
	}
	if err != nil {
		return err
	}
	return w.selectModule(divided)
}

func (w *Window) selectModule(divided bool) error {
	in := w.comm.Instance()
	w.engine.Lock()
	messages := in.PMLLocked()
	w.engine.Unlock()
	env := &osc.Env{
		Params: in.Params(), Engine: w.engine, PML: messages, Peers: in.Peers(), Comm: w.comm.PML(), CNumbers: w.cNumbers,
		Own: w.own, Regions: &w.regions, Dynamic: w.flavor == Dynamic, Segment: w.segment, Divided: divided,
		Occupy: in.Occupy, Barrier: w.barrier,
	}
	module, err := osc.Select(env, in.Components().OSC)
	if err != nil {
		return err
	}
	w.engine.Lock()
	defer w.engine.Unlock()
	w.module = w.comm.ObserveWindowLocked(module)
	if w.module == module { // no tool watches it
		w.whole, _ = module.(osc.Direct)
		w.direct = cmp.Or(w.whole, env.Host)
	}
	if w.direct == nil {
		w.targets.indexed = make([]atomic.Int32, min(w.comm.Size(), maxIndexed))
		return nil
	}
	members := w.segment.Members
	w.near = members[:sort.Search(len(members), func(i int) bool { return members[i].Rank != members[0].Rank+int64(i) })]
	w.targets.first, w.targets.indexed = int(members[0].Rank), make([]atomic.Int32, len(w.near))
	return nil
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
		rank = int(min(w.parts.used.least(), w.parts.used.largest)) // 0 if none has
	}
	switch err := w.checkRank(rank); {
	case err != nil:
		return nil, 0, err
	case w.epoch.Load() == epochFreed:
		return nil, 0, errFreed
	case w.flavor == Dynamic:
		return nil, 0, errs.New(errs.RMAFlavor, "a dynamic window has no memory to share")
	case rank == w.Rank():
		return w.memory, w.own.Unit, nil
	}
	if i := w.segment.Index(rank); i >= 0 {
		return w.segment.Parts[i], w.segment.Members[i].Unit, w.noteQuery(rank)
	}
	if w.parts.unit.equal() {
		return nil, w.own.Unit, nil
	}
	part, err := w.partOf(rank)
	return nil, part.Unit, err
}

func (w *Window) checkRank(rank int) error {
	if uint(rank) >= uint(w.ranks) {
		return errs.New(errs.Rank, "the target is %d, but the window's ranks are 0 to %d", rank, w.ranks-1)
	}
	return nil
}

// Attach exposes memory from an offset in a dynamic window. In C the offset is its address. The
// device is the GPU that has the memory, or nil.
func (w *Window) Attach(offset int64, memory []byte, device *accelerator.Device) error {
	return w.changeRegions(func() error { return w.regions.Attach(offset, memory, device) })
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
