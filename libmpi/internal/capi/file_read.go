package capi

import (
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mpiio"
)

func (c *call) mpiFileRead(f *file, buf datatype.Buffer, s *status) error {
	return c.fileDo(f, mpiio.Reading, buf, s)
}

func (c *call) mpiFileIread(f *file, buf datatype.Buffer, out *handle) error {
	return c.fileStart(f, mpiio.Reading, buf, out)
}

func (c *call) mpiFileReadAll(f *file, buf datatype.Buffer, s *status) error {
	return c.fileDo(f, mpiio.Reading|mpiio.ByAll, buf, s)
}

func (c *call) mpiFileIreadAll(f *file, buf datatype.Buffer, out *handle) error {
	return c.fileStart(f, mpiio.Reading|mpiio.ByAll, buf, out)
}

func (c *call) mpiFileReadAllBegin(f *file, buf datatype.Buffer) error {
	return f.Begin(c.fileCall(mpiio.Reading|mpiio.ByAll, buf))
}

func (*call) mpiFileReadAllEnd(f *file, _ uintptr, s *status) error {
	return f.end(mpiio.Reading|mpiio.ByAll, s)
}

func (c *call) mpiFileReadAt(f *file, _ int64, buf datatype.Buffer, s *status) error {
	return c.fileDo(f, mpiio.Reading|mpiio.AtOffset, buf, s)
}

func (c *call) mpiFileIreadAt(f *file, _ int64, buf datatype.Buffer, out *handle) error {
	return c.fileStart(f, mpiio.Reading|mpiio.AtOffset, buf, out)
}

func (c *call) mpiFileReadAtAll(f *file, _ int64, buf datatype.Buffer, s *status) error {
	return c.fileDo(f, mpiio.Reading|mpiio.AtOffset|mpiio.ByAll, buf, s)
}

func (c *call) mpiFileIreadAtAll(f *file, _ int64, buf datatype.Buffer, out *handle) error {
	return c.fileStart(f, mpiio.Reading|mpiio.AtOffset|mpiio.ByAll, buf, out)
}

func (c *call) mpiFileReadAtAllBegin(f *file, _ int64, buf datatype.Buffer) error {
	return f.Begin(c.fileCall(mpiio.Reading|mpiio.AtOffset|mpiio.ByAll, buf))
}

func (*call) mpiFileReadAtAllEnd(f *file, _ uintptr, s *status) error {
	return f.end(mpiio.Reading|mpiio.AtOffset|mpiio.ByAll, s)
}

func (c *call) mpiFileReadShared(f *file, buf datatype.Buffer, s *status) error {
	return c.fileDo(f, mpiio.Reading|mpiio.AtShared, buf, s)
}

func (c *call) mpiFileIreadShared(f *file, buf datatype.Buffer, out *handle) error {
	return c.fileStart(f, mpiio.Reading|mpiio.AtShared, buf, out)
}

func (c *call) mpiFileReadOrdered(f *file, buf datatype.Buffer, s *status) error {
	return c.fileDo(f, mpiio.Reading|mpiio.InOrder, buf, s)
}

func (c *call) mpiFileReadOrderedBegin(f *file, buf datatype.Buffer) error {
	return f.Begin(c.fileCall(mpiio.Reading|mpiio.InOrder, buf))
}

func (*call) mpiFileReadOrderedEnd(f *file, _ uintptr, s *status) error {
	return f.end(mpiio.Reading|mpiio.InOrder, s)
}
