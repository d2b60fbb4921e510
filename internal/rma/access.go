package rma

import (
	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/op"
	"github.com/covey-mpi/covey/internal/mca/osc"
)

var anyByte = datatype.Basic(datatype.Byte, 1, 1)

// Access is an access as a program describes it.
type Access struct {
	osc.Access
	Displacement int64
	Fetch        bool      // the caller wants the Result
	Kernels      *op.Table // of the target's elements, if the caller has them
}

// Access starts an access, which the end of its epoch or a flush completes.
func (w *Window) Access(a *Access) error {
	if err := w.prepare(a); err != nil || a.Size == 0 {
		return err
	}
	w.noteAccess()
	return w.module.Start(a.Access, nil)
}

// Request is Access, with a request that completes once the caller may use its buffers.
func (w *Window) Request(a *Access) (request.Ref, error) {
	err := w.prepare(a)
	if err != nil {
		return request.Ref{}, err
	}
	w.engine.Lock()
	done := w.comm.Instance().PendingLocked()
	ref := done.Ref()
	if a.Size == 0 {
		done.Complete()
	}
	w.engine.Unlock()
	if a.Size > 0 {
		w.noteAccess()
		err = w.module.Start(a.Access, done)
	}
	if err != nil {
		w.engine.Lock()
		defer w.engine.Unlock()
		done.Complete()
		_, _ = done.Finish() // this recycles it
		return request.Ref{}, err
	}
	return ref, nil
}

func (w *Window) noteAccess() {
	if w.epoch.Load() == epochFence {
		w.epoch.CompareAndSwap(epochFence, epochFenceUsed)
	}
}

// accessible reports whether the epoch allows an access to a target in some state.
func (w *Window) accessible(state int32) bool {
	if state >= targetStarted {
		return true
	}
	epoch := w.epoch.Load()
	return epoch == epochFence || epoch == epochFenceUsed
}

// prepare checks an access and fills it in. Its Size stays zero if there is nothing to do.
func (w *Window) prepare(a *Access) error {
	if a.Rank == request.ProcNull {
		return nil
	}
	if err := w.checkRank(a.Rank); err != nil {
		return err
	}
	switch state := w.targets.state(a.Rank); {
	case w.accessible(state):
		a.Passive = state >= targetAssumed
	case w.epoch.Load() != epochLockAll:
		return w.misplaced("no epoch allows an access to rank %d", a.Rank)
	default:
		a.Passive = true
		if err := w.lockLate(a.Rank); err != nil {
			return err
		}
	}
	if err := a.measure(); err != nil || a.Size == 0 {
		return err
	}
	if err := w.locate(a); err != nil {
		return err
	}
	if datatype.Overlap(a.Origin, a.Result) { // MPI forbids it, but it works in other MPIs
		a.Origin = a.Origin.Clone()
	}
	return w.arithmetic(a)
}

// measure sets the Size. As in a message, the receiving end may have room to spare.
func (a *Access) measure() error {
	target, fits := datatype.Multiply(a.Count, a.Type.Size())
	origin := a.Origin.Size()
	switch {
	case !fits:
		return errs.New(errs.Count, "the target would hold %d elements of %d bytes, which is more than memory can", a.Count, a.Type.Size())
	case a.Fetch && a.Result.Size() < target:
		return errs.New(errs.Truncate, "the target has %d bytes, but the buffer for them holds %d", target, a.Result.Size())
	case a.Op.Reads() || a.Op == osc.CompareAndSwap:
		origin = target
	case origin > target:
		return errs.New(errs.Truncate, "the origin has %d bytes, but the target holds %d", origin, target)
	case a.Fetch && origin < target:
		return errs.New(errs.Count, "the origin has %d bytes, but the target has %d", origin, target)
	}
	a.Size = origin
	return nil
}

// locate sets the Offset. What a dynamic window exposes is known only to its owner.
func (w *Window) locate(a *Access) error {
	if w.flavor == Dynamic {
		a.Displacement = int64(uintptr(a.Displacement)) // a 32-bit address is not negative
	}
	if w.parts.unit.equal() && w.within(a, osc.Part{Size: w.parts.size.least(), Unit: w.own.Unit}) {
		return nil
	}
	part, err := w.partOf(a.Rank)
	if err != nil || w.within(a, part) {
		return err
	}
	low, high, _ := a.Type.Reach(a.Count)
	return errs.New(errs.RMARange, "an access to %v at displacement %d, in units of %d bytes, lies outside the %v that rank %d has in the window",
		errs.Bytes(high-low), a.Displacement, part.Unit, errs.Bytes(part.Size), a.Rank)
}

// within sets the Offset for a part, and reports whether the access lies inside that.
func (w *Window) within(a *Access, part osc.Part) bool {
	low, high, reachable := a.Type.Reach(a.Count)
	offset, fits := datatype.Multiply(a.Displacement, part.Unit)
	a.Offset = offset
	return reachable && fits && (w.flavor == Dynamic || offset >= 0 && offset >= -low && offset <= part.Size-high)
}

// arithmetic sets the Element and the Kernel.
func (w *Window) arithmetic(a *Access) error {
	if a.Op.Atomic() {
		a.Element = a.Type.Element()
	}
	if a.Op < 0 {
		if a.Element == nil || a.Element.Size() > osc.MaxElement {
			a.Element = anyByte
		}
		return nil
	}
	if a.Element == nil || a.Size%a.Element.Size() != 0 {
		return errs.New(errs.Type, "%v needs an origin and a target that are made of one predefined type", op.Predefined(a.Op))
	}
	if a.Kernels == nil {
		a.Kernels = op.TableOf(a.Element, w.cNumbers)
	}
	a.Kernel = a.Kernels[a.Op]
	if a.Kernel == nil {
		return errs.New(errs.Op, "%v is not defined on the target's type", op.Predefined(a.Op))
	}
	return nil
}
