package capi

import (
	"sync/atomic"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/shm"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/op"
)

// direct is a call that the front makes without cgo, on the program's own stack. Package goruntime
// says what its code may not do, and TestDirectCallsNeedNoRuntime in libmpi/test holds it to that.
//
// A method directName serves the usual case of MPI_Name. It reports false for anything else, a mistake
// included, and the front then makes the general call with the same args. So a method that has done a
// part of the work changes args to describe the rest.
//
// It is struct covey_direct in front.h.
type direct struct {
	_     uintptr // the trampoline's
	begun bool    // until then, a fault only makes the method return false
	_     uintptr // the front's
	// goroutine is the one in which this thread makes its general calls.
	goroutine uintptr
	args      [16]int64
}

// DirectCalls returns the address of the methods, by the number of their function.
func DirectCalls() uintptr { return uintptr(unsafe.Pointer(&directCalls)) }

// DirectFault ends the job after a fault in a direct call that had begun.
func DirectFault(function uint32, address uintptr) {
	die(signatures[function].name, faultAt(address))
}

type faultAt uintptr

func (f faultAt) Addr() uintptr { return uintptr(f) }

func (d *direct) int(i int) int       { return int(d.args[i]) }
func (d *direct) handle(i int) handle { return handle(d.args[i]) }

// output returns nil if argument i cannot be a pointer.
func output[T any](d *direct, i int) *T {
	if uintptr(d.args[i]) < firstPage {
		return nil
	}
	return (*T)(shm.Pointer(uintptr(d.args[i])))
}

// status is output for a status or an array of them, which may be ignored.
func (d *direct) status(i int) (s *status, ok bool) {
	s = output[status](d, i)
	return s, s != nil || d.args[i] == abiStatusIgnore
}

// lock takes the rank's lock if it can. The caller has read all the memory that it needs to try.
func (d *direct) lock() bool {
	d.begun = instance != nil && instance.LockDirect(d.goroutine)
	return d.begun
}

// unlock passes on the result of what was done with the lock.
func unlock(result bool) bool {
	instance.Engine().Unlock()
	return result
}

// data returns the memory of an address, a count and a datatype, which start at argument i.
func (d *direct) data(i int) ([]byte, bool) {
	return memory(d.args[i], d.args[i+1], typeOf(d.handle(i+2)))
}

// sendData is data, but it tries the last byte too.
func (d *direct) sendData(i int) ([]byte, bool) {
	data, ok := d.data(i)
	if len(data) > 1 {
		touch(addressOf(data) + uintptr(len(data)) - 1)
	}
	return data, ok
}

// buffer is data, but the data may also be strided. It tries the last byte too if it is for a send.
func (d *direct) buffer(i int, sends bool) (datatype.Buffer, bool) {
	t := typeOf(d.handle(i + 2))
	data, ok := memory(d.args[i], d.args[i+1], t)
	if !ok {
		return strided(d.args[i], d.args[i+1], t)
	}
	if sends && len(data) > 1 {
		touch(addressOf(data) + uintptr(len(data)) - 1)
	}
	return datatype.Bytes(data), true
}

// mostDirect limits counts and the sizes of types, so that no product overflows.
const mostDirect = 1 << 24

// strided is memory for a type with gaps.
func strided(address, count int64, t *dataType) (datatype.Buffer, bool) {
	if t == nil || !t.shallow || uint64(count-1) >= mostDirect || uint64(t.Size()-1) >= mostDirect || uintptr(address) < firstPage || gpus.possible() {
		return datatype.Buffer{}, false
	}
	lower, _ := t.TrueExtent()
	touch(uintptr(address + lower))
	return t.At(shm.Pointer(uintptr(address)), 0, count), true
}

// memory returns count instances of t, if they are one block of the host's memory. It tries the first byte.
func memory(address, count int64, t *dataType) ([]byte, bool) {
	if t == nil || uint64(count) > mostDirect || uint64(t.blockSize-1) >= mostDirect || gpus.possible() {
		return nil, false
	}
	if count == 0 {
		return nil, true
	}
	if uintptr(address) < firstPage {
		return nil, false
	}
	touch(uintptr(address))
	return shm.Bytes(uintptr(address), int(count*t.blockSize)), true
}

// touch reads the word around an address.
func touch(address uintptr) {
	atomic.LoadUint32((*uint32)(shm.Pointer(address &^ (unsafe.Sizeof(uint32(0)) - 1))))
}

// kernel returns the predefined operation in argument i as it applies to t, or nil unless that is in Go.
func (d *direct) kernel(i int, t *dataType) op.Func {
	h := d.handle(i)
	if t == nil || !t.goKernels || h >= handle(len(predefinedOps)) || predefinedOps[h] == nil {
		return nil
	}
	return t.kernels[predefinedOps[h].predefined]
}
