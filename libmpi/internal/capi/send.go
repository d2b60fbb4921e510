package capi

import (
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
)

func (c *call) mpiSend(buf datatype.Buffer, dest, tag int, m *comm) error {
	if checker != nil {
		return c.checked(m.Comm).Send(buf, dest, tag, core.Standard)
	}
	return m.Send(buf, dest, tag, core.Standard)
}

func (c *call) mpiRsend(buf datatype.Buffer, dest, tag int, m *comm) error {
	return c.messenger(m).Send(buf, dest, tag, core.Standard)
}

func (c *call) mpiSsend(buf datatype.Buffer, dest, tag int, m *comm) error {
	return c.messenger(m).Send(buf, dest, tag, core.Synchronous)
}

func (c *call) mpiBsend(buf datatype.Buffer, dest, tag int, m *comm) error {
	return c.messenger(m).Send(buf, dest, tag, core.Buffered)
}

func (c *call) mpiIsend(buf datatype.Buffer, dest, tag int, m *comm, out *handle) error {
	if checker != nil {
		return c.mpiIrsend(buf, dest, tag, m, out)
	}
	ref, err := m.Isend(buf, dest, tag, core.Standard)
	return c.publish(ref, err, out)
}

func (c *call) mpiIrsend(buf datatype.Buffer, dest, tag int, m *comm, out *handle) error {
	ref, err := c.messenger(m).Isend(buf, dest, tag, core.Standard)
	return c.publish(ref, err, out)
}

func (c *call) mpiIssend(buf datatype.Buffer, dest, tag int, m *comm, out *handle) error {
	ref, err := c.messenger(m).Isend(buf, dest, tag, core.Synchronous)
	return c.publish(ref, err, out)
}

func (c *call) mpiIbsend(buf datatype.Buffer, dest, tag int, m *comm, out *handle) error {
	ref, err := c.messenger(m).Isend(buf, dest, tag, core.Buffered)
	return c.publish(ref, err, out)
}

func (c *call) mpiSendInit(buf datatype.Buffer, dest, tag int, m *comm, out *handle) error {
	return c.sendInit(buf, dest, tag, m, core.Standard, out)
}

func (c *call) mpiRsendInit(buf datatype.Buffer, dest, tag int, m *comm, out *handle) error {
	return c.sendInit(buf, dest, tag, m, core.Standard, out)
}

func (c *call) mpiSsendInit(buf datatype.Buffer, dest, tag int, m *comm, out *handle) error {
	return c.sendInit(buf, dest, tag, m, core.Synchronous, out)
}

func (c *call) mpiBsendInit(buf datatype.Buffer, dest, tag int, m *comm, out *handle) error {
	return c.sendInit(buf, dest, tag, m, core.Buffered, out)
}

func (c *call) sendInit(buf datatype.Buffer, dest, tag int, m *comm, mode core.Mode, out *handle) error {
	if err := m.CheckSend(dest, tag); err != nil {
		return err
	}
	via := c.messenger(m)
	return newPersistent(m, out, func() (request.Ref, error) { return via.Isend(buf, dest, tag, mode) })
}

func exchange(out datatype.Buffer, dest, sendTag int, in datatype.Buffer, source, recvTag int) *core.Exchange {
	return &core.Exchange{Send: out, Dest: dest, SendTag: sendTag, Recv: in, Source: source, RecvTag: recvTag}
}

func replacement(buf datatype.Buffer, dest, sendTag, source, recvTag int) *core.Exchange {
	return &core.Exchange{Dest: dest, SendTag: sendTag, Recv: buf, Source: source, RecvTag: recvTag, Replace: true}
}

func (c *call) mpiSendrecv(out datatype.Buffer, dest, sendTag int, in datatype.Buffer, source, recvTag int, m *comm, s *status) error {
	return c.sendrecv(m, exchange(out, dest, sendTag, in, source, recvTag), s)
}

func (c *call) mpiSendrecvReplace(buf datatype.Buffer, dest, sendTag, source, recvTag int, m *comm, s *status) error {
	return c.sendrecv(m, replacement(buf, dest, sendTag, source, recvTag), s)
}

func (c *call) mpiIsendrecv(out datatype.Buffer, dest, sendTag int, in datatype.Buffer, source, recvTag int, m *comm, h *handle) error {
	return c.isendrecv(m, exchange(out, dest, sendTag, in, source, recvTag), h)
}

func (c *call) mpiIsendrecvReplace(buf datatype.Buffer, dest, sendTag, source, recvTag int, m *comm, h *handle) error {
	return c.isendrecv(m, replacement(buf, dest, sendTag, source, recvTag), h)
}

func (c *call) sendrecv(m *comm, x *core.Exchange, s *status) (err error) {
	var result request.Status
	if checker != nil {
		result, err = c.checked(m.Comm).Sendrecv(*x)
	} else {
		result, err = m.Sendrecv(x)
	}
	s.set(result)
	return err
}

func (c *call) isendrecv(m *comm, x *core.Exchange, h *handle) error {
	if checker != nil {
		ref, err := c.checked(m.Comm).Isendrecv(*x)
		return c.publish(ref, err, h)
	}
	ref, err := m.Isendrecv(x)
	return c.publish(ref, err, h)
}
