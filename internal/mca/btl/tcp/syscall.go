package tcp

import (
	"errors"
	"io"
	"os"
	"sync/atomic"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/shm"
)

// socketControl is the Control of a net.Dialer or net.ListenConfig.
type socketControl = func(network, address string, socket syscall.RawConn) error

// withOption sets a TCP option on a new socket. The handshake still works where a kernel lacks it.
func withOption(option, value int) socketControl {
	return func(_, _ string, socket syscall.RawConn) error {
		return socket.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, option, value) })
	}
}

// The calls below never block, so they skip the scheduler's bookkeeping. Each moves 0 bytes where
// the kernel says to try again.

func pointer(b []byte) unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(b)) }

// transfer is sendmsg or recvmsg over two buffers.
func transfer(trap uintptr, fd int, first, second []byte, flags uintptr) (uintptr, unix.Errno) {
	parts := [2]unix.Iovec{{Base: unsafe.SliceData(first)}, {Base: unsafe.SliceData(second)}}
	parts[0].SetLen(len(first))
	parts[1].SetLen(len(second))
	message := unix.Msghdr{Iov: &parts[0], Iovlen: 2}
	n, _, errno := unix.RawSyscall(trap, uintptr(fd), uintptr(unsafe.Pointer(&message)), flags)
	return n, errno
}

func outcome(n uintptr, errno unix.Errno) (int, error) {
	switch errno {
	case 0:
		return int(n), nil
	case unix.EAGAIN, unix.EINTR:
		return 0, nil
	default:
		return 0, errno
	}
}

// touchPages accesses each page of a buffer that the kernel has refused with EFAULT. The program's handler
// of faults may then open the page, and otherwise the error names the bad address.
func touchPages(b []byte, write bool) {
	page := uintptr(os.Getpagesize())
	for at := uintptr(pointer(b)); at < uintptr(pointer(b))+uintptr(len(b)); at = at&^(page-1) + page {
		if word := (*uint32)(shm.Pointer(at &^ 3)); write {
			atomic.AddUint32(word, 0)
		} else {
			atomic.LoadUint32(word)
		}
	}
}

// send writes first and then second. If the peer has gone it writes nothing, and leaves a read to report that,
// after all that has arrived.
func send(fd int, first, second []byte) (int, error) {
	n, err := trySend(fd, first, second)
	if errors.Is(err, unix.EPIPE) || errors.Is(err, unix.ECONNRESET) {
		return 0, nil
	}
	if err == unix.EFAULT { //nolint:errorlint // it is a bare errno
		touchPages(first, false)
		touchPages(second, false)
		return trySend(fd, first, second)
	}
	return n, err
}

func trySend(fd int, first, second []byte) (int, error) {
	if len(second) > 0 {
		return outcome(transfer(unix.SYS_SENDMSG, fd, first, second, unix.MSG_NOSIGNAL))
	}
	n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(fd), uintptr(pointer(first)), uintptr(len(first)), unix.MSG_NOSIGNAL, 0, 0)
	return outcome(n, errno)
}

// receive fills first and then second, which is not empty.
func receive(fd int, first, second []byte) (int, error) {
	n, err := tryReceive(fd, first, second)
	if err == unix.EFAULT { //nolint:errorlint // it is a bare errno
		touchPages(first, true)
		touchPages(second, true)
		return tryReceive(fd, first, second)
	}
	return n, err
}

func tryReceive(fd int, first, second []byte) (int, error) {
	var n uintptr
	var errno unix.Errno
	if len(first) > 0 {
		n, errno = transfer(unix.SYS_RECVMSG, fd, first, second, 0)
	} else {
		n, _, errno = unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(fd), uintptr(pointer(second)), uintptr(len(second)), 0, 0, 0)
	}
	if n == 0 && errno == 0 {
		return 0, io.EOF
	}
	return outcome(n, errno)
}

// readable reports whether a read would find something. Unlike a read, it does not take the
// socket's lock, which the sender's kernel needs to deliver.
func readable(fd int) bool {
	wanted, now := unix.PollFd{Fd: int32(fd), Events: unix.POLLIN}, unix.Timespec{}
	n, _, _ := unix.RawSyscall6(unix.SYS_PPOLL, uintptr(unsafe.Pointer(&wanted)), 1, uintptr(unsafe.Pointer(&now)), 0, 0, 0)
	return n != 0
}

// readyNow fills events without waiting, and returns how many there are.
func readyNow(epoll int, events []unix.EpollEvent) int {
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(epoll), uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), 0, 0, 0)
	if errno != 0 {
		return 0
	}
	return int(n)
}
