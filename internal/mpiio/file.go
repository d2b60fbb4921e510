// Package mpiio is parallel I/O on a file that every rank of a communicator can open, with MPI's
// rules for files. It stands on internal/core, and so never holds the engine's lock while it waits
// for a disk. It has two levels. An [Access] moves bytes at a position in a [View]. A [Call] adds
// MPI's state: the file's current view with its etype and representation, and its pointers.
//
// No write reads the file first, so none can undo another rank's. Nor can a host's cache (cache.go).
package mpiio

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/bytepool"
	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// The tags on a file's own communicator.
const (
	tagPointer = iota
	tagPieces
	tagData
	tagRanges
)

// Config says how to open a file.
type Config struct {
	Name  string
	Flag  int  // as for os.OpenFile, but without O_APPEND
	Mode  Mode // zero, or the mode that gave Flag
	Hints Hints
	// Representations holds those that SetView can choose, beside the built-in ones.
	Representations *Representations
	// Observe, if set, sees the access of each Call before it starts, and returns it, perhaps with another Finish.
	Observe func(Access) Access
	// Refusal is why this rank makes the call only for the sake of the others.
	Refusal error
}

// File is one rank's part of an open file. Any thread may call its methods, but the ranks make
// their collective calls in one order.
type File struct {
	comm      *core.Comm
	config    Config
	path      string   // for the deletion, by when the working folder may be another
	action    string   // what a rank that fails an agreement could not do
	shared    *counter // the shared pointer
	tuning    atomic.Pointer[tuning]
	blockSize int64 // what the file system says that it moves at once
	caching   caching
	route     atomic.Int32 // how reads and writes treat the page cache

	atomic  atomic.Bool
	locking sync.Mutex // held during an atomic access: the other locks do not keep one rank's threads apart
	ranges  *rangeLock // set before atomic is, unless the file is local to every rank

	// Nonblocking accesses run on these. The collective ones keep the order in which they were started.
	collectives, independents queue
	scratch                   scratch // only the collective call whose turn it is uses it

	mu        sync.Mutex // guards the next four
	view      *TypedView
	position  int64 // the individual pointer
	split     *splitCall
	converted bytepool.Pool // for data in another representation

	use sync.RWMutex // guards fd, and is held for reading during a system call
	fd  int          // negative once closed
}

var errClosed = errs.New(errs.File, "%w", os.ErrClosed)

// Open is collective. If it fails on one rank it fails on all.
func Open(parent *core.Comm, config Config) (*File, error) {
	if parent.Inter() {
		return nil, errs.New(errs.Comm, "a file cannot be opened on an intercommunicator")
	}
	comm, err := parent.PrivateDup(pml.OwnedByFile)
	if err != nil {
		return nil, err
	}
	f := &File{comm: comm, config: config, fd: -1, caching: local, shared: newCounter(comm, tagPointer), view: firstView}
	f.action = fmt.Sprintf("complete the call on %q", config.Name)
	f.collectives.rank, f.independents.rank = f.comm.Instance(), f.comm.Instance()
	f.tuning.Store(&tuning{})
	if err := f.open(); err != nil {
		_ = f.release() // the first error says more
		return nil, err
	}
	return f, nil
}

func (f *File) open() error {
	c := &f.config
	if err := f.same("access mode", int64(c.Mode)<<32|int64(c.Flag), c.Refusal); err != nil {
		return err
	}
	// Rank 0 goes first, so that only it creates or truncates.
	_, err := f.onRankZero(func() (int64, error) { return 0, f.openHere(c.Flag) })
	if err != nil {
		return err
	}
	if f.comm.Rank() != 0 {
		err = f.openHere(c.Flag &^ (os.O_CREATE | os.O_EXCL | os.O_TRUNC))
	}
	return f.agreeOnHints(c.Hints, err)
}

func (f *File) openHere(flag int) (err error) {
	f.path, err = filepath.Abs(f.config.Name)
	if err != nil {
		return f.failure("open", err)
	}
	revalidateName(f.config.Name)
	if flag&os.O_TRUNC != 0 {
		revalidate(workingFolder, f.config.Name) // as in Truncate
	}
	f.fd, err = retry(func() (int, error) { return openFile(f.config.Name, flag) })
	if err != nil {
		return f.failure("open", err)
	}
	var size int64
	err = f.inspect()
	if err == nil {
		size, err = f.size(f.fd) // which also corrects the size that the kernel remembers
	}
	if f.config.Mode&ModeAppend != 0 {
		f.position = size
	}
	if err == nil && f.comm.Rank() == 0 {
		_, err = f.shared.add(f.position)
	}
	return f.failure("open", err)
}

// Close waits for the operations in flight, and synchronizes the file. It is collective, and a
// write that has failed late on one rank fails it on all.
func (f *File) Close() error {
	f.waitForPending()
	if f.closed() {
		return errClosed
	}
	_, err := f.agree(summary{}, cmp.Or(f.system("write", f.syncToClose), f.closeHere()))
	if f.config.Mode&ModeDeleteOnClose != 0 {
		_, removal := f.onRankZero(func() (int64, error) { return 0, Delete(f.path) })
		err = cmp.Or(err, removal)
		revalidateName(f.path)
	}
	return cmp.Or(err, f.release())
}

func (f *File) closed() bool {
	f.use.RLock()
	defer f.use.RUnlock()
	return f.fd < 0
}

func (f *File) closeHere() (err error) {
	f.use.Lock()
	defer f.use.Unlock()
	if f.fd >= 0 {
		err, f.fd = closeFile(f.fd), -1
	}
	return f.failure("close", err)
}

func (f *File) release() error {
	f.shared.close()
	if f.ranges != nil {
		f.ranges.close()
	}
	f.scratch = scratch{}
	return errors.Join(f.closeHere(), f.comm.Free())
}

// Delete removes a file.
func Delete(name string) error {
	revalidateName(name)
	return failure("delete", name, unlink(name))
}

// Comm returns the file's own communicator.
func (f *File) Comm() *core.Comm { return f.comm }
