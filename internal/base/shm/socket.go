//go:build linux && !portable

package shm

import (
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/descriptor"
)

// Conn is a connection to another process of the same user on this host.
type Conn struct {
	*net.UnixConn
	// PID is the peer's process id as this process sees it, or 0 from another PID namespace.
	PID int
}

// Listener accepts local connections on a name in the abstract namespace, which leaves no file.
type Listener struct{ net.Listener }

func address(name string) *net.UnixAddr { return &net.UnixAddr{Net: "unix", Name: "@covey/" + name} }

// Listen starts listening on name.
func Listen(name string) (Listener, error) {
	inner, err := net.ListenUnix("unix", address(name))
	if err != nil {
		return Listener{}, descriptor.Explain(err)
	}
	l, err := descriptor.NewListener(inner)
	if err != nil {
		return Listener{}, err
	}
	return Listener{l}, nil
}

// Next returns the next connection from this user, and drops any other. It fails with
// net.ErrClosed once the listener is closed.
func (l Listener) Next() (Conn, error) {
	for {
		c, err := l.Accept()
		if err != nil {
			return Conn{}, err
		}
		if conn, err := checkUser(c.(*net.UnixConn)); err == nil {
			return conn, nil
		}
	}
}

// Dial connects to name. The error is unix.ECONNREFUSED if nothing on this host listens there.
func Dial(name string) (Conn, error) {
	for {
		conn, err := TryDial(name)
		if !errors.Is(err, unix.EAGAIN) {
			return conn, err
		}
		time.Sleep(time.Millisecond)
	}
}

// TryDial is a Dial that never waits. The error is unix.EAGAIN if the listener's backlog is full.
func TryDial(name string) (Conn, error) {
	c, err := net.DialUnix("unix", nil, address(name))
	if err != nil {
		return Conn{}, descriptor.Explain(err)
	}
	return checkUser(c)
}

// checkUser closes c unless its peer runs as this user.
func checkUser(c *net.UnixConn) (Conn, error) {
	var peer *unix.Ucred
	raw, err := c.SyscallConn()
	if err == nil {
		failed := raw.Control(func(fd uintptr) { peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) })
		err = errors.Join(err, failed)
	}
	if err == nil && int(peer.Uid) != os.Geteuid() {
		err = fmt.Errorf("the peer on a local socket runs as user %d, not %d", peer.Uid, os.Geteuid())
	}
	if err != nil {
		c.Close()
		return Conn{}, err
	}
	return Conn{c, int(peer.Pid)}, nil
}

// SendDescriptors sends a short message with copies of fds.
func (c Conn) SendDescriptors(message []byte, fds ...int) error {
	_, _, err := c.WriteMsgUnix(message, unix.UnixRights(fds...), nil)
	return err
}

// ReceiveDescriptors fills message and returns the count descriptors that came with it. If this
// process has no room for them, message is still filled, and the error is descriptor.Exhausted.
func (c Conn) ReceiveDescriptors(message []byte, count int) ([]int, error) {
	control := make([]byte, unix.CmsgSpace(4*count))
	n, controlSize, flags, _, err := c.ReadMsgUnix(message, control)
	if err != nil {
		return nil, err
	}
	var fds []int
	if parsed, err := unix.ParseSocketControlMessage(control[:controlSize]); err == nil && len(parsed) == 1 {
		fds, _ = unix.ParseUnixRights(&parsed[0]) // none, if it is something else
	}
	if n == len(message) && len(fds) == count {
		return fds, nil
	}
	for _, fd := range fds {
		unix.Close(fd)
	}
	if flags&unix.MSG_CTRUNC != 0 {
		return nil, descriptor.Explain(fmt.Errorf("receiving descriptors: %w", unix.EMFILE))
	}
	return nil, fmt.Errorf("got %d bytes and %d descriptors, not %d and %d", n, len(fds), len(message), count)
}
