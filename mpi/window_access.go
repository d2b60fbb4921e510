package mpi

import (
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/op"
	"github.com/covey-mpi/covey/internal/mca/osc"
	"github.com/covey-mpi/covey/internal/rma"
)

// Update is an atomic change to an element of a [Window]. Its target may compute it, so unlike an
// [Op] it cannot be a function.
type Update int8

// The updates. Elements must be numbers, except for the last two, and of at most 64 bytes.
const (
	UpdateSum     = Update(op.OpSum)
	UpdateProd    = Update(op.OpProd)
	UpdateMin     = Update(op.OpMin)
	UpdateMax     = Update(op.OpMax)
	UpdateBitAnd  = Update(op.OpBand)
	UpdateBitOr   = Update(op.OpBor)
	UpdateBitXor  = Update(op.OpBxor)
	UpdateReplace = Update(osc.Replace)
	UpdateNone    = Update(osc.NoOp) // it leaves the element as it is, for an atomic read
)

func (u Update) known() bool {
	return u >= UpdateSum && u <= UpdateBitXor || u == UpdateReplace || u == UpdateNone
}

func (w *Window[T]) checkUpdate(u Update) error {
	switch {
	case !u.known():
		return errs.New(errs.Op, "%d is no Update", u)
	case sizeOf[T]() > osc.MaxElement:
		return errs.New(errs.Type, "an element of %d bytes cannot be updated atomically; the limit is %d", sizeOf[T](), osc.MaxElement)
	}
	return nil
}

func (w *Window[T]) checkAccumulate(data, old []T, u Update) error {
	if old != nil && len(old) != len(data) {
		return errs.New(errs.Count, "data has %d elements, but old has %d", len(data), len(old))
	}
	return w.checkUpdate(u)
}

// Put starts to store data in the target's part, from the position at.
func (w *Window[T]) Put(data []T, target, at int) error {
	a := w.describe(osc.Put, data, nil, target, at)
	thread := w.comm.enter("Window.Put")
	err := w.inner.Access(&a)
	thread.Leave()
	return w.comm.wrapSized("Window.Put", sizeOf[T](), err)
}

// Get starts to fill data from the target's part, from the position at.
func (w *Window[T]) Get(data []T, target, at int) error {
	a := w.describe(osc.Get, nil, data, target, at)
	thread := w.comm.enter("Window.Get")
	err := w.inner.Access(&a)
	thread.Leave()
	return w.comm.wrapSized("Window.Get", sizeOf[T](), err)
}

// Rput is [Window.Put] with a request, which completes when data may be changed. The target is sure to have
// the data only after a [Window.Flush] or the end of the epoch.
func (w *Window[T]) Rput(data []T, target, at int) (Request, error) {
	return w.request("Window.Rput", w.describe(osc.Put, data, nil, target, at), nil)
}

// Rget is [Window.Get] with a request, which completes when data has been filled.
func (w *Window[T]) Rget(data []T, target, at int) (Request, error) {
	return w.request("Window.Rget", w.describe(osc.Get, nil, data, target, at), nil)
}

// Raccumulate is [Window.Accumulate] with a request, which completes when data may be changed and old has been filled.
func (w *Window[T]) Raccumulate(data, old []T, target, at int, u Update) (Request, error) {
	err := w.checkAccumulate(data, old, u)
	if err == nil && u == UpdateNone && old == nil {
		return Request{}, nil
	}
	return w.request("Window.Raccumulate", w.describe(osc.Op(u), data, old, target, at), err)
}

// request starts an access, unless err says that it is wrong.
func (w *Window[T]) request(call string, a rma.Access, err error) (Request, error) {
	defer w.comm.enter(call).Leave()
	r := Request{comm: w.comm, size: sizeOf[T]()}
	if err == nil {
		r.ref, err = w.inner.Request(&a)
	}
	return r, w.comm.wrapSized(call, r.size, err)
}

// PutSubarray is [Window.Put] into a box of an array that starts at the position at, such as a face
// of a grid. The shape, start and size are those of [Subarray], and box holds just the box's elements.
func (w *Window[T]) PutSubarray(box []T, target, at int, shape, start, size []int) error {
	return w.accessBox("Window.PutSubarray", w.describe(osc.Put, box, nil, target, at), box, shape, start, size)
}

