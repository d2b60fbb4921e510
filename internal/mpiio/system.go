//go:build linux && !portable

package mpiio

import (
	"errors"

	"golang.org/x/sys/unix"
)

const (
	workingFolder               = unix.AT_FDCWD
	readLock, writeLock, noLock = unix.F_RDLCK, unix.F_WRLCK, unix.F_UNLCK
)

func openFile(name string, flag int) (int, error) { return unix.Open(name, flag|unix.O_CLOEXEC, 0o666) }
func closeFile(fd int) error                      { return unix.Close(fd) }
func unlink(name string) error                    { return unix.Unlink(name) }
func truncate(fd int, size int64) error           { return unix.Ftruncate(fd, size) }
func allocate(fd int, size int64) error           { return unix.Fallocate(fd, 0, 0, size) }

// inspect follows the opening of a file. It refuses a folder.
func (f *File) inspect() error {
	var stat unix.Stat_t
	switch err := unix.Fstat(f.fd, &stat); {
	case err != nil:
		return err
	case stat.Mode&unix.S_IFMT == unix.S_IFDIR:
		return unix.EISDIR
	case stat.Mode&unix.S_IFMT != unix.S_IFREG:
		return nil
	}
	f.blockSize = int64(stat.Blksize) //nolint:unconvert // it is narrower on some processors
	return f.prepareCache()
}

// setLock uses the locks that belong to a descriptor, since one process may hold several ranks.
func (f *File) setLock(kind int16, low, high int64) error {
	return f.system("lock", func(fd int) error {
		err := unix.FcntlFlock(uintptr(fd), unix.F_OFD_SETLKW, &unix.Flock_t{Type: kind, Start: low, Len: high - low})
		if f.ranges != nil && (errors.Is(err, unix.ENOLCK) || errors.Is(err, errors.ErrUnsupported)) {
			return nil
		}
		return err
	})
}
