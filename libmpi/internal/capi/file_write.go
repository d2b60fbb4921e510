package capi

import (
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mpiio"
)

func (c *call) mpiFileWrite(f *file, buf datatype.Buffer, s *status) error {
	return c.fileDo(f, mpiio.Writing, buf, s)
}

func (c *call) mpiFileIwrite(f *file, buf datatype.Buffer, out *handle) error {
	return c.fileStart(f, mpiio.Writing, buf, out)
}

func (c *call) mpiFileWriteAll(f *file, buf datatype.Buffer, s *status) error {
	return c.fileDo(f, mpiio.Writing|mpiio.ByAll, buf, s)
}

func (c *call) mpiFileIwriteAll(f *file, buf datatype.Buffer, out *handle) error {
	return c.fileStart(f, mpiio.Writing|mpiio.ByAll, buf, out)
}

func (c *call) mpiFileWriteAllBegin(f *file, buf datatype.Buffer) error {
	return f.Begin(c.fileCall(mpiio.Writing|mpiio.ByAll, buf))
}

func (*call) mpiFileWriteAllEnd(f *file, _ uintptr, s *status) error {
	return f.end(mpiio.Writing|mpiio.ByAll, s)
}

func (c *call) mpiFileWriteAt(f *file, _ int64, buf datatype.Buffer, s *status) error {
	return c.fileDo(f, mpiio.Writing|mpiio.AtOffset, buf, s)
}

func (c *call) mpiFileIwriteAt(f *file, _ int64, buf datatype.Buffer, out *handle) error {
	return c.fileStart(f, mpiio.Writing|mpiio.AtOffset, buf, out)
}

func (c *call) mpiFileWriteAtAll(f *file, _ int64, buf datatype.Buffer, s *status) error {
	return c.fileDo(f, mpiio.Writing|mpiio.AtOffset|mpiio.ByAll, buf, s)
}

func (c *call) mpiFileIwriteAtAll(f *file, _ int64, buf datatype.Buffer, out *handle) error {
	return c.fileStart(f, mpiio.Writing|mpiio.AtOffset|mpiio.ByAll, buf, out)
}

func (c *call) mpiFileWriteAtAllBegin(f *file, _ int64, buf datatype.Buffer) error {
	return f.Begin(c.fileCall(mpiio.Writing|mpiio.AtOffset|mpiio.ByAll, buf))
}

func (*call) mpiFileWriteAtAllEnd(f *file, _ uintptr, s *status) error {
	return f.end(mpiio.Writing|mpiio.AtOffset|mpiio.ByAll, s)
}

func (c *call) mpiFileWriteShared(f *file, buf datatype.Buffer, s *status) error {
	return c.fileDo(f, mpiio.Writing|mpiio.AtShared, buf, s)
}

func (c *call) mpiFileIwriteShared(f *file, buf datatype.Buffer, out *handle) error {
	return c.fileStart(f, mpiio.Writing|mpiio.AtShared, buf, out)
}

func (c *call) mpiFileWriteOrdered(f *file, buf datatype.Buffer, s *status) error {
	return c.fileDo(f, mpiio.Writing|mpiio.InOrder, buf, s)
}

func (c *call) mpiFileWriteOrderedBegin(f *file, buf datatype.Buffer) error {
	return f.Begin(c.fileCall(mpiio.Writing|mpiio.InOrder, buf))
}

func (*call) mpiFileWriteOrderedEnd(f *file, _ uintptr, s *status) error {
	return f.end(mpiio.Writing|mpiio.InOrder, s)
}
