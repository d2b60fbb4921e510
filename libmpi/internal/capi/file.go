package capi

import (
	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/mpiio"
	"github.com/covey-mpi/covey/libmpi/internal/mpit"
)

// file is an MPI_File.
type file struct {
	*mpiio.File
	reporter
	session *session
	name    string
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
	c.on = &nullFile.reporter
	if f == nil {
		c.badHandle(errs.File, i, h, abiFileNull, "file")
		return nil
	}
	c.err = notRunning()
	if c.err == nil {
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
		f.Refuse(err)
	}
}

func fileHints(f *info) mpiio.Hints { return mpiio.ParseHints(f.word) }

func (*call) mpiFileOpen(m *comm, name string, mode int, hints *info, out *handle) (err error) {
	*out = abiFileNull
	config := mpiio.Config{
		Name: mpiio.Path(name), Mode: mpiio.Mode(mode), Hints: fileHints(hints),
		Representations: &representations, Observe: mpit.Observe,
	}
	config.Flag, config.Refusal = config.Mode.Flag()
	f := &file{session: m.session, name: name}
	f.File, err = mpiio.Open(m.Comm, config)
	if err != nil {
		return err
	}
	f.handler.Store(nullFile.handler.Load().hold())
	f.handle, err = files.add(f)
	if err == nil {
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

func (*call) mpiFileDelete(name string, _ *info) error { return mpiio.Delete(mpiio.Path(name)) }

func (*call) mpiFileSetSize(f *file, size int64) error     { return f.Truncate(size) }
func (*call) mpiFilePreallocate(f *file, size int64) error { return f.Preallocate(size) }

func (*call) mpiFileGetSize(f *file, size *int64) (err error) {
	*size, err = f.Size()
	return err
}

func (*call) mpiFileGetGroup(f *file, out *handle) error {
	return publishGroup(*f.Comm().Group(), f.session, out)
}

func (*call) mpiFileGetInfo(f *file, out *handle) error {
	var hints []hint
	f.Hints().Each(func(key, value string) { hints = append(hints, hint{key, value}) })
	return publishInfo(out, append(hints, hint{"filename", f.name}, memoryKinds())...)
}

func (*call) mpiFileSetInfo(f *file, hints *info) error      { return f.SetHints(fileHints(hints)) }
func (*call) mpiFileGetAmode(f *file, mode *int32) error     { return store(mode, int32(f.Mode())) }
func (*call) mpiFileSetAtomicity(f *file, flag int) error    { return f.SetAtomic(flag != 0) }
func (*call) mpiFileGetAtomicity(f *file, flag *int32) error { return store(flag, truth(f.Atomic())) }
func (*call) mpiFileSync(f *file) error                      { return f.Sync() }
