//go:build linux && !portable

package descriptor

import (
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// While no descriptor is free, Accept looks for a caller once in each interval. It gives up when a
// caller has waited for maxTries of them.
const (
	interval = 20 * time.Millisecond
	maxTries = 150
)

// Listener holds one descriptor in reserve, and gives it up to accept a caller when there is no other.
// Its owner can then learn who called, and fail that peer alone.
type Listener struct {
	net.Listener
	socket syscall.RawConn

	mu      sync.Mutex // guards the fields below
	reserve int        // -1 while it is given up
	closed  bool
}

// NewListener takes over a TCP or Unix listener, and closes it on failure.
func NewListener(inner net.Listener) (*Listener, error) {
	socket, err := inner.(syscall.Conn).SyscallConn()
	l := &Listener{Listener: inner, socket: socket, reserve: -1}
	if err == nil {
		err = l.takeReserve()
	}
	if err != nil {
		inner.Close()
		return nil, Explain(err)
	}
	return l, nil
}

// Accept returns the next caller. It fails for want of a descriptor only if a caller has waited
// for seconds while something else had the reserve's place.
func (l *Listener) Accept() (net.Conn, error) {
	for tries := 0; ; {
		_ = l.takeReserve() // if there is no room yet, the next round tries again
		conn, err := l.Listener.Accept()
		// The kernel says that descriptors are exhausted even when nobody is calling.
		if Exhausted(err) && l.hasCaller() {
			l.freeReserve()
			conn, err = l.Listener.Accept()
			tries++
		}
		if !Exhausted(err) || tries == maxTries {
			return conn, Explain(err)
		}
		time.Sleep(interval)
	}
}

// Close stops listening, and frees the reserve.
func (l *Listener) Close() error {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	l.freeReserve()
	return l.Listener.Close()
}

func (l *Listener) hasCaller() bool {
	ready := 0
	_ = l.socket.Control(func(fd uintptr) { // it fails only once closed
		ready, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
	})
	return ready > 0
}

func (l *Listener) takeReserve() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.reserve >= 0 || l.closed {
		return nil
	}
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	if err == nil {
		l.reserve = fd
	}
	return os.NewSyscallError("eventfd", err)
}

func (l *Listener) freeReserve() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.reserve >= 0 {
		unix.Close(l.reserve)
		l.reserve = -1
	}
}
