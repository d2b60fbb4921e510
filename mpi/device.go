package mpi

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/components"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/accelerator"
)

// Device returns the slice of length elements at an address in a GPU's memory, such as cuMemAlloc
// gives. It needs cgo and the build tag cuda.
//
// The slice, or any part of it, can be the data of a send, a receive or a collective call, and
// [Strided] and [Subarray] can select from it. The program itself must not read or write its
// elements, and its kernels must have finished with them before a call begins.
func Device[T any](address uintptr, length int) ([]T, error) {
	size, fits := datatype.Multiply(int64(length), int64(sizeOf[T]()))
	err := checkElement[T]()
	switch {
	case err != nil:
	case length < 0 || !fits:
		err = errs.New(errs.Count, "the length is %d", length)
	case size == 0:
		return make([]T, length), nil
	default:
		err = checkDevice(address, size)
	}
	if err != nil {
		return nil, fmt.Errorf("mpi.Device: %w", err)
	}
	return unsafe.Slice((*T)(shm.Pointer(address)), length), nil
}

// gpus is nil until the program makes a slice of GPU memory.
var gpus atomic.Pointer[accelerator.Module]

// selectDriver reads the parameters itself, because Device has no rank and may come before Main.
var selectDriver = sync.OnceValues(func() (accelerator.Module, error) {
	all := components.Load(os.Environ())
	params, err := param.Load(all.Frameworks(), os.Environ())
	if err != nil {
		return nil, err
	}
	driver, err := accelerator.Select(params, all.Accelerator)
	if err == nil && len(driver.Kinds()) == 0 {
		return nil, errors.New("no GPU driver is in use: build with cgo and -tags cuda, and let the parameter accelerator allow cuda")
	}
	return driver, err
})

func checkDevice(address uintptr, size int64) error {
	driver, err := selectDriver()
	if err != nil {
		return errs.New(errs.Buffer, "%w", err)
	}
	switch found, err := driver.Locate(address); {
	case err != nil:
		return errs.New(errs.Buffer, "the GPU cannot be used: %w", err)
	case found.Device == nil:
		return errs.New(errs.Buffer, "%#x is not in a GPU's own memory; managed and pinned memory need only unsafe.Slice", address)
	case uint64(size) > uint64(found.Base+found.Size-address):
		return errs.New(errs.Count, "%d bytes at %#x go past the end of their allocation", size, address)
	}
	gpus.Store(&driver)
	return nil
}

// placed returns b, marked if it is in a GPU's memory.
func placed(b datatype.Buffer) datatype.Buffer {
	if gpus.Load() != nil {
		return locate(b)
	}
	return b
}

func locate(b datatype.Buffer) datatype.Buffer {
	if b.Size() == 0 {
		return b
	}
	found, err := (*gpus.Load()).Locate(b.Address())
	if err != nil {
		panic(datatype.DeviceError{Err: err})
	}
	if found.Device == nil {
		return b
	}
	return b.On(found.Device)
}
