package capi

import (
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
)

func (c *call) mpiSend(buf datatype.Buffer, dest, tag int, m *comm) error {
	return m.Typed().Send(buf, c.describer(), dest, tag, core.Standard)
}

func (c *call) mpiRsend(buf datatype.Buffer, dest, tag int, m *comm) error {
	return m.Typed().Send(buf, c.describer(), dest, tag, core.Standard)
}

func (c *call) mpiSsend(buf datatype.Buffer, dest, tag int, m *comm) error {
	if wasBegun(dest) {
		return finishBegun(dest, nil)
	}
	return m.Typed().Send(buf, c.describer(), dest, tag, core.Synchronous)
}

func (c *call) mpiBsend(buf datatype.Buffer, dest, tag int, m *comm) error {
	return m.Typed().Send(buf, c.describer(), dest, tag, core.Buffered)
}

func (c *call) mpiIsend(buf datatype.Buffer, dest, tag int, m *comm, out *handle) error {
	ref, err := m.Typed().Isend(buf, c.describer(), dest, tag, core.Standard)
	return c.publish(ref, err, out)
}

func (c *call) mpiIrsend(buf datatype.Buffer, dest, tag int, m *comm, out *handle) error {
	ref, err := m.Typed().Isend(buf, c.describer(), dest, tag, core.Standard)
	return c.publish(ref, err, out)
}

func (c *call) mpiIssend(buf datatype.Buffer, dest, tag int, m *comm, out *handle) error {
	ref, err := m.Typed().Isend(buf, c.describer(), dest, tag, core.Synchronous)
	return c.publish(ref, err, out)
}

func (c *call) mpiIbsend(buf datatype.Buffer, dest, tag int, m *comm, out *handle) error {
	ref, err := m.Typed().Isend(buf, c.describer(), dest, tag, core.Buffered)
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
	p, err := m.Typed().SendInit(buf, c.describer(), dest, tag, mode)
	var direct *transfer
	if buf.Direct() {
		direct = &transfer{comm: m, buf: buf, peer: dest, tag: tag, sends: true, mode: mode}
	}
	return c.publishPersistent(p, err, direct, out)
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

func (c *call) sendrecv(m *comm, x *core.Exchange, s *status) error {
	if wasBegun(x.Source) {
		return finishBegun(x.Source, s)
	}
	result, err := m.Typed().Sendrecv(x, c.describer())
	s.set(result)
	return err
}

func (c *call) isendrecv(m *comm, x *core.Exchange, h *handle) error {
	ref, err := m.Typed().Isendrecv(x, c.describer())
	return c.publish(ref, err, h)
}
