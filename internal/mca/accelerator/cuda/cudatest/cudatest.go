//go:build cuda && cgo

package cudatest

/*
#cgo LDFLAGS: -Wl,--as-needed -ldl
#include "gpu.h"
*/
import "C"

import "unsafe"

// Start loads a driver. The double then lets ranks in one process map each other's memory.
func Start(library string) {
	C.gpu_load(C.CString(library))
	C.gpu_start(0)
	if IsDouble() {
		C.gpu_allow_own_handles()
	}
}

// IsDouble reports whether Calls and Fail can be used.
func IsDouble() bool { return C.gpu_is_double() != 0 }

// Calls returns how often a function of the driver has been called.
func Calls(function string) int { return int(C.gpu_calls(C.CString(function))) }

// Fail makes the nth call of a function from now on fail.
func Fail(function string, nth int) { C.gpu_fail(C.CString(function), C.long(nth)) }

// Alloc returns the address of new memory on the GPU.
func Alloc(size int) uintptr { return uintptr(C.gpu_alloc(C.size_t(size))) }

// Free undoes Alloc.
func Free(address uintptr) { C.gpu_free(C.uintptr_t(address)) }

// Write copies to a slice of GPU memory.
func Write[T any](dst, src []T) {
	C.gpu_write(address(dst), unsafe.Pointer(unsafe.SliceData(src)), size(src))
}

// Read returns a copy of a slice of GPU memory.
func Read[T any](src []T) []T {
	dst := make([]T, len(src))
	C.gpu_read(unsafe.Pointer(unsafe.SliceData(dst)), address(src), size(src))
	return dst
}

func address[T any](s []T) C.uintptr_t {
	return C.uintptr_t(uintptr(unsafe.Pointer(unsafe.SliceData(s))))
}

func size[T any](s []T) C.size_t { return C.size_t(len(s)) * C.size_t(unsafe.Sizeof(s[0])) }
