package cm

import (
	"cmp"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/accelerator"
	"github.com/covey-mpi/covey/internal/mca/mtl"
)

// A library takes one block of the host's memory, and some take one of a GPU's. Any other buffer is packed,
// unless it is a long one on a GPU that the library can take in parts.

// minOnGPU is the shortest buffer that a library is given on a GPU. It would copy a shorter one to the host itself.
const minOnGPU = 32 << 10

// setBuffer prepares the memory that the library uses until the operation ends. Holding it here keeps
// it alive and off every stack, and Go's heap does not move. If there is none to pack in, it ends o and reports false.
func (o *operation) setBuffer(buf datatype.Buffer) bool {
	o.buf = buf
	if buf.Contiguous() {
		return true
	}
	if o.gpu == nil {
		o.gpu = o.module.useGPU(buf)
	}
	if o.gpu == nil && o.module.limits.UseStream != nil && buf.Device() != nil && buf.Size() > accelerator.StageSize {
		o.gpu = o.module.newStages(buf)
	}
	if o.gpu != nil {
		return true
	}
	packed, err := o.module.pool.TryGet(int(buf.Size()))
	o.packed = packed
	if err != nil {
		o.end(err)
	}
	return err == nil
}

// useGPU returns nil unless buf is on a GPU, and the library will take it there.
func (m *module) useGPU(buf datatype.Buffer) mtl.GPUMemory {
	if m.limits.UseGPU == nil || buf.Size() < minOnGPU || buf.Device() == nil || buf.DeviceAddress() == 0 {
		return nil
	}
	place, err := buf.Device().Place(buf.DeviceAddress())
	if err != nil || buf.DeviceAddress()+uintptr(buf.Size()) > place.Base+place.Size {
		return nil // a copy meets any error again, and can cross from one allocation to the next
	}
	return m.limits.UseGPU(place)
}

// lend returns the data for the library's next operation, which must follow at once.
func (o *operation) lend() []byte {
	switch {
	case o.packed != nil:
		return o.packed
	case o.gpu != nil:
		o.gpu.HoldsNext()
		return unsafe.Slice((*byte)(shm.Pointer(cmp.Or(o.buf.DeviceAddress(), o.buf.Address()))), o.buf.Size())
	}
	return o.buf.Bytes()
}

// dropBuffer undoes setBuffer.
func (o *operation) dropBuffer() {
	o.module.pool.Put(o.packed)
	if o.gpu != nil {
		o.gpu.Release()
	}
	o.buf, o.packed, o.gpu = datatype.Buffer{}, nil, nil
}
