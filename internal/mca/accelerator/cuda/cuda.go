//go:build cuda && cgo

package cuda

/*
#cgo LDFLAGS: -Wl,--as-needed -ldl
#include "driver.h"
*/
import "C"

import (
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/mca/accelerator"
)

func check() error {
	if problem := C.covey_cuda_check(); problem != nil {
		return errors.New("there is no usable GPU: " + C.GoString(problem))
	}
	return nil
}

func failure(call string, status C.CUresult) error {
	if status == C.CUDA_SUCCESS {
		return nil
	}
	return fmt.Errorf("%s failed: %s (CUDA error %d)", call, C.GoString(C.covey_cuda_error(status)), status)
}

type driver struct {
	mu      sync.Mutex                          // guards devices
	devices map[C.ulonglong]*accelerator.Device // by the id of a context
}

var process = driver{devices: map[C.ulonglong]*accelerator.Device{}}

func open() (accelerator.Module, error) { return &process, nil }

func (*driver) Alert() *uintptr { return (*uintptr)(unsafe.Pointer(C.covey_cuda_alert())) }
func (*driver) Kinds() []string { return []string{"cuda"} }

func (d *driver) Locate(address uintptr) (accelerator.Allocation, error) {
	return d.allocation(C.covey_cuda_locate(C.uintptr_t(address)))
}

func (d *driver) allocation(place C.covey_place) (accelerator.Allocation, error) {
	if place.status != C.CUDA_SUCCESS || place.context == 0 {
		return accelerator.Allocation{}, failure("entering its context", place.status)
	}
	device, err := d.device(place.context, place.context_id)
	return accelerator.Allocation{Device: device, Base: uintptr(place.base), Size: uintptr(place.size), ID: uint64(place.id)}, err
}

func (d *driver) device(handle C.uintptr_t, id C.ulonglong) (*accelerator.Device, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if device := d.devices[id]; device != nil {
		return device, nil
	}
	c := &context{handle: handle, id: id}
	for i := range c.streams {
		made := C.covey_cuda_stream(handle)
		if made.status != C.CUDA_SUCCESS {
			return nil, failure("cuStreamCreate", made.status)
		}
		c.streams[i] = made.value
	}
	d.devices[id] = &accelerator.Device{Context: c}
	return d.devices[id], nil
}

// context is a CUDA context of the program's. Its streams, events and pinned memory are freed with it.
type context struct {
	handle  C.uintptr_t
	id      C.ulonglong
	streams [C.COVEY_DIRECTIONS]C.uintptr_t // one for each direction, so that the GPU's copy engines work at once
}

func (c *context) Place(address uintptr) (accelerator.Place, error) {
	place := C.covey_cuda_locate(C.uintptr_t(address))
	a, err := process.allocation(place)
	return accelerator.Place{
		Allocation: a, Ordinal: int(place.ordinal),
		Context: uintptr(c.handle), Enter: uintptr(C.covey_cuda_enter), Leave: uintptr(C.covey_cuda_leave),
	}, err
}

func (c *context) Pin(size int) ([]byte, error) {
	made := C.covey_cuda_pin(c.handle, C.size_t(size))
	if made.status != C.CUDA_SUCCESS {
		return nil, failure("cuMemHostAlloc", made.status)
	}
	return unsafe.Slice((*byte)(shm.Pointer(uintptr(made.value))), size), nil
}

func (c *context) NewEvent() (accelerator.Event, error) {
	made := C.covey_cuda_event(c.handle)
	return accelerator.Event(made.value), failure("cuEventCreate", made.status)
}

func (c *context) Start(d accelerator.Direction, rows accelerator.Rows, packed uintptr) error {
	return failure("cuMemcpyAsync", C.covey_cuda_copy(c.handle, c.streams[d], C.int(d),
		C.uintptr_t(rows.Address), C.int64_t(rows.Width), C.int64_t(rows.Count), C.int64_t(rows.Pitch), C.uintptr_t(packed)))
}

func (c *context) Record(d accelerator.Direction, e accelerator.Event) error {
	return failure("cuEventRecord", C.covey_cuda_record(c.handle, c.streams[d], C.uintptr_t(e)))
}

func (c *context) Reached(e accelerator.Event, wait bool) (bool, error) {
	status := C.covey_cuda_reached(c.handle, C.uintptr_t(e), C.bool(wait))
	if status == C.CUDA_ERROR_NOT_READY {
		return false, nil
	}
	return true, failure("a copy on the GPU", status)
}

func (c *context) Allocate(size int) (uintptr, error) {
	made := C.covey_cuda_allocate(c.handle, C.size_t(size))
	return uintptr(made.value), failure("cuMemAlloc", made.status)
}

func (c *context) Export(base uintptr) (accelerator.Handle, error) {
	made := C.covey_cuda_export(c.handle, C.uintptr_t(base))
	return *(*accelerator.Handle)(unsafe.Pointer(&made.handle)), failure("cuIpcGetMemHandle", made.status)
}

func (c *context) Map(h accelerator.Handle) (uintptr, error) {
	made := C.covey_cuda_map(c.handle, *(*C.CUipcMemHandle)(unsafe.Pointer(&h)))
	return uintptr(made.value), failure("cuIpcOpenMemHandle", made.status)
}

func (c *context) Unmap(base uintptr) { C.covey_cuda_unmap(c.handle, c.id, C.uintptr_t(base)) }
