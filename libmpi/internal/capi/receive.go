package capi

import (
	"sync"
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
)

func (c *call) mpiRecv(buf datatype.Buffer, source, tag int, m *comm, s *status) error {
	if wasBegun(source) {
		return finishBegun(source, s)
	}
	result, err := m.Typed().Recv(buf, c.describer(), source, tag)
	s.set(result)
	return err
}

func (c *call) mpiIrecv(buf datatype.Buffer, source, tag int, m *comm, out *handle) error {
	ref, err := m.Typed().Irecv(buf, c.describer(), source, tag)
	return c.publish(ref, err, out)
}

func (c *call) mpiRecvInit(buf datatype.Buffer, source, tag int, m *comm, out *handle) error {
	p, err := m.Typed().RecvInit(buf, c.describer(), source, tag)
	var direct *transfer
	if buf.Direct() {
		direct = &transfer{comm: m, buf: buf, peer: source, tag: tag}
	}
	return c.publishPersistent(p, err, direct, out)
}

func (c *call) mpiProbe(source, tag int, m *comm, s *status) error {
	_, err := c.probe(source, tag, m, true, nil, s)
	return err
}

func (c *call) mpiIprobe(source, tag int, m *comm, flag *int32, s *status) (err error) {
	*flag, err = c.probe(source, tag, m, false, nil, s)
	return err
}

func (c *call) mpiMprobe(source, tag int, m *comm, out *handle, s *status) error {
	_, err := c.claim(source, tag, m, true, out, s)
	return err
}

func (c *call) mpiImprobe(source, tag int, m *comm, flag *int32, out *handle, s *status) (err error) {
	*flag, err = c.claim(source, tag, m, false, out, s)
	return err
}

func (c *call) probe(source, tag int, m *comm, wait bool, take *core.Message, s *status) (flag int32, err error) {
	found, result, err := m.Typed().Probe(source, tag, wait, take)
	if found {
		s.set(result)
	}
	return truth(found), err
}

type message struct {
	*core.Message
	comm    *comm
	handle  handle
	claimed atomic.Bool // the program holds the handle
}

var (
	messages = table[message]{tag: tagMessage}
	// spareMessage serves one direct probe after another, since those cannot add a handle to the table.
	spareMessage     atomic.Pointer[message]
	makeSpareMessage sync.Once
)

func (x *message) publish() (err error) {
	x.handle, err = messages.add(x)
	return err
}

func (c *call) claim(source, tag int, m *comm, wait bool, out *handle, s *status) (flag int32, err error) {
	makeSpareMessage.Do(func() {
		if x := (&message{Message: instance.NewMessage()}); observed.Load() == nil && x.publish() == nil {
			spareMessage.Store(x)
		}
	})
	x := &message{Message: new(core.Message), comm: m}
	flag, err = c.probe(source, tag, m, wait, x.Message, s)
	switch {
	case flag == 0:
		*out = abiMessageNull
	case source == abiProcNull:
		*out = abiMessageNoProc
	default:
		x.claimed.Store(true)
		err = x.publish()
		*out = x.handle
	}
	return flag, err
}

// receiveClaimed starts to receive the message in argument 3.
func (c *call) receiveClaimed(buf datatype.Buffer, h *handle) (request.Ref, error) {
	if err := notRunning(); err != nil {
		return request.Ref{}, err
	}
	if *h == abiMessageNoProc {
		*h = abiMessageNull
		return awaitRank().Self().Irecv(buf, abiProcNull, abiAnyTag)
	}
	x := messages.get(*h)
	if x == nil || !x.claimed.Load() {
		c.badHandle(errs.Request, 3, *h, abiMessageNull, "message")
		return request.Ref{}, c.err
	}
	*h, c.on = abiMessageNull, &x.comm.reporter
	ref, err := x.comm.Typed().Imrecv(x.Message, buf, c.describer())
	x.comm = nil
	x.claimed.Store(false)
	if x != spareMessage.Load() {
		messages.remove(x.handle)
	}
	return ref, err
}

func (c *call) mpiMrecv(buf datatype.Buffer, h *handle, s *status) error {
	ref, err := c.receiveClaimed(buf, h)
	if err != nil {
		return err
	}
	result, err := ref.Wait()
	s.set(result)
	return err
}

func (c *call) mpiImrecv(buf datatype.Buffer, h, out *handle) error {
	ref, err := c.receiveClaimed(buf, h)
	return c.publish(ref, err, out)
}
