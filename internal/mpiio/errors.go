package mpiio

import (
	"errors"
	"syscall"

	"github.com/covey-mpi/covey/internal/base/errs"
)

var classes = map[syscall.Errno]errs.Class{
	syscall.ENOENT: errs.NoSuchFile, syscall.EEXIST: errs.FileExists, syscall.EROFS: errs.ReadOnly,
	syscall.EACCES: errs.Access, syscall.EPERM: errs.Access,
	syscall.ENOSPC: errs.NoSpace, syscall.EDQUOT: errs.Quota,
	syscall.EBUSY: errs.FileInUse, syscall.ETXTBSY: errs.FileInUse,
	syscall.ENAMETOOLONG: errs.BadFile, syscall.ENOTDIR: errs.BadFile, syscall.EISDIR: errs.BadFile, syscall.ELOOP: errs.BadFile,
	syscall.EFAULT: errs.Buffer, syscall.ENOMEM: errs.NoMem,
}

// failure gives the kernel's error its class.
func failure(action, name string, err error) error {
	if err == nil {
		return nil
	}
	errno, _ := errors.AsType[syscall.Errno](err)
	class, known := classes[errno]
	if !known {
		class = errs.IO
	}
	return errs.New(class, "cannot %s %q: %w", action, name, err)
}

func (f *File) failure(action string, err error) error { return failure(action, f.config.Name, err) }

func retry(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, syscall.EINTR) {
			return n, err
		}
	}
}
