package capi

import (
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mpiio"
)

// Four methods serve all the functions that read and write: the blocking ones, the nonblocking ones,
// and the two halves of the split collective ones. The table gives each function's manner.

// fileCall describes a call whose arguments are the file, perhaps an offset, and then buf with its
// count and its datatype.
func (c *call) fileCall(buf datatype.Buffer) mpiio.Call {
	m, i, offset := c.signature().manner, 1, int64(0)
	if m&mpiio.AtOffset != 0 {
		i, offset = 2, c.number(1)
	}
	return mpiio.Call{Manner: m, Offset: offset, Data: buf, Address: c.address(i), Count: c.number(i + 1), Type: c.bufferType(i)}
}

func fileStatus(bytes int64) request.Status {
	s := request.Empty
	s.Bytes = bytes
	return s
}

func (c *call) fileDo(f *file, buf datatype.Buffer, s *status) error {
	bytes, err := f.DoCall(c.fileCall(buf))
	s.set(fileStatus(bytes))
	return err
}

func (c *call) fileStart(f *file, buf datatype.Buffer, out *handle) error {
	ref, err := f.StartCall(c.fileCall(buf))
	return c.publishTracked(ref, err, out)
}

func (c *call) fileBegin(f *file, buf datatype.Buffer) error { return f.Begin(c.fileCall(buf)) }

func (c *call) fileEnd(f *file, _ uintptr, s *status) error {
	bytes, err := f.End(c.signature().manner)
	if err == nil {
		s.set(fileStatus(bytes))
	}
	return err
}
