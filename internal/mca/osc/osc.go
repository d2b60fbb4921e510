// Package osc is the framework of one-sided communication. A component moves a window's data and
// keeps its locks. Its caller has checked every epoch, and every range that an origin can know.
// The package and its components import pml, the data packages and the base.
//
// Direct is the one optional interface. Calls are made without the engine's lock, from any thread.
package osc

import (
	"bytes"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/op"
	"github.com/covey-mpi/covey/internal/mca/bml"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// Op is what an access does to its target. One that is not negative is an op.Predefined.
type Op int8

// All but Put and Get are atomic, element by element.
const (
	Put Op = -1 - iota
	Get
	Replace
	NoOp
	CompareAndSwap // the origin's data is the new element and then the one to compare with

	Sum = Op(op.OpSum)
)

// MaxElement is the most bytes that are updated as one. No predefined type has more.
const MaxElement = 64

// Reads reports whether o leaves the target as it is, and so takes no data from the origin.
func (o Op) Reads() bool { return o == Get || o == NoOp }

// Atomic reports whether o is an accumulate of some kind.
func (o Op) Atomic() bool { return o != Put && o != Get }

// Update applies o to the packed elements of a target. Only a predefined operation needs a kernel.
func (o Op) Update(kernel op.Func, target, origin []byte) {
	switch {
	case o >= 0:
		op.Apply(kernel, target, target, origin)
	case o == Put, o == Replace, o == CompareAndSwap && bytes.Equal(target, origin[len(target):]):
		copy(target, origin)
	}
}

// Access is one operation on the memory of a rank.
type Access struct {
	Op     Op
	Origin datatype.Buffer // what goes to the target
	Result datatype.Buffer // room for what the target held; empty if that is not wanted

	// The target is Count instances of Type.
	Rank  int
	Type  *datatype.Type
	Count int64

	// The checks fill in the rest.
	Offset  int64          // of the instances, in bytes; an address, in a dynamic window
	Size    int64          // bytes of the target's data that take part; never zero
	Element *datatype.Type // what must not be split
	Kernel  op.Func
	Passive bool // the epoch is a lock's, so the target may be outside MPI for long

	// Bypassed, if a tool has set it, is told when the data moves without messages.
	Bypassed func(o Op, rank int, size int64, fetches bool)
}

// NoteBypass calls Bypassed, if there is one.
func (a *Access) NoteBypass() {
	if a.Bypassed != nil {
		a.Bypassed(a.Op, a.Rank, a.Size, a.Result.Size() > 0)
	}
}

// Part describes the memory that a rank has in a window.
type Part struct {
	Size int64 // in bytes
	Unit int64 // bytes in one step of a displacement
}

// All stands for every rank in a Flush.
const All = -1

// Module serves one window. No call costs more than the ranks that the caller has used, and a barrier.
type Module interface {
	// Part returns the Env.Own of a rank, and may have to ask for it.
	Part(rank int) (Part, error)
	// Start begins an access, which may use its buffers until a Flush. If done is not nil, Start or a
	// later poll completes it once the access has finished with them, unless Start fails.
	Start(a Access, done *request.Request) error
	// Flush waits until the accesses to a rank, or to All, have finished with their buffers, and unless
	// local is set until they have taken effect too.
	Flush(rank int, local bool) error
	// Fence is collective. It completes this rank's accesses here, and all accesses to this rank. No later
	// access takes effect at a rank before that is so there.
	Fence() error
	// Lock waits for the lock of a rank. No request starves, and HoldsBack says when a shared one
	// passes an exclusive one. The wait fails once a rank of the window is lost.
	Lock(rank int, exclusive bool) error
	// Unlock gives up the lock of a rank once the accesses to it have taken effect. A Flush follows, and
	// waits for that.
	Unlock(rank int, exclusive bool) error
	// Sync orders this rank's own loads and stores with its peers' accesses.
	Sync()
	// Close follows a barrier, before which every rank has flushed.
	Close()
}

// Direct is a module that loads and stores the Parts of its Segment, and so serves direct calls (package
// goruntime). A method that reports false has done nothing.
type Direct interface {
	Module
	// LockDirect excludes other atomic accesses to one of the Parts, until UnlockDirect.
	LockDirect(index int) bool
	UnlockDirect(index int)
	// SyncDirect is Sync, which also completes every access. With local, it need not be a memory barrier.
	SyncDirect(local bool) bool
}

// The tags of a window's communicator. Those from TagComponent up are the component's.
const (
	TagPost = iota
	TagComplete
	TagComponent
)

// Env is what a component is given for a window.
type Env struct {
	Params   *param.Registry
	Engine   *progress.Engine
	PML      pml.Module
	Peers    *bml.Table
	Comm     *pml.Comm // the window's own
	CNumbers op.CNumbers
	Own      Part
	Regions  *Regions // this rank's memory
	Dynamic  bool
	Segment  *Segment // the memory of the ranks on this host, or nil if they do not share it
	// Divided says that some ranks share a Segment that others are not in. All ranks have the same value.
	Divided bool
	// Host serves the accesses to the ranks of such a Segment. Select sets it, if a component can do that,
	// and the window's module closes it.
	Host    Direct
	Barrier func() error // of the window's ranks
	// Occupy tells the deadlock detector that the rank will act without any message, until done is called.
	Occupy func() (done func())
}

// Component is a way to serve windows.
type Component struct {
	param.Component
	// Query returns a priority and what opens the module, or the reason to decline. Every rank of
	// the window must get the same answer.
	Query func(*Env) (param.Offer[func() Module], error)
	// OpenHost, unless it is nil, returns an Env.Host.
	OpenHost func(*Env) Direct
}

// Name is the framework's name.
const Name = "osc"

// Select opens the best component for a window.
func Select(env *Env, components []*Component) (Module, error) {
	offers, err := param.Rank(env.Params, Name, components, func(c *Component, _ bool) (param.Offer[func() Module], error) {
		return c.Query(env)
	})
	if err != nil {
		return nil, err
	}
	for _, c := range components {
		if env.Divided && env.Segment != nil && env.Host == nil && c.OpenHost != nil && env.Params.Allows(Name, c.Name) {
			env.Host = c.OpenHost(env)
		}
	}
	return offers[0].Module(), nil
}
