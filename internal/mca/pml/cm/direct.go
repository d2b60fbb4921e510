package cm

import (
	"github.com/covey-mpi/covey/internal/base/goruntime"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/mtl"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// This file implements pml.Direct over an mtl.Direct, for injected sends and for receives that the
// library holds. Over any other mtl, each method declines.

// mayCallDirect reports false if the library is not to be called, or a sleeping waiter would have to be told.
func (m *module) mayCallDirect() bool {
	return m.direct != nil && m.failure == nil && !m.engine.Watched()
}

func (m *module) SendDirect(c *pml.Comm, data []byte, dest, tag int) bool {
	p, context, size := m.peers[c.Peers.Proc(dest).Rank], c.ContextOf(dest), int64(len(data))
	if p == nil || p.sends > 0 || !m.mayCallDirect() || !m.mayInject(p, context, size) ||
		!m.direct.InjectDirect(p.rank, m.envelope(context, c.Rank, tag), data) {
		return false
	}
	m.injected(p, size)
	return true
}

func (m *module) IsendDirect(c *pml.Comm, buf datatype.Buffer, dest, tag int, mode pml.Mode) bool {
	if mode&pml.Synchronous != 0 || !buf.Contiguous() || !m.SendDirect(c, buf.Bytes(), dest, tag) {
		return false
	}
	m.takeFree().CompleteDirect()
	return true
}

// A receive that the library holds cannot be taken back at once, so only one with a request is direct.

func (*module) MaxRecvDirect() int { return -1 }

func (*module) RecvDirect(*pml.Comm, []byte, int, int, int) (request.Status, bool) {
	return request.Empty, false
}

func (*module) ProbeDirect(*pml.Comm, int, int, bool) (status request.Status, found, ok bool) {
	return request.Empty, false, false
}

func (m *module) IrecvDirect(c *pml.Comm, into datatype.Buffer, source, tag int) bool {
	pattern := m.pattern(c, source, tag)
	if !m.mayCallDirect() || len(m.waiting)+len(m.kept) > 0 || c.Context.Index() > m.maxContext ||
		!into.Contiguous() || !m.direct.ReceiveDirect(pattern, into.Bytes(), m.free.id) {
		return false
	}
	o := m.takeFree()
	o.pattern, o.source, o.state = pattern, int32(source), posted
	o.buf.StoreRooted(into)
	goruntime.StoreRooted(&o.comm, c)
	m.contexts[c.Context.Index()].receives++
	return true
}

func (m *module) SpareDirect(*pml.Comm, int) *request.Request {
	if m.free == nil {
		return nil
	}
	return &m.free.Request
}

func (m *module) CompleteDirect(status request.Status) {
	o := m.takeFree()
	o.Status = status
	o.CompleteDirect()
}

// directPolls is how many direct polls in a row may put off what else Poll does.
const directPolls = 16 * lookEvery

func (m *module) PollDirect() (worked, left bool) {
	m.polledDirect++
	if m.direct == nil || m.polledDirect > directPolls || m.woken || len(m.busy)+len(m.stalled)+len(m.claimed)+len(m.waiting)+len(m.borrowers) > 0 {
		return false, true
	}
	for e := m.direct.NextDirect(true); e != nil; e = m.direct.NextDirect(false) {
		if !m.receivedDirect(e) {
			return worked, true
		}
		m.direct.PopDirect()
		worked = true
	}
	return worked, false
}

// receivedDirect is onReceived for a plain receive that has gone well, and that nobody must be told of.
func (m *module) receivedDirect(e *mtl.Event) bool {
	if e.Outcome != mtl.Done || e.Tag&synchronous != 0 || e.Mark != 0 {
		return false
	}
	o := m.operations[e.ID]
	if o.state != posted || o.comm == nil || o.revoked != nil || !o.buf.Contiguous() || !o.Unwatched() || m.contexts[o.comm.Context.Index()].detached {
		return false
	}
	source := m.sourceIn(e.Tag)
	if m.directed {
		source = o.source
	}
	if source == request.AnySource {
		return false // to find a rank in a group may allocate
	}
	m.taken++
	m.Received.Add(e.Size)
	m.contexts[o.comm.Context.Index()].receives--
	o.state, o.Status = idle, request.Status{Source: source, Tag: int32(e.Tag), Bytes: e.Size}
	goruntime.StoreRooted(&o.comm, nil)
	o.CompleteDirect()
	return true
}
