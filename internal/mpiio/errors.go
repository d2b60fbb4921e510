package mpiio

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/errs"
)

var classes = map[unix.Errno]errs.Class{
	unix.ENOENT: errs.NoSuchFile, unix.EEXIST: errs.FileExists, unix.EROFS: errs.ReadOnly,
	unix.EACCES: errs.Access, unix.EPERM: errs.Access,
	unix.ENOSPC: errs.NoSpace, unix.EDQUOT: errs.Quota,
	unix.EBUSY: errs.FileInUse, unix.ETXTBSY: errs.FileInUse,
	unix.ENAMETOOLONG: errs.BadFile, unix.ENOTDIR: errs.BadFile, unix.EISDIR: errs.BadFile, unix.ELOOP: errs.BadFile,
	unix.EFAULT: errs.Buffer, unix.ENOMEM: errs.NoMem,
}

// failure gives the kernel's error its class.
func failure(action, name string, err error) error {
	if err == nil {
		return nil
	}
	errno, _ := errors.AsType[unix.Errno](err)
	class, known := classes[errno]
	if !known {
		class = errs.IO
	}
	return errs.New(class, "cannot %s %q: %w", action, name, err)
}

func (f *File) failure(action string, err error) error { return failure(action, f.config.Name, err) }

func retry(call func() (int, error)) (int, error) {
	for {
		if n, err := call(); !errors.Is(err, unix.EINTR) {
			return n, err
		}
	}
}
