package mpi

import (
	"unsafe"

	"github.com/covey-mpi/covey/internal/data/group"
)

// Shared returns another rank's part as a slice, or nil unless the window is an allocated one and
// that rank is on this host. Like [Window.Local], it needs a [Window.Fence] or a [Window.Sync] between one rank's
// stores and another's loads, and vanishes with [Window.Free].
func (w *Window[T]) Shared(rank int) ([]T, error) {
	memory, _, err := w.inner.Query(rank)
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(memory))), len(memory)/sizeOf[T]()), w.comm.wrap("Window.Shared", err)
}

func (w *Window[T]) among(call string, ranks []int, begin func(*group.Group) error) error {
	g, err := w.inner.Group().Include(ranks)
	if err != nil {
		return w.comm.wrap(call, err)
	}
	return w.comm.run(call, func() error { return begin(&g) })
}

// Post lets some ranks access this one, until [Window.Wait]. Each of them must name this rank in
// a [Window.Start]. Unlike a fence, that synchronizes only neighbours.
func (w *Window[T]) Post(origins ...int) error { return w.among("Window.Post", origins, w.inner.Post) }

// Start waits until some ranks have posted to this one, and begins an epoch of accesses to them.
func (w *Window[T]) Start(targets ...int) error {
	return w.among("Window.Start", targets, w.inner.Start)
}

// Complete finishes this rank's accesses, and ends the epoch that [Window.Start] began.
func (w *Window[T]) Complete() error {
	return w.comm.run("Window.Complete", w.inner.Complete)
}

// Wait returns once all the ranks of [Window.Post] have completed.
func (w *Window[T]) Wait() error {
	return w.comm.run("Window.Wait", func() error {
		_, err := w.inner.Wait(true)
		return err
	})
}
