package capi

import (
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mpiio"
)

// fileCall describes a call whose arguments are the file, perhaps an offset, and then buf with its
// count and its datatype.
func (c *call) fileCall(m mpiio.Manner, buf datatype.Buffer) mpiio.Call {
	i, offset := 1, int64(0)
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

func (c *call) fileDo(f *file, m mpiio.Manner, buf datatype.Buffer, s *status) error {
	bytes, err := f.DoCall(c.fileCall(m, buf))
	s.set(fileStatus(bytes))
	return err
}

func (c *call) fileStart(f *file, m mpiio.Manner, buf datatype.Buffer, out *handle) error {
	ref, err := f.StartCall(c.fileCall(m, buf))
	return c.publishTracked(ref, err, out)
}

func (f *file) end(m mpiio.Manner, s *status) error {
	bytes, err := f.End(m)
	if err == nil {
		s.set(fileStatus(bytes))
	}
	return err
}
