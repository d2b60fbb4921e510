package capi

import (
	"cmp"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mpiio"
)

// manner tells the functions that read and write apart. With no word on where, they use the
// individual pointer.
type manner uint8

const (
	writing manner = 1 << iota
	atOffset
	atShared
	byAll
	reading manner = 0
	inOrder        = atShared | byAll
)

// fileAccess prepares a call, whose arguments are the file, perhaps an offset, and then buf with
// its count and its datatype. A pointer moves at once, and by all that was asked for.
func (c *call) fileAccess(f *file, m manner, buf datatype.Buffer, refusal error) mpiio.Access {
	v, i := f.currentView(), 1
	if m&atOffset != 0 {
		i++
	}
	a := mpiio.Access{View: v.View, Data: buf, Write: m&writing != 0, Collective: m&byAll != 0}
	if a.Refusal = cmp.Or(refusal, f.Permits(a.Write)); a.Refusal == nil && m&atShared == 0 {
		a.Refusal = f.seekable()
	}
	if a.Refusal == nil && buf.Size() > 0 {
		a.Refusal = v.rep.convert(&a, c.address(i), c.number(i+1), c.bufferType(i))
	}
	size := a.Data.Size()
	if a.Refusal == nil && size%v.unit != 0 {
		a.Refusal = errs.New(errs.Type, "the data has %d bytes, which is no whole number of etypes of %d", size, v.unit)
	}
	switch {
	case m&atShared != 0:
		f.Share(&a)
	case a.Refusal != nil:
	case m&atOffset != 0:
		a.Position, a.Refusal = v.positionOf(0, c.number(1))
	default:
		f.mu.Lock()
		a.Position, f.position = f.position, f.position+size
		f.mu.Unlock()
	}
	observe(&a)
	return a
}

func fileStatus(bytes int64) request.Status {
	s := request.Empty
	s.Bytes = bytes
	return s
}

func (c *call) fileDo(f *file, m manner, buf datatype.Buffer, s *status) error {
	bytes, err := f.Do(c.fileAccess(f, m, buf, nil))
	s.set(fileStatus(bytes))
	return err
}

func (c *call) fileStart(f *file, m manner, buf datatype.Buffer, out *handle) error {
	a := c.fileAccess(f, m, buf, nil)
	if a.Write || a.Refusal != nil || f.currentView().rep.extent == 0 {
		ref, err := f.Start(a)
		return c.publishNoted(ref, err, out)
	}
	// The program's conversion must run on its own thread, so this rank reads now, and alone.
	if a.Collective {
		a.Collective = false
		f.Excuse(nil)
	}
	ref, complete := instance.Operation()
	complete(f.Do(a))
	return c.publishNoted(ref, nil, out)
}

// splitAccess is a split collective call between its halves. The first does all the work.
type splitAccess struct {
	manner manner
	bytes  int64
}

func (c *call) fileBegin(f *file, m manner, buf datatype.Buffer) error {
	var refusal error
	f.mu.Lock()
	if f.split != nil {
		refusal = errs.New(errs.IO, "the last split collective call on %q has not been ended", f.name)
	}
	f.mu.Unlock()
	bytes, err := f.Do(c.fileAccess(f, m, buf, refusal))
	if err == nil {
		f.mu.Lock()
		f.split = &splitAccess{m, bytes}
		f.mu.Unlock()
	}
	return err
}

func (f *file) end(m manner, s *status) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.split == nil || f.split.manner != m {
		return errs.New(errs.IO, "no split collective call of this kind has begun on %q", f.name)
	}
	s.set(fileStatus(f.split.bytes))
	f.split = nil
	return nil
}