// GetSubarray is the inverse of [Window.PutSubarray].
func (w *Window[T]) GetSubarray(box []T, target, at int, shape, start, size []int) error {
	return w.accessBox("Window.GetSubarray", w.describe(osc.Get, nil, box, target, at), box, shape, start, size)
}

func (w *Window[T]) accessBox(call string, a rma.Access, box []T, shape, start, size []int) (err error) {
	defer w.comm.enter(call).Leave()
	a.Type, err = boxLayout(box, shape, start, size)
	if err == nil {
		a.Count = 1
		err = w.inner.Access(&a)
	}
	return w.comm.wrapSized(call, sizeOf[T](), err)
}

// Accumulate is [Window.Put], but it updates each element atomically with one of data. Unless
// old is nil it is as long as data, and gets what the elements held.
func (w *Window[T]) Accumulate(data, old []T, target, at int, u Update) error {
	err := w.checkAccumulate(data, old, u)
	if err == nil && (u != UpdateNone || old != nil) {
		a := w.describe(osc.Op(u), data, old, target, at)
		thread := w.comm.enter("Window.Accumulate")
		err = w.inner.Access(&a)
		thread.Leave()
	}
	return w.comm.wrapSized("Window.Accumulate", sizeOf[T](), err)
}

// Fetch updates one element atomically with a value, and returns what it held.
func (w *Window[T]) Fetch(value T, target, at int, u Update) (old T, err error) {
	thread := w.comm.enter("Window.Fetch")
	if w.integer && u.known() {
		if word, done := w.inner.Word(osc.Op(u), target, int64(at), sizeOf[T](), toWord(value), 0); done {
			thread.Leave()
			return fromWord[T](word), nil
		}
	}
	err = w.checkUpdate(u)
	if err == nil {
		old, err = w.exchange(osc.Op(u), []T{value}, target, at)
	}
	thread.Leave()
	return old, w.comm.wrapSized("Window.Fetch", sizeOf[T](), err)
}

// CompareAndSwap atomically replaces one element with value if it equals expected, and returns
// what it held. Elements must be integers.
func (w *Window[T]) CompareAndSwap(expected, value T, target, at int) (old T, err error) {
	thread := w.comm.enter("Window.CompareAndSwap")
	if !w.integer {
		err = errs.New(errs.Type, "elements of type %T are not integers", value)
	} else if word, done := w.inner.Word(osc.CompareAndSwap, target, int64(at), sizeOf[T](), toWord(value), toWord(expected)); done {
		old = fromWord[T](word)
	} else {
		old, err = w.exchange(osc.CompareAndSwap, []T{value, expected}, target, at)
	}
	thread.Leave()
	return old, w.comm.wrapSized("Window.CompareAndSwap", sizeOf[T](), err)
}

// exchange makes an access to one element, and waits for its result.
func (w *Window[T]) exchange(o osc.Op, origin []T, target, at int) (T, error) {
	old := make([]T, 1)
	a := w.describe(o, origin, old, target, at)
	ref, err := w.inner.Request(&a)
	if err == nil && w.comm.ctx != nil {
		if err := w.comm.await(w.comm.ctx, Request{ref: ref}); err != nil {
			_ = ref.Free() // it is live, and the access keeps its slices
			return *new(T), err
		}
	}
	if err == nil {
		_, err = ref.Wait()
	}
	return old[0], err
}

// toWord returns the bits of an integer, or 0 unless it has 4 or 8 bytes. fromWord is its inverse.
func toWord[T any](value T) uint64 {
	switch unsafe.Sizeof(value) {
	case 8:
		return *(*uint64)(unsafe.Pointer(&value))
	case 4:
		return uint64(*(*uint32)(unsafe.Pointer(&value)))
	}
	return 0
}

func fromWord[T any](word uint64) (value T) {
	if unsafe.Sizeof(value) == 8 {
		*(*uint64)(unsafe.Pointer(&value)) = word
	} else {
		*(*uint32)(unsafe.Pointer(&value)) = uint32(word)
	}
	return value
}
