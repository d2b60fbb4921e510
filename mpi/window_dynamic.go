package mpi

import (
	"math"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/rma"
)

// The MPI classes of a dynamic window's errors.
var (
	ErrRMAAttach error = errs.RMAAttach // a slice would overlap one that is attached
	ErrBase      error = errs.Base      // no slice is attached at the position
)

// DynamicWindow is a [Window] in which each rank's part is the slices that it has attached so far.
// An access to any other position fails with [ErrRMARange], perhaps as late as the end of its epoch.
// Its [Window.Local] is empty, and [Window.Shared] fails.
type DynamicWindow[T any] struct{ *Window[T] }

// NewDynamicWindow makes a window with nothing in it. It is collective.
func NewDynamicWindow[T any](c *Comm) (*DynamicWindow[T], error) {
	w, err := newWindow[T](c, "NewDynamicWindow", rma.Config{Flavor: rma.Dynamic})
	if err != nil {
		return nil, err
	}
	return &DynamicWindow[T]{w}, nil
}

// Attach makes local the elements of this rank's part from the position at, which must all be vacant.
// It is not collective: tell the other ranks before they use them.
func (w *DynamicWindow[T]) Attach(local []T, at int) error {
	defer w.comm.enter("DynamicWindow.Attach").Leave()
	offset, err := offsetOf[T](at, len(local))
	if err == nil {
		memory := datatype.Of(local)
		err = w.inner.Attach(offset, memory.Bytes(), placed(memory).Device())
	}
	return w.comm.wrap("DynamicWindow.Attach", err)
}

// Detach takes out the slice that was attached at a position. Accesses to it must have finished.
func (w *DynamicWindow[T]) Detach(at int) error {
	defer w.comm.enter("DynamicWindow.Detach").Leave()
	offset, err := offsetOf[T](at, 0)
	if err == nil {
		err = w.inner.Detach(offset)
	}
	return w.comm.wrap("DynamicWindow.Detach", err)
}

// offsetOf returns where n elements at a position start, in bytes.
func offsetOf[T any](at, n int) (int64, error) {
	if last := math.MaxInt/sizeOf[T]() - n; at < 0 || at > last {
		return 0, errs.New(errs.RMARange, "the position is %d, but must be from 0 to %d", at, last)
	}
	return int64(at * sizeOf[T]()), nil
}
