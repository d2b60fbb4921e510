//go:build linux && !portable

package shm

import (
	"sync/atomic"

	"golang.org/x/sys/unix"
)

var onUnmap atomic.Pointer[func([]byte)]

// OnUnmap has Unmap call f first.
func OnUnmap(f func(mapping []byte)) { onUnmap.Store(&f) }

// Unmap frees a whole mapping that may have been a message's buffer. A network library may still have it
// registered, and does not see Go's system calls.
func Unmap(mapping []byte) {
	if f := onUnmap.Load(); f != nil {
		(*f)(mapping)
	}
	_ = unix.Munmap(mapping) // it fails only for what is not mapped
}
