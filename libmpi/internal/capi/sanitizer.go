package capi

import (
	"errors"

	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/accelerator"
)

// AddressSanitizer sees what the C library's memmove copies, and not what Go does. So a buffer that spans memory
// which the sanitizer forbids is treated as if it were on a GPU, whose driver copies with memmove. It then reports
// exactly the bytes that a call touches: a receive may name more room than it has, and a datatype may have gaps.

// sanitizer is that device, or nil in a program without AddressSanitizer.
var sanitizer *accelerator.Device

// withSanitizer returns the driver that buffers are located with.
func withSanitizer(driver accelerator.Module) accelerator.Module {
	if !host.Sanitized() {
		return driver
	}
	sanitizer = &accelerator.Device{Context: checkedCopies{}}
	return alwaysAlert{driver, new(uintptr(1))}
}

// alwaysAlert is a driver that has every buffer located.
type alwaysAlert struct {
	accelerator.Module
	alert *uintptr
}

func (a alwaysAlert) Alert() *uintptr { return a.alert }

// guard moves a buffer of count instances of t to the sanitizer's device, if it may touch forbidden memory.
func guard(buf datatype.Buffer, t *dataType, count int64) datatype.Buffer {
	if sanitizer == nil || buf.Size() == 0 || buf.Device() != nil {
		return buf
	}
	_, length := t.TrueExtent()
	reach, fits := datatype.Multiply(count-1, max(t.extent(), -t.extent()))
	start := buf.Address()
	if t.extent() < 0 {
		start -= uintptr(reach)
	}
	if !fits || host.Poisoned(start, uintptr(reach+length)) {
		return buf.On(sanitizer)
	}
	return buf
}

// checkedCopies is the device's driver. Each copy is complete when it has started.
type checkedCopies struct{}

func (checkedCopies) Start(d accelerator.Direction, rows accelerator.Rows, packed uintptr) error {
	for i := range rows.Count {
		to, from := rows.Address+uintptr(i*rows.Pitch), packed+uintptr(i*rows.Width)
		if d == accelerator.ToHost {
			to, from = from, to
		}
		host.Copy(to, from, uintptr(rows.Width))
	}
	return nil
}

var errNotShared = errors.New("memory that AddressSanitizer watches is not shared with other processes")

func (checkedCopies) Pin(size int) ([]byte, error)                          { return make([]byte, size), nil }
func (checkedCopies) NewEvent() (accelerator.Event, error)                  { return 0, nil }
func (checkedCopies) Record(accelerator.Direction, accelerator.Event) error { return nil }
func (checkedCopies) Reached(accelerator.Event, bool) (bool, error)         { return true, nil }
func (checkedCopies) Export(uintptr) (accelerator.Handle, error) {
	return accelerator.Handle{}, errNotShared
}
func (checkedCopies) Allocate(int) (uintptr, error)           { return 0, errNotShared }
func (checkedCopies) Map(accelerator.Handle) (uintptr, error) { return 0, errNotShared }
func (checkedCopies) Unmap(uintptr)                           {}

func (checkedCopies) Place(uintptr) (accelerator.Place, error) {
	return accelerator.Place{}, errNotShared
}
