package mpiio

import (
	"errors"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/coll"
)

// vote is what a rank tells the others. Every collective call starts with one, and goes no further
// if any holds an error. So a rank can refuse a call without knowing which it is.
type vote struct {
	Class, Errno     int64
	Value, Low, High int64
}

// agree returns each rank's vote, with this rank's error or else that of the first that has one.
func (f *File) agree(mine vote, own error) ([]vote, error) {
	errno, _ := errors.AsType[unix.Errno](own)
	mine.Class, mine.Errno = int64(errs.ClassOf(own)), int64(errno)
	votes := make([]vote, f.comm.Size())
	call := coll.Call{Shape: coll.Shape{Operation: coll.Allgather}, Send: datatype.Of([]vote{mine}), Recv: datatype.Of(votes)}
	if err := f.comm.Collective(&call); err != nil {
		return nil, err
	}
	rank := slices.IndexFunc(votes, func(v vote) bool { return v.Class != 0 })
	if own != nil || rank < 0 {
		return votes, own
	}
	class := errs.Class(votes[rank].Class)
	var cause error = class
	if votes[rank].Errno != 0 {
		cause = unix.Errno(votes[rank].Errno)
	}
	return votes, errs.New(class, "the call on %q failed on rank %d: %w", f.config.Name, rank, cause)
}

// same is agree on a value that must not differ.
func (f *File) same(name string, value int64, own error) error {
	votes, err := f.agree(vote{Value: value}, own)
	if rank := slices.IndexFunc(votes, func(v vote) bool { return v.Value != value }); err == nil && rank >= 0 {
		err = errs.New(errs.NotSame, "rank %d gave another %s", rank, name)
	}
	return err
}

// lead has rank 0 do something, and gives every rank the outcome.
func (f *File) lead(do func() (int64, error)) (value int64, err error) {
	if f.comm.Rank() == 0 {
		value, err = do()
	}
	votes, err := f.agree(vote{Value: value}, err)
	if err != nil {
		return 0, err
	}
	return votes[0].Value, nil
}

// Excuse stands in for any collective call, and does not wait. With an error it fails the other
// ranks' call. Without one, they must all be excused too.
func (f *File) Excuse(refusal error) {
	f.together.add(func() { _, _ = f.agree(vote{}, refusal) }) // the caller already has its outcome
}

// settle waits for the operations in flight.
func (f *File) settle() {
	f.together.wait()
	f.alone.wait()
}

// queue runs functions in the background, one at a time and in order.
type queue struct {
	rank  *core.Instance
	guard func(run func())

	mu   sync.Mutex
	last chan struct{} // closed when the last one has run
}

func (q *queue) add(run func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	before, done := q.last, make(chan struct{})
	q.last = done
	finish := q.rank.Occupy()
	go func() {
		defer finish()
		defer close(done)
		if before != nil {
			<-before
		}
		if q.guard == nil {
			run()
		} else {
			q.guard(run)
		}
	}()
}

func (q *queue) wait() {
	q.mu.Lock()
	last := q.last
	q.mu.Unlock()
	if last != nil {
		<-last
	}
}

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
