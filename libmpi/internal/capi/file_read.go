package capi

import "github.com/covey-mpi/covey/internal/data/datatype"

func (c *call) mpiFileRead(f *file, buf datatype.Buffer, s *status) error {
	return c.fileDo(f, reading, buf, s)
}

func (c *call) mpiFileIread(f *file, buf datatype.Buffer, out *handle) error {
	return c.fileStart(f, reading, buf, out)
}

func (c *call) mpiFileReadAll(f *file, buf datatype.Buffer, s *status) error {
	return c.fileDo(f, reading|byAll, buf, s)
}

func (c *call) mpiFileIreadAll(f *file, buf datatype.Buffer, out *handle) error {
	return c.fileStart(f, reading|byAll, buf, out)
}

func (c *call) mpiFileReadAllBegin(f *file, buf datatype.Buffer) error {
	return c.fileBegin(f, reading|byAll, buf)
}

func (*call) mpiFileReadAllEnd(f *file, _ uintptr, s *status) error {
	return f.end(reading|byAll, s)
}

func (c *call) mpiFileReadAt(f *file, _ int64, buf datatype.Buffer, s *status) error {
	return c.fileDo(f, reading|atOffset, buf, s)
}

func (c *call) mpiFileIreadAt(f *file, _ int64, buf datatype.Buffer, out *handle) error {
	return c.fileStart(f, reading|atOffset, buf, out)
}

func (c *call) mpiFileReadAtAll(f *file, _ int64, buf datatype.Buffer, s *status) error {
	return c.fileDo(f, reading|atOffset|byAll, buf, s)
}

func (c *call) mpiFileIreadAtAll(f *file, _ int64, buf datatype.Buffer, out *handle) error {
	return c.fileStart(f, reading|atOffset|byAll, buf, out)
}

func (c *call) mpiFileReadAtAllBegin(f *file, _ int64, buf datatype.Buffer) error {
	return c.fileBegin(f, reading|atOffset|byAll, buf)
}

func (*call) mpiFileReadAtAllEnd(f *file, _ uintptr, s *status) error {
	return f.end(reading|atOffset|byAll, s)
}

func (c *call) mpiFileReadShared(f *file, buf datatype.Buffer, s *status) error {
	return c.fileDo(f, reading|atShared, buf, s)
}

func (c *call) mpiFileIreadShared(f *file, buf datatype.Buffer, out *handle) error {
	return c.fileStart(f, reading|atShared, buf, out)
}

func (c *call) mpiFileReadOrdered(f *file, buf datatype.Buffer, s *status) error {
	return c.fileDo(f, reading|inOrder, buf, s)
}

func (c *call) mpiFileReadOrderedBegin(f *file, buf datatype.Buffer) error {
	return c.fileBegin(f, reading|inOrder, buf)
}

func (*call) mpiFileReadOrderedEnd(f *file, _ uintptr, s *status) error {
	return f.end(reading|inOrder, s)
}
