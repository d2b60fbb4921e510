// Package shm holds what processes on one host share: nameless memory, doorbells, futexes,
// sockets that carry descriptors, and reads of each other's memory. It is part of the base, and
// imports only package descriptor.
package shm

import "unsafe"

// At views memory from offset as a T, which must hold no pointers.
func At[T any](memory []byte, offset int) *T {
	var view *T // a variable of a large T would be allocated
	return (*T)(unsafe.Pointer(&memory[offset : offset+int(unsafe.Sizeof(*view))][0]))
}

// Address returns the address of b for a peer's ReadProcess. The caller keeps b alive, and b
// must not be on a goroutine's stack.
func Address(b []byte) uint64 { return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(b)))) }

// Pointer returns the pointer for an address that the collector does not manage, or whose
// object something else keeps alive.
func Pointer(address uintptr) unsafe.Pointer { return *(*unsafe.Pointer)(unsafe.Pointer(&address)) }

// Bytes views n bytes at an address, on the terms of Pointer.
func Bytes(address uintptr, n int) []byte { return unsafe.Slice((*byte)(Pointer(address)), n) }
