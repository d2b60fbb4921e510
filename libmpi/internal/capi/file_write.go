package capi

import "github.com/covey-mpi/covey/internal/data/datatype"

func (c *call) mpiFileWrite(f *file, buf datatype.Buffer, s *status) error {
	return c.fileDo(f, writing, buf, s)
}

func (c *call) mpiFileIwrite(f *file, buf datatype.Buffer, out *handle) error {
	return c.fileStart(f, writing, buf, out)
}

func (c *call) mpiFileWriteAll(f *file, buf datatype.Buffer, s *status) error {
	return c.fileDo(f, writing|byAll, buf, s)
}

func (c *call) mpiFileIwriteAll(f *file, buf datatype.Buffer, out *handle) error {
	return c.fileStart(f, writing|byAll, buf, out)
}

func (c *call) mpiFileWriteAllBegin(f *file, buf datatype.Buffer) error {
	return c.fileBegin(f, writing|byAll, buf)
}

func (*call) mpiFileWriteAllEnd(f *file, _ uintptr, s *status) error {
	return f.end(writing|byAll, s)
}

func (c *call) mpiFileWriteAt(f *file, _ int64, buf datatype.Buffer, s *status) error {
	return c.fileDo(f, writing|atOffset, buf, s)
}

func (c *call) mpiFileIwriteAt(f *file, _ int64, buf datatype.Buffer, out *handle) error {
	return c.fileStart(f, writing|atOffset, buf, out)
}

func (c *call) mpiFileWriteAtAll(f *file, _ int64, buf datatype.Buffer, s *status) error {
	return c.fileDo(f, writing|atOffset|byAll, buf, s)
}

func (c *call) mpiFileIwriteAtAll(f *file, _ int64, buf datatype.Buffer, out *handle) error {
	return c.fileStart(f, writing|atOffset|byAll, buf, out)
}

func (c *call) mpiFileWriteAtAllBegin(f *file, _ int64, buf datatype.Buffer) error {
	return c.fileBegin(f, writing|atOffset|byAll, buf)
}

func (*call) mpiFileWriteAtAllEnd(f *file, _ uintptr, s *status) error {
	return f.end(writing|atOffset|byAll, s)
}

func (c *call) mpiFileWriteShared(f *file, buf datatype.Buffer, s *status) error {
	return c.fileDo(f, writing|atShared, buf, s)
}

func (c *call) mpiFileIwriteShared(f *file, buf datatype.Buffer, out *handle) error {
	return c.fileStart(f, writing|atShared, buf, out)
}

func (c *call) mpiFileWriteOrdered(f *file, buf datatype.Buffer, s *status) error {
	return c.fileDo(f, writing|inOrder, buf, s)
}

func (c *call) mpiFileWriteOrderedBegin(f *file, buf datatype.Buffer) error {
	return c.fileBegin(f, writing|inOrder, buf)
}

func (*call) mpiFileWriteOrderedEnd(f *file, _ uintptr, s *status) error {
	return f.end(writing|inOrder, s)
}
