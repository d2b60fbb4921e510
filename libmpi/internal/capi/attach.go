package capi

import (
	"sync"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/core"
)

// attachment is a program's buffer for buffered sends, which detaching gives back.
type attachment struct {
	address uintptr
	size    int64
}

var (
	attached attachment // to the process
	attachMu sync.Mutex // guards every attachment
)

// attach serves a call whose argument i is the address, with the size after it.
func (c *call) attach(a *attachment, b *core.SendBuffer, i int) error {
	address, size := c.address(i), c.number(i+1)
	limit := size
	if address == abiBufferAutomatic {
		size, limit = 0, core.Unlimited
	} else if address < firstPage && size > 0 {
		c.fail(errs.Buffer, i, "is %#x, but its size is %d", address, size)
		return c.err
	}
	attachMu.Lock()
	defer attachMu.Unlock()
	if err := b.Attach(limit); err != nil {
		return err
	}
	*a = attachment{address, size}
	return nil
}

func (a *attachment) detach(b *core.SendBuffer, address *uintptr, size sized) error {
	attachMu.Lock()
	*address = a.address
	size.set(a.size)
	*a = attachment{}
	attachMu.Unlock()
	return b.Detach()
}

func flush(b *core.SendBuffer) error {
	_, err := b.Flush().Wait()
	return err
}

func (c *call) mpiBufferAttach(uintptr, int64) error {
	return c.attach(&attached, awaitRank().SendBuffer(), 0)
}

func (*call) mpiBufferDetach(address *uintptr, size sized) error {
	return attached.detach(awaitRank().SendBuffer(), address, size)
}

func (*call) mpiBufferFlush() error { return flush(awaitRank().SendBuffer()) }

func (c *call) mpiBufferIflush(out *handle) error {
	return c.publish(awaitRank().SendBuffer().Flush(), nil, out)
}

func (c *call) mpiCommAttachBuffer(m *comm, _ uintptr, _ int64) error {
	return c.attach(&m.attached, m.SendBuffer(), 1)
}

func (*call) mpiCommDetachBuffer(m *comm, address *uintptr, size sized) error {
	return m.attached.detach(m.SendBuffer(), address, size)
}

func (*call) mpiCommFlushBuffer(m *comm) error { return flush(m.SendBuffer()) }

func (c *call) mpiCommIflushBuffer(m *comm, out *handle) error {
	return c.publish(m.SendBuffer().Flush(), nil, out)
}

func (c *call) mpiSessionAttachBuffer(s *session, _ uintptr, _ int64) error {
	return c.attach(&s.attached, s.SendBuffer(), 1)
}

func (*call) mpiSessionDetachBuffer(s *session, address *uintptr, size sized) error {
	return s.attached.detach(s.SendBuffer(), address, size)
}

func (*call) mpiSessionFlushBuffer(s *session) error { return flush(s.SendBuffer()) }

func (c *call) mpiSessionIflushBuffer(s *session, out *handle) error {
	return c.publish(s.SendBuffer().Flush(), nil, out)
}
