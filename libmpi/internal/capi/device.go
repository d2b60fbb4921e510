package capi

import (
	"strings"
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/accelerator"
)

// finder tells GPU memory from the host's, once the rank has started.
type finder struct {
	alert  atomic.Pointer[uintptr] // the driver's
	driver atomic.Pointer[accelerator.Module]
}

var gpus finder

func init() { gpus.alert.Store(new(uintptr)) }

func (f *finder) use(driver accelerator.Module) {
	f.driver.Store(&driver)
	f.alert.Store(driver.Alert())
	kinds := memoryKinds()
	environmentInfo().set(kinds.key, kinds.value)
}

// possible is all that a program without a GPU's driver pays.
func (f *finder) possible() bool { return atomic.LoadUintptr(f.alert.Load()) != 0 }

func (f *finder) find(address uintptr) (accelerator.Allocation, error) {
	driver := *f.driver.Load()
	found, err := driver.Locate(address)
	if found.Device == nil {
		f.alert.Store(driver.Alert())
	}
	return found, err
}

// locate finds out whose memory the buffer in argument i is, by its first byte.
func (c *call) locate(i int, buf datatype.Buffer) datatype.Buffer {
	switch found, err := gpus.find(buf.Address()); {
	case err != nil:
		c.fail(errs.Buffer, i, "is in the memory of a GPU that cannot be used: %v", err)
		return datatype.Buffer{}
	case found.Device != nil:
		return buf.On(found.Device)
	}
	c.touch(i, buf.Address())
	return buf
}

// checkEnd stands in for touching the last byte of a stretch of GPU memory.
func (c *call) checkEnd(i int, buf datatype.Buffer) {
	if found, _ := gpus.find(buf.DeviceAddress() + uintptr(buf.Size()) - 1); found.Device == nil {
		c.fail(errs.Buffer, i, "would hold %d bytes, which go past the end of its allocation on the GPU", buf.Size())
	}
}

// onHost returns the memory of a buffer of bytes, or a copy if that is a GPU's.
func onHost(buf datatype.Buffer) []byte {
	if buf.Contiguous() {
		return buf.Bytes()
	}
	bytes := make([]byte, buf.Size())
	buf.Pack(bytes, 0)
	return bytes
}

// memoryKinds lists what buffers may be in. Before the rank starts, that is what the build allows.
func memoryKinds() hint {
	kinds := []string{"mpi", "system"}
	if driver := gpus.driver.Load(); driver != nil {
		kinds = append(kinds, (*driver).Kinds()...)
	} else if accelerator.BuiltWithCUDA {
		kinds = append(kinds, "cuda")
	}
	return hint{"mpi_memory_alloc_kinds", strings.Join(kinds, ",")}
}
