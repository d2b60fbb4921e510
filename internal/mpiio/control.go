package mpiio

import (
	"cmp"
	"errors"
	"io"
	"syscall"

	"github.com/covey-mpi/covey/internal/base/errs"
)

// system makes a call on the descriptor.
func (f *File) system(action string, call func(fd int) error) error {
	f.use.RLock()
	defer f.use.RUnlock()
	if f.fd < 0 {
		return errClosed
	}
	_, err := retry(func() (int, error) { return 0, call(f.fd) })
	return f.failure(action, err)
}

// Size returns the bytes in the file.
func (f *File) Size() (size int64, err error) {
	err = f.system("stat", func(fd int) (err error) {
		size, err = f.size(fd)
		return err
	})
	return size, err
}

// Truncate sets the size. It is collective.
func (f *File) Truncate(size int64) error {
	return f.resize("truncate", size, func(fd int) error {
		revalidate(fd, "") // an NFS client does nothing if this is the size that it remembers
		return truncate(fd, size)
	})
}

// Preallocate sets storage aside for the first size bytes. It is collective.
func (f *File) Preallocate(size int64) error {
	return f.resize("preallocate", size, func(fd int) error {
		if size == 0 {
			return nil
		}
		if err := allocate(fd, size); !errors.Is(err, syscall.EOPNOTSUPP) {
			return err
		}
		return f.extendWithZeros(fd, size)
	})
}

// extendWithZeros is how to take up space in a file system that cannot set it aside.
func (f *File) extendWithZeros(fd int, size int64) error {
	end, err := f.size(fd)
	zeros := make([]byte, min(size, stageSize))
	for err == nil && end < size {
		var n int
		n, err = f.readOrWrite(fd, true, zeros[:min(size-end, stageSize)], end)
		if err == nil && n == 0 {
			return io.ErrShortWrite
		}
		end += int64(n)
	}
	return err
}

func (f *File) resize(action string, size int64, call func(fd int) error) error {
	f.waitForPending()
	refusal := cmp.Or(f.checkSeekable(), f.checkAccess(true))
	if size < 0 {
		refusal = errs.New(errs.Arg, "size is %d, which is negative", size)
	}
	if err := f.same("size", size, refusal); err != nil {
		return err
	}
	_, err := f.onRankZero(func() (int64, error) { return 0, f.system(action, call) })
	return err
}

// Sync returns when what every rank has written is on the disk, from where later reads take
// it. It is collective.
func (f *File) Sync() error {
	f.waitForPending()
	_, err := f.agree(summary{}, f.system("sync", f.sync))
	return err
}
