//go:build linux && !portable

package shm

import (
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/goruntime"

	"github.com/covey-mpi/covey/internal/base/descriptor"
)

// Doorbell is an eventfd that wakes its owner from epoll.
type Doorbell int

// NewDoorbell returns a doorbell that has not been rung.
func NewDoorbell() (Doorbell, error) {
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC|unix.EFD_NONBLOCK)
	return Doorbell(fd), descriptor.Explain(os.NewSyscallError("eventfd", err))
}

// Ring wakes the owner, and never blocks. The count is read only when it is full, which takes
// just 255 rings under qemu-user across byte orders, where each adds 2^56.
func (d Doorbell) Ring() {
	for {
		count := uint64(1)
		if _, _, errno := unix.RawSyscall(unix.SYS_WRITE, uintptr(d), uintptr(unsafe.Pointer(&count)), 8); errno != unix.EAGAIN {
			return
		}
		_, _, _ = unix.RawSyscall(unix.SYS_READ, uintptr(d), uintptr(unsafe.Pointer(&count)), 8)
	}
}

// Close frees this process's descriptor.
func (d Doorbell) Close() { unix.Close(int(d)) }

// Operations of futex(2), private to the process.
const (
	futexWait = 128
	futexWake = 129
)

// FutexWait sleeps while *word, which is in the heap, is value. It may return early, so callers loop.
func FutexWait(word *atomic.Uint32, value uint32) {
	goruntime.Sleep(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWait, uintptr(value), 0)
}

// FutexWake wakes one thread of this process that sleeps on word.
func FutexWake(word *atomic.Uint32) {
	_, _, _ = unix.RawSyscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), futexWake, 1, 0, 0, 0)
}
