package mpi

import (
	"reflect"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/op"
	"github.com/covey-mpi/covey/internal/mca/osc"
	"github.com/covey-mpi/covey/internal/rma"
)

// The MPI classes of a window's errors.
var (
	ErrRMARange error = errs.RMARange // an access lies outside the target's part of a window
	ErrRMASync  error = errs.RMASync  // the window's epoch does not allow the call
	ErrWin      error = errs.Win      // the window has been freed
)

// Window is a slice on each rank of a communicator, which all of them can read and change while
// its owner does something else. Positions in it count elements.
//
// An access must fall in an epoch: between two calls of [Window.Fence], or while its rank holds a
// lock on the target. It may finish as late as the end of the epoch or a [Window.Flush], and until
// then owns its slices. Two accesses to one element must not overlap in time, unless both only read
// or both are atomic. Any goroutine may make accesses; epochs belong to the whole rank.
type Window[T any] struct {
	inner   *rma.Window
	comm    *Comm
	element *datatype.Type
	kernels *op.Table
	integer bool
}

// NewWindow makes a window of each rank's local slice, which may be in a GPU's memory (see [Device]). It is collective.
func NewWindow[T any](c *Comm, local []T) (*Window[T], error) {
	memory := datatype.Of(local)
	return newWindow[T](c, "NewWindow", rma.Config{Flavor: rma.Created, Memory: memory.Bytes(), Device: placed(memory).Device(), Size: memory.Size()})
}

// AllocateWindow makes a window in which this rank has n zero elements. It is collective. On one
// host it is much the faster kind, because its ranks share the memory.
func AllocateWindow[T any](c *Comm, n int) (*Window[T], error) {
	config := rma.Config{Flavor: rma.Allocated}
	size, fits := datatype.Multiply(int64(n), int64(sizeOf[T]()))
	if n < 0 || !fits {
		size, config.Refusal = 0, errs.New(errs.Count, "a window cannot have %d elements", n)
	}
	config.Size = size
	return newWindow[T](c, "AllocateWindow", config)
}

func newWindow[T any](c *Comm, call string, config rma.Config) (*Window[T], error) {
	kind := kindOf(reflect.TypeFor[T]())
	config.Unit, config.CNumbers = int64(max(sizeOf[T](), 1)), noCNumbers{}
	if err := checkElement[T](); err != nil {
		config.Refusal = err
	} else if sizeOf[T]() == 0 {
		config.Refusal = errs.New(errs.Type, "elements of type %v have no size", reflect.TypeFor[T]())
	}
	w := &Window[T]{comm: c.forObject(), element: datatype.Basic(kind, config.Unit, 1), integer: kind == datatype.Signed || kind == datatype.Unsigned}
	w.kernels = op.TableOf(w.element, noCNumbers{})
	var err error
	w.inner, err = abandonable(c, call, func() (*rma.Window, error) { return rma.NewWindow(c.inner, config) })
	if err != nil {
		return nil, err
	}
	return w, nil
}

// noCNumbers says that there are no numbers but Go's.
type noCNumbers struct{}

func (noCNumbers) Kernel(datatype.Kind, int64, op.Predefined) op.Func { return nil }
func (noCNumbers) Order(datatype.Kind, int64) op.Order                { return nil }

// Local returns this rank's part. That of an allocated window vanishes with [Window.Free], and
// using it afterwards crashes the program.
func (w *Window[T]) Local() []T {
	memory := w.inner.Memory()
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(memory))), len(memory)/sizeOf[T]())
}

// Free ends the window. It is collective, and no rank may hold a lock.
func (w *Window[T]) Free() error {
	return w.comm.agent().CloseCollectively(func() error {
		return w.comm.run("Window.Free", func() error {
			_, err := w.inner.Free()
			return err
		})
	})
}

// Fence finishes the accesses of all ranks, and begins an epoch in which any may access any other.
// It is collective.
func (w *Window[T]) Fence() error {
	if w.comm.limited() {
		return w.comm.run("Window.Fence", func() error { return w.inner.Fence(false) })
	}
	defer w.comm.enter("Window.Fence").Leave()
	return w.comm.wrap("Window.Fence", w.inner.Fence(false))
}

