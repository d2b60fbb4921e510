//go:build linux && !portable

package shm

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/descriptor"
)

// Waker wakes processes by name with empty datagrams. It takes two descriptors however many it wakes,
// where each Doorbell takes one. Its methods must not run concurrently.
type Waker struct {
	// Inbox is readable while it holds a wake-up.
	Inbox  int
	outbox uintptr
}

// WakerName is the address of a Waker.
type WakerName struct{ address unix.RawSockaddrUnix }

// NameWaker returns the address for a name, which is in the abstract namespace.
func NameWaker(name string) *WakerName {
	n := &WakerName{unix.RawSockaddrUnix{Family: unix.AF_UNIX}}
	copy(unsafe.Slice((*byte)(unsafe.Pointer(&n.address.Path[1])), len(n.address.Path)-1), "covey/"+name)
	return n
}

func datagramSocket() (uintptr, unix.Errno) {
	fd, _, errno := unix.RawSyscall(unix.SYS_SOCKET, unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	return fd, errno
}

// NewWaker returns the waker that others reach at a name.
func NewWaker(name *WakerName) (*Waker, error) {
	inbox, errno := datagramSocket()
	if errno != 0 {
		return nil, descriptor.Explain(os.NewSyscallError("socket", errno))
	}
	w := &Waker{Inbox: int(inbox)}
	_, _, errno = unix.RawSyscall(unix.SYS_BIND, inbox, uintptr(unsafe.Pointer(name)), unix.SizeofSockaddrUnix)
	if errno == 0 {
		w.outbox, errno = datagramSocket()
	}
	if errno != 0 {
		unix.Close(w.Inbox)
		return nil, descriptor.Explain(os.NewSyscallError("socket", errno))
	}
	return w, nil
}

// Wake wakes a process, unless it has gone. The kernel refuses a datagram if the receiver has many
// unread, which is as good as a wake-up, or if a few hundred from this socket are. A fresh socket tells which.
func (w *Waker) Wake(name *WakerName) {
	for fresh := false; ; {
		_, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, w.outbox, 0, 0, 0, uintptr(unsafe.Pointer(name)), unix.SizeofSockaddrUnix)
		if errno != unix.EAGAIN || fresh {
			return
		}
		if fd, errno := datagramSocket(); errno == 0 { // otherwise the woken processes soon make room
			_, _, _ = unix.RawSyscall(unix.SYS_CLOSE, w.outbox, 0, 0)
			w.outbox, fresh = fd, true
		}
	}
}

// Drain takes one wake-up from the inbox, if there is any.
func (w *Waker) Drain() {
	_, _, _ = unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(w.Inbox), 0, 0, 0, 0, 0)
}

// Close frees the descriptors.
func (w *Waker) Close() {
	unix.Close(w.Inbox)
	unix.Close(int(w.outbox))
}
