package mpi

import (
	"io"
	"os"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mpiio"
)

// File is a file that the ranks of a communicator have opened together. It is an [io.ReaderAt]
// and an [io.WriterAt], and any goroutine may use it as those. It is also an [io.Reader] and an
// [io.Writer], at one position that all the ranks share and that starts at 0.
//
// Every rank makes the collective calls, in the same order. One that fails on any rank returns an
// error on all. Errors wrap the system's, so errors.Is finds [io/fs.ErrNotExist] or syscall.ENOSPC.
type File struct {
	inner *mpiio.File
	comm  *Comm
}

// OpenFile opens a file that every rank of c can reach. The flag is that of [os.OpenFile], without
// O_APPEND, and the same on all ranks. It is collective.
func OpenFile(c *Comm, name string, flag int) (*File, error) {
	config := mpiio.Config{Name: name, Flag: flag}
	if flag&os.O_APPEND != 0 {
		config.Refusal = errs.New(errs.Arg, "flag has O_APPEND, which a File does not support")
	}
	inner, err := abandonable(c, "OpenFile", func() (*mpiio.File, error) { return mpiio.Open(c.inner, config) })
	if err != nil {
		return nil, err
	}
	return &File{inner, c.forObject()}, nil
}

// Close makes what every rank has written visible to all hosts, and reports on every rank a write
// that has failed since it returned. On a local disk only [File.Sync] guards against a crash of
// the host. It is collective.
func (f *File) Close() error {
	return f.comm.agent().CloseCollectively(func() error { return f.comm.runRegardless("File.Close", f.inner.Close) })
}

// Sync returns when what every rank has written is on the disk, and visible to the reads of every
// rank. It is collective.
func (f *File) Sync() error {
	return f.comm.run("File.Sync", f.inner.Sync)
}

// Truncate sets the size of the file. It is collective.
func (f *File) Truncate(size int64) error {
	return f.comm.run("File.Truncate", func() error { return f.inner.Truncate(size) })
}

// SetAtomic says whether reads and writes that overlap take effect one after another, each as a
// whole. It is collective.
func (f *File) SetAtomic(on bool) error {
	return f.comm.run("File.SetAtomic", func() error { return f.inner.SetAtomic(on) })
}

// Size returns the bytes in the file.
func (f *File) Size() (int64, error) {
	return abandonable(f.comm, "File.Size", f.inner.Size)
}

// ReadAt fills p from an offset. It returns [io.EOF] if the file ends first.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	return f.do("File.ReadAt", bytesAt(p, offset, false, false))
}

// WriteAt writes p at an offset.
func (f *File) WriteAt(p []byte, offset int64) (int, error) {
	return f.do("File.WriteAt", bytesAt(p, offset, true, false))
}

// ReadAtAll is a collective [File.ReadAt]. Only the ranks that meet the end get [io.EOF].
func (f *File) ReadAtAll(p []byte, offset int64) (int, error) {
	return f.do("File.ReadAtAll", bytesAt(p, offset, false, true))
}

// WriteAtAll is a collective [File.WriteAt].
func (f *File) WriteAtAll(p []byte, offset int64) (int, error) {
	return f.do("File.WriteAtAll", bytesAt(p, offset, true, true))
}

// Read fills p from the shared position, and moves that on by len(p), so no two calls get the
// same bytes. It returns [io.EOF] if the file ends first.
func (f *File) Read(p []byte) (int, error) {
	return f.doShared("File.Read", bytesAt(p, 0, false, false))
}

// Write writes p at the shared position, and moves that past it, so that the ranks can keep one log.
func (f *File) Write(p []byte) (int, error) {
	return f.doShared("File.Write", bytesAt(p, 0, true, false))
}

// WriteOrdered is a collective [File.Write], which puts the ranks' bytes in rank order.
func (f *File) WriteOrdered(p []byte) (int, error) {
	return f.doShared("File.WriteOrdered", bytesAt(p, 0, true, true))
}

func (f *File) doShared(call string, a mpiio.Access) (int, error) {
	if f.comm.limited() {
		return f.doLimited(call, a, f.inner.PlaceAtShared)
	}
	defer f.comm.enter(call).Leave()
	f.inner.PlaceAtShared(&a)
	return f.do(call, a)
}

// doLimited makes an access on a copy of its data, after place has moved it.
func (f *File) doLimited(call string, a mpiio.Access, place func(*mpiio.Access)) (int, error) {
	data := a.Data
	a.Data = data.Clone()
	n, err := abandonable(f.comm, call, func() (int64, error) {
		place(&a)
		return f.inner.Do(a)
	})
	if n > 0 && !a.Write {
		datatype.Copy(data.Slice(0, n), a.Data.Slice(0, n))
	}
	if err == nil && n < data.Size() {
		err = io.EOF
	}
	return int(n), err
}

func bytesAt(p []byte, offset int64, write, collective bool) mpiio.Access {
	return mpiio.Access{View: mpiio.Whole, Position: offset, Data: datatype.Bytes(p), Write: write, Collective: collective}
}

func (f *File) do(call string, a mpiio.Access) (int, error) {
	if f.comm.limited() {
		return f.doLimited(call, a, func(*mpiio.Access) {})
	}
	defer f.comm.enter(call).Leave()
	n, err := f.inner.Do(a)
	if err == nil && n < a.Data.Size() {
		return int(n), io.EOF
	}
	return int(n), f.comm.wrap(call, err)
}

// WriteSubarray writes this rank's box of an array that lies in the file from an offset in bytes.
// The shape, start and size are those of [Subarray], and box holds just the box's elements. It is
// collective: the ranks pool their rows, so that the disk sees few and long writes.
func WriteSubarray[T any](f *File, offset int64, box []T, shape, start, size []int) error {
	a := boxAt(offset, box, shape, start, size)
	a.Write = true
	_, err := f.do("WriteSubarray", a)
	return err
}

// ReadSubarray is the inverse of [WriteSubarray]. It returns [io.EOF] if the file ends before the box does.
func ReadSubarray[T any](f *File, offset int64, box []T, shape, start, size []int) error {
	_, err := f.do("ReadSubarray", boxAt(offset, box, shape, start, size))
	return err
}

func boxAt[T any](offset int64, box []T, shape, start, size []int) mpiio.Access {
	a := mpiio.Access{View: mpiio.Whole, Data: datatype.Of(box), Collective: true}
	tile, err := boxLayout(box, shape, start, size)
	a.Refusal = err
	if err == nil {
		a.View, a.Refusal = mpiio.NewView(offset, tile)
	}
	return a
}
