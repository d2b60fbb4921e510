package capi

import (
	"math/bits"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/mpiio"
)

// file is an MPI_File.
type file struct {
	*mpiio.File
	reporter
	session *session
	name    string
	mode    int

	mu       sync.Mutex
	view     *fileView
	position int64 // the individual pointer, in bytes of the view
	split    *splitAccess
}

var (
	files = table[file]{tag: tagFile}
	// nullFile has the handler that new files inherit, and that hears of errors with no file.
	nullFile = func() *file {
		f := &file{reporter: reporter{handle: abiFileNull}}
		f.handler.Store(predefinedHandlers[abiErrorsReturn])
		return f
	}()
)

func (c *call) file(i int) *file { return c.fileAt(i, c.handle(i)) }

// anyFile is file, but it also takes MPI_FILE_NULL.
func (c *call) anyFile(i int) *file {
	if c.handle(i) != abiFileNull {
		return c.file(i)
	}
	c.on = &nullFile.reporter
	return nullFile
}

func (c *call) fileAt(i int, h handle) *file {
	f := files.get(h)
	if c.on = &nullFile.reporter; f == nil {
		c.badHandle(errs.File, i, h, abiFileNull, "file")
	} else if c.err = notRunning(); c.err == nil {
		c.on = &f.reporter
	}
	return f
}

// fileFailed sees each error before its handler does. A collective call whose arguments were
// refused has not reached its method, and the other ranks still wait to hear from this one.
func (c *call) fileFailed(err error) {
	s := c.signature()
	if s.fileErrors {
		c.on = &nullFile.reporter
	}
	if !s.agreed || c.err == nil {
		return
	}
	// The first argument is a file, or the communicator on which one is to be opened.
	if m := commOf(c.handle(0)); m != nil && s.fileErrors {
		_, _ = mpiio.Open(m.Comm, mpiio.Config{Refusal: err}) // it returns the refusal
	} else if f := files.get(c.handle(0)); f != nil && !s.fileErrors && notRunning() == nil {
		f.Excuse(err)
	}
}

// openFlag returns the flag of os.OpenFile for an access mode.
func openFlag(mode int) (flag int, err error) {
	const access = abiModeRdonly | abiModeRdwr | abiModeWronly
	switch {
	case mode < 0 || mode >= 2*abiModeWronly:
		return 0, errs.New(errs.Amode, "amode is %#x, which has bits that are no mode of a file", mode)
	case bits.OnesCount(uint(mode&access)) != 1:
		return 0, errs.New(errs.Amode, "amode needs just one of MPI_MODE_RDONLY, MPI_MODE_RDWR and MPI_MODE_WRONLY")
	case mode&abiModeRdonly != 0 && mode&(abiModeCreate|abiModeExcl) != 0:
		return 0, errs.New(errs.Amode, "amode has MPI_MODE_RDONLY with MPI_MODE_CREATE or MPI_MODE_EXCL")
	case mode&abiModeRdwr != 0 && mode&abiModeSequential != 0:
		return 0, errs.New(errs.Amode, "amode has MPI_MODE_RDWR with MPI_MODE_SEQUENTIAL")
	}
	flag = map[int]int{abiModeRdonly: os.O_RDONLY, abiModeRdwr: os.O_RDWR, abiModeWronly: os.O_WRONLY}[mode&access]
	if mode&abiModeCreate != 0 {
		if flag |= os.O_CREATE; mode&abiModeExcl != 0 {
			flag |= os.O_EXCL
		}
	}
	return flag, nil
}

// filePath drops the prefix with which programs choose a driver in other MPIs.
func filePath(name string) string {
	switch driver, path, _ := strings.Cut(name, ":"); {
	case path == "":
	case driver == "ufs", driver == "nfs", driver == "lustre", driver == "gpfs":
		return path
	}
	return name
}

func fileHints(f *info) mpiio.Hints {
	// A hint that is no number reads as zero, which changes nothing.
	window, _ := strconv.ParseInt(f.word("cb_buffer_size"), 10, 64)
	aggregators, _ := strconv.ParseInt(f.word("cb_nodes"), 10, 64)
	return mpiio.Hints{Window: window, Aggregators: aggregators}
}

func (*call) mpiFileOpen(m *comm, name string, mode int, hints *info, out *handle) (err error) {
	*out = abiFileNull
	config := mpiio.Config{
		Name: filePath(name), Mode: int64(mode), Hints: fileHints(hints), Guard: guardHelper,
		AtEnd: mode&abiModeAppend != 0, DeleteOnClose: mode&abiModeDeleteOnClose != 0,
	}
	config.Flag, config.Refusal = openFlag(mode)
	f := &file{session: m.session, name: name, mode: mode, view: firstView()}
	if f.File, err = mpiio.Open(m.Comm, config); err != nil {
		return err
	}
	f.position = f.FirstPosition()
	f.handler.Store(nullFile.handler.Load().hold())
	if f.handle, err = files.add(f); err == nil {
		*out = f.handle
	}
	return err
}

func (c *call) mpiFileClose(h *handle) error {
	f := c.fileAt(0, *h)
	if c.err != nil {
		return c.err
	}
	err := f.Close()
	files.remove(*h)
	f.handler.Load().release()
	*h = abiFileNull
	return err
}

func (*call) mpiFileDelete(name string, _ *info) error { return mpiio.Delete(filePath(name)) }

func (*call) mpiFileSetSize(f *file, size int64) error {
	return f.Truncate(size, f.seekable())
}

func (*call) mpiFilePreallocate(f *file, size int64) error {
	return f.Preallocate(size, f.seekable())
}

func (*call) mpiFileGetSize(f *file, size *int64) (err error) {
	*size, err = f.Size()
	return err
}

func (*call) mpiFileGetGroup(f *file, out *handle) error {
	return publishGroup(*f.Comm().Group(), f.session, out)
}

func (*call) mpiFileGetInfo(f *file, out *handle) error {
	h := f.Hints()
	return publishInfo(out, hint{"cb_buffer_size", strconv.FormatInt(h.Window, 10)},
		hint{"cb_nodes", strconv.FormatInt(h.Aggregators, 10)}, hint{"filename", f.name}, memoryKinds())
}

func (*call) mpiFileSetInfo(f *file, hints *info) error      { return f.SetHints(fileHints(hints)) }
func (*call) mpiFileGetAmode(f *file, mode *int32) error     { return store(mode, int32(f.mode)) }
func (*call) mpiFileSetAtomicity(f *file, flag int) error    { return f.SetAtomic(flag != 0) }
func (*call) mpiFileGetAtomicity(f *file, flag *int32) error { return store(flag, truth(f.Atomic())) }
func (*call) mpiFileSync(f *file) error                      { return f.Sync() }

func (*call) mpiFileCreateErrhandler(function uintptr, out *handle) error {
	return createErrhandler(tagFile, function, out)
}

func (*call) mpiFileSetErrhandler(f *file, e *errhandler) error { return f.setErrhandler(tagFile, e) }
func (*call) mpiFileGetErrhandler(f *file, out *handle) error   { return f.getErrhandler(out) }
func (c *call) mpiFileCallErrhandler(_ *file, code int) error   { return c.callErrhandler(code) }
