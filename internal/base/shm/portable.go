//go:build !linux || portable

package shm

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"time"
)

// This file is the package for any system that Go has. Processes share no memory there, and only sockets remain.

var errNotShared = fmt.Errorf("memory is shared only on Linux: %w", errors.ErrUnsupported)

// Create fails.
func Create(string, int) (int, error) { return -1, errNotShared }

// Reopen fails.
func Reopen(int, int, string) (int, error) { return -1, errNotShared }

// Map fails.
func Map(int) ([]byte, error) { return nil, errNotShared }

// CloseDescriptor fails.
func CloseDescriptor(int) error { return errNotShared }

// MapPrivate returns size zero bytes from Go's heap, aligned for any number.
func MapPrivate(size int) ([]byte, error) { return make([]byte, (size+15)&^15)[:size:size], nil }

// Unmap leaves that memory to the collector.
func Unmap([]byte) {}

// OnUnmap has nothing to report.
func OnUnmap(func([]byte)) {}

// PreferHugePages does nothing.
func PreferHugePages([]byte) {}

// Discard does nothing.
func Discard([]byte) {}

// Doorbell wakes its owner, from within the process.
type Doorbell chan struct{}

// Ring never blocks.
func (d Doorbell) Ring() {
	select {
	case d <- struct{}{}:
	default:
	}
}

// FutexWait returns early, as it may.
func FutexWait(*atomic.Uint32, uint32) { runtime.Gosched() }

// FutexWake therefore has nobody to wake.
func FutexWake(*atomic.Uint32) {}

// Conn is a connection to another process of the same user on this host.
type Conn struct {
	*net.UnixConn
	// PID is 0, since it is unknown.
	PID int
}

// SendDescriptors fails.
func (Conn) SendDescriptors([]byte, ...int) error { return errNotShared }

// ReceiveDescriptors fails.
func (Conn) ReceiveDescriptors([]byte, int) ([]int, error) { return nil, errNotShared }

// Listener accepts local connections on a socket file, which Close removes.
type Listener struct{ net.Listener }

// address puts a socket in a folder that only this user may enter. Its name is a hash, since a socket's path must be short.
func address(name string) (*net.UnixAddr, error) {
	folder := filepath.Join(os.TempDir(), fmt.Sprint("covey-sockets-", os.Getuid()))
	_ = os.Mkdir(folder, 0o700) // it may be there already
	info, err := os.Lstat(folder)
	// Windows has no such modes, and gives each user a temporary folder.
	if err == nil && (!info.IsDir() || runtime.GOOS != "windows" && (info.Mode().Perm() != 0o700 || !owned(folder))) {
		err = fmt.Errorf("%s is not a folder of this user's alone; remove it, or set TMPDIR", folder)
	}
	hash := sha256.Sum256([]byte(name))
	return &net.UnixAddr{Net: "unix", Name: filepath.Join(folder, fmt.Sprintf("%x", hash[:10]))}, err
}

// owned makes a file this user's if it can. Only root can take one from another user.
func owned(path string) bool { return os.Lchown(path, os.Getuid(), -1) == nil }

// Listen starts listening on name.
func Listen(name string) (Listener, error) {
	at, err := address(name)
	if err != nil {
		return Listener{}, err
	}
	inner, err := net.ListenUnix("unix", at)
	if err != nil {
		return Listener{}, err
	}
	return Listener{inner}, nil
}

// Next returns the next connection. It fails with net.ErrClosed once the listener is closed.
func (l Listener) Next() (Conn, error) {
	c, err := l.Accept()
	if err != nil {
		return Conn{}, err
	}
	return Conn{UnixConn: c.(*net.UnixConn)}, nil
}

// Dial connects to name.
func Dial(name string) (Conn, error) {
	at, err := address(name)
	for try := 0; err == nil; try++ {
		var c *net.UnixConn
		c, err = net.DialUnix("unix", nil, at)
		if _, absent := os.Lstat(at.Name); err == nil || absent != nil || try == maxDials {
			return Conn{UnixConn: c}, err
		}
		time.Sleep(10 * time.Millisecond) // macOS refuses a caller while the backlog is full
		err = nil
	}
	return Conn{}, err
}

const maxDials = 200
