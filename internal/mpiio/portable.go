//go:build !linux || portable

package mpiio

import (
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
)

// This file takes the place of system.go and cache.go with package os. All ranks are on one host, and so share its cache.

const (
	workingFolder = iota
	readLock
	writeLock
	noLock
)

// files holds each open *os.File by its descriptor.
var files sync.Map

func fileOf(fd int) *os.File {
	file, _ := files.Load(fd)
	return file.(*os.File)
}

func openFile(name string, flag int) (int, error) {
	file, err := os.OpenFile(name, flag, 0o666)
	if err != nil {
		return -1, errors.Unwrap(err) // without the name again
	}
	fd := int(file.Fd())
	files.Store(fd, file)
	return fd, nil
}

func closeFile(fd int) error {
	file := fileOf(fd)
	files.Delete(fd)
	return file.Close()
}

func unlink(name string) error          { return syscall.Unlink(name) }
func truncate(fd int, size int64) error { return fileOf(fd).Truncate(size) }
func allocate(int, int64) error         { return syscall.EOPNOTSUPP }
func revalidate(int, string)            {}
func revalidateName(string)             {}

// inspect refuses a folder. It does not call the file local, so that the atomic mode locks with messages.
func (f *File) inspect() error {
	f.caching = coherent
	info, err := fileOf(f.fd).Stat()
	if err == nil && info.IsDir() {
		return syscall.EISDIR
	}
	return err
}

// setLock leaves locking to those messages.
func (*File) setLock(int16, int64, int64) error { return nil }

func (*File) readOrWrite(fd int, write bool, data []byte, offset int64) (int, error) {
	if write {
		return fileOf(fd).WriteAt(data, offset)
	}
	n, err := fileOf(fd).ReadAt(data, offset)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return n, err
}

func (*File) size(fd int) (int64, error) {
	info, err := fileOf(fd).Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

func (f *File) sync(fd int) error {
	if !f.writable() { // Windows would refuse
		return nil
	}
	return fileOf(fd).Sync()
}

func (*File) syncToClose(int) error { return nil }
