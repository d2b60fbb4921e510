//go:build linux && !portable

package goruntime

import (
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Sleep makes a system call in which a caller of MPI may stay for long. Any address among its arguments is in
// the heap. The C library replaces it, before any use, with a call from the thread's own stack: a debugger cannot
// find the way from a goroutine's stack back to the program.
var Sleep = systemCall

func systemCall(number, a, b, c, d uintptr) int {
	result, _, _ := unix.Syscall6(number, a, b, c, d, 0, 0)
	return int(result)
}

// sleepsInC is set once Sleep has been replaced.
var sleepsInC bool

// SleepWith replaces Sleep.
func SleepWith(sleep func(number, a, b, c, d uintptr) int) { Sleep, sleepsInC = sleep, true }

// Await runs f, which waits in Go's scheduler, so that its caller waits in Sleep.
func Await(f func()) {
	if !sleepsInC {
		f()
		return
	}
	const futexWait, futexWake = 128, 129 // the private forms
	done := new(atomic.Uint32)
	go func() {
		f()
		done.Store(1)
		systemCall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(done)), futexWake, 1, 0)
	}()
	for done.Load() == 0 {
		Sleep(unix.SYS_FUTEX, uintptr(unsafe.Pointer(done)), futexWait, 0, 0)
	}
}

// pollerEvents is how many events the runtime's poller asks for. Covey's own calls ask for fewer.
const pollerEvents = 128

// PollerWait takes the system call that a thread sleeps in, as its number and six arguments, or nil.
// It reports whether that is the runtime's wait for timers and the network, and if so its time limit, which is
// negative if there is none. No timer is due before the limit, and setting one would end the wait.
func PollerWait(call []uint64) (polling bool, limit time.Duration) {
	if call == nil || call[0] != unix.SYS_EPOLL_PWAIT || call[3] != pollerEvents {
		return false, 0
	}
	return true, time.Duration(int32(call[4])) * time.Millisecond
}