// Lock waits until no other rank has a lock on the target, and begins an epoch of accesses to it.
func (w *Window[T]) Lock(target int) error {
	if w.comm.limited() {
		return w.comm.acquire("Window.Lock", func() error { return w.inner.Lock(target, true, false) }, func() error { return w.inner.Unlock(target) })
	}
	thread := w.comm.enter("Window.Lock")
	err := w.inner.Lock(target, true, false)
	thread.Leave()
	return w.comm.wrap("Window.Lock", err)
}

// LockShared is [Window.Lock], but it excludes only those who call that.
func (w *Window[T]) LockShared(target int) error {
	if w.comm.limited() {
		return w.comm.acquire("Window.LockShared", func() error { return w.inner.Lock(target, false, false) }, func() error { return w.inner.Unlock(target) })
	}
	thread := w.comm.enter("Window.LockShared")
	err := w.inner.Lock(target, false, false)
	thread.Leave()
	return w.comm.wrap("Window.LockShared", err)
}

// Unlock finishes this rank's accesses to the target, and gives up either kind of lock.
func (w *Window[T]) Unlock(target int) error {
	if w.comm.limited() {
		return w.comm.release("Window.Unlock", func() error { return w.inner.Unlock(target) })
	}
	thread := w.comm.enter("Window.Unlock")
	err := w.inner.Unlock(target)
	thread.Leave()
	return w.comm.wrap("Window.Unlock", err)
}

// LockAll takes a shared lock on every rank. It is not collective.
func (w *Window[T]) LockAll() error {
	if w.comm.limited() {
		return w.comm.acquire("Window.LockAll", func() error { return w.inner.LockAll(false) }, w.inner.UnlockAll)
	}
	defer w.comm.enter("Window.LockAll").Leave()
	return w.comm.wrap("Window.LockAll", w.inner.LockAll(false))
}

// UnlockAll finishes this rank's accesses, and undoes [Window.LockAll].
func (w *Window[T]) UnlockAll() error {
	if w.comm.limited() {
		return w.comm.release("Window.UnlockAll", w.inner.UnlockAll)
	}
	defer w.comm.enter("Window.UnlockAll").Leave()
	return w.comm.wrap("Window.UnlockAll", w.inner.UnlockAll())
}

// Flush finishes this rank's accesses to a target that it has locked, and keeps the lock.
func (w *Window[T]) Flush(target int) error {
	if w.comm.limited() {
		return w.comm.run("Window.Flush", func() error { return w.inner.Flush(target, false) })
	}
	thread := w.comm.enter("Window.Flush")
	err := w.inner.Flush(target, false)
	thread.Leave()
	return w.comm.wrap("Window.Flush", err)
}

// FlushAll is [Window.Flush] for every target.
func (w *Window[T]) FlushAll() error {
	if w.comm.limited() {
		return w.comm.run("Window.FlushAll", func() error { return w.inner.FlushAll(false) })
	}
	defer w.comm.enter("Window.FlushAll").Leave()
	return w.comm.wrap("Window.FlushAll", w.inner.FlushAll(false))
}

// Sync orders this rank's use of [Window.Local] with its peers' accesses, within a lock's epoch.
func (w *Window[T]) Sync() error {
	thread := w.comm.enter("Window.Sync")
	err := w.inner.Sync()
	thread.Leave()
	return w.comm.wrap("Window.Sync", err)
}

func (w *Window[T]) describe(o osc.Op, origin, result []T, target, at int) rma.Access {
	a := osc.Access{Op: o, Origin: placed(datatype.Of(origin)), Result: placed(datatype.Of(result)), Rank: target, Type: w.element, Count: int64(len(origin))}
	if result != nil {
		a.Count = int64(len(result))
	}
	return rma.Access{Access: a, Displacement: int64(at), Fetch: result != nil, Kernels: w.kernels}
}
