package mpiio

import (
	"cmp"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"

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

// Permits reports why the file cannot be written, or read.
func (f *File) Permits(write bool) error {
	switch mode := f.config.Flag & unix.O_ACCMODE; {
	case write && mode == os.O_RDONLY:
		return errs.New(errs.ReadOnly, "%q is open only for reading", f.config.Name)
	case !write && mode == os.O_WRONLY:
		return errs.New(errs.Access, "%q is open only for writing", f.config.Name)
	}
	return nil
}

// Truncate sets the size. It is collective.
func (f *File) Truncate(size int64, refusal error) error {
	return f.resize("truncate", size, refusal, func(fd int) error {
		revalidate(fd, "") // an NFS client does nothing if this is the size that it remembers
		return unix.Ftruncate(fd, size)
	})
}

// Preallocate sets storage aside for the first size bytes. It is collective.
func (f *File) Preallocate(size int64, refusal error) error {
	return f.resize("preallocate", size, refusal, func(fd int) error {
		if size == 0 {
			return nil
		}
		if err := unix.Fallocate(fd, 0, 0, size); !errors.Is(err, unix.EOPNOTSUPP) {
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

func (f *File) resize(action string, size int64, refusal error, call func(fd int) error) error {
	f.settle()
	refusal = cmp.Or(refusal, f.Permits(true))
	if size < 0 {
		refusal = errs.New(errs.Arg, "size is %d, which is negative", size)
	}
	if err := f.same("size", size, refusal); err != nil {
		return err
	}
	_, err := f.lead(func() (int64, error) { return 0, f.system(action, call) })
	return err
}

// Sync returns when what every rank has written is on the disk, from where later reads take
// it. It is collective.
func (f *File) Sync() error {
	f.settle()
	_, err := f.agree(vote{}, f.system("sync", f.sync))
	return err
}

// FirstPosition returns where the pointers start.
func (f *File) FirstPosition() int64 { return f.first }

// Advance moves the shared pointer, which counts bytes of the view, and returns where it was.
func (f *File) Advance(bytes int64) (int64, error) { return f.pointer.Add(bytes) }

// Share puts an access at the shared pointer, and moves that past it. The ranks of a collective one go in order.
func (f *File) Share(a *Access) {
	switch a.Refusal = f.check(a); {
	case a.Collective && !f.closed():
		a.Position, a.Refusal = f.advanceInOrder(a.Data.Size(), a.Refusal)
		a.Collective = a.Refusal == nil // otherwise every rank has already heard
	case a.Refusal == nil:
		a.Position, a.Refusal = f.Advance(a.Data.Size())
	}
}

func (f *File) advanceInOrder(bytes int64, refusal error) (int64, error) {
	f.together.wait()
	votes, err := f.agree(vote{Value: bytes}, refusal)
	if err != nil {
		return 0, err
	}
	var before, total int64
	for rank, v := range votes {
		if total += v.Value; rank < f.comm.Rank() {
			before = total
		}
	}
	start, err := f.lead(func() (int64, error) { return f.Advance(total) })
	return start + before, err
}

// MoveShared puts the shared pointer where rank 0's function says, and returns where it was. It is
// collective, and the ranks must give the same value for what is named.
func (f *File) MoveShared(name string, value int64, refusal error, to func(from int64) (int64, error)) (int64, error) {
	f.settle()
	if err := f.same(name, value, refusal); err != nil {
		return 0, err
	}
	return f.lead(func() (int64, error) {
		from, err := f.Advance(0)
		target, refusal := to(from)
		if err = cmp.Or(err, refusal); err != nil {
			return 0, err
		}
		return f.Advance(target - from)
	})
}
