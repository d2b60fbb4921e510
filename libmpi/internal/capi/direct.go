package capi

import (
	"sync/atomic"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/progress"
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
	// requestArg is the index of the request in a nonblocking collective call, and otherwise 0.
	requestArg uint8
	_          uintptr // the front's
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

// rankEngine is nil until the rank has started.
var rankEngine *progress.Engine

// lock takes the rank's lock if it can. The caller has read all the memory that it needs to try.
func (d *direct) lock() bool {
	d.begun = true
	return rankEngine.LockDirect(d.goroutine)
}

// unlock passes on the result of what was done with the lock.
func unlock(result bool) bool {
	rankEngine.Unlock()
	return result
}

// buffer returns the data of an address, a count and a datatype, which start at argument i.
func (d *direct) buffer(i int, sends bool) (datatype.Buffer, bool) {
	return directBuffer(d.args[i], d.args[i+1], handle(d.args[i+2]), sends)
}

// data is buffer for data that must be one block.
func (d *direct) data(i int, sends bool) ([]byte, bool) {
	buf, ok := d.buffer(i, sends)
	return buf.Bytes(), ok && buf.Contiguous()
}

// mostDirect limits counts and the sizes of types, so that no product overflows.
const mostDirect = 1 << 24

// directBuffer returns count instances of a type in the host's memory. It tries the first byte, and for a send of
// one block also the last.
func directBuffer(address, count int64, h handle, sends bool) (datatype.Buffer, bool) {
	t := namedType(h)
	if t == nil {
		t = derivedType(h)
	}
	if t == nil || uint64(count) > mostDirect || gpus.possible() {
		return datatype.Buffer{}, false
	}
	if count == 0 || uintptr(address) < firstPage {
		return datatype.Buffer{}, count == 0 && t.committed.Load()
	}
	if uint64(t.blockSize-1) >= mostDirect {
		return strided(address, count, t)
	}
	size := count * t.blockSize
	touch(uintptr(address))
	if sends {
		touch(uintptr(address + size - 1))
	}
	return datatype.Contiguous(shm.Pointer(uintptr(address)), size), true
}

func strided(address, count int64, t *dataType) (datatype.Buffer, bool) {
	if !t.shallow || uint64(t.Size()-1) >= mostDirect {
		return datatype.Buffer{}, false
	}
	lower, _ := t.TrueExtent()
	touch(uintptr(address + lower))
	return t.At(shm.Pointer(uintptr(address)), 0, count), true
}

// memory is directBuffer for data that must be one block, of which it tries the first byte.
func memory(address, count int64, h handle) ([]byte, bool) {
	buf, ok := directBuffer(address, count, h, false)
	return buf.Bytes(), ok && buf.Contiguous()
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
