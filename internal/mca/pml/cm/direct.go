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
	return m.direct != nil && m.failure == nil && m.streams == 0 && !m.engine.Watched()
}

func (m *module) SendDirect(c *pml.Comm, data []byte, dest, tag int) bool {
	p, context, size := m.peers[c.Peers.Proc(dest).Rank], c.ContextOf(dest), int64(len(data))
	envelope := m.envelope(context, c.Rank, tag)
	if p == nil || p.sends > 0 && !p.history.hasRoom() || !m.mayCallDirect() || !m.mayInject(p, context, size) ||
		!m.direct.InjectDirect(p.rank, envelope, data) {
		return false
	}
	m.injected(p, size)
	if p.sends > 0 {
		p.history.addInPlace(envelope)
	}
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

func (m *module) ProbeDirect(c *pml.Comm, source, tag int, wait bool) (status request.Status, found, ok bool) {
	return pml.ProbeByPeeks(m.engine, m, c, source, tag, wait)
}

// mayMatchDirect reports false if a message of c may be due to an operation that the library does not hold.
func (m *module) mayMatchDirect(c *pml.Comm) bool {
	return m.mayCallDirect() && len(m.waiting)+len(m.kept) == 0 && c.Context.Index() <= m.maxContext
}

func (m *module) PeekDirect(c *pml.Comm, source, tag int) (status request.Status, found, ok bool) {
	if !m.mayMatchDirect(c) || m.free == nil {
		return request.Empty, false, false
	}
	e, ok := m.direct.PeekDirect(m.pattern(c, source, tag), m.free.id)
	if e == nil {
		return request.Empty, false, ok
	}
	status, ok = m.statusDirect(c, int32(source), e)
	status.Bytes += m.restOf(e.Mark)
	return status, ok, ok
}

// statusDirect is operation.status, unless the source would have to be searched for.
func (m *module) statusDirect(c *pml.Comm, source int32, e *mtl.Event) (request.Status, bool) {
	switch {
	case !m.directed:
		source = m.sourceIn(e.Tag)
	case source == request.AnySource && c.Peers.Stride() != 0:
		first := c.Peers.Proc(0).Rank
		source = int32((e.From.Rank() - int(first)) / c.Peers.Stride())
	}
	return request.Status{Source: source, Tag: int32(e.Tag), Bytes: e.Size}, source != request.AnySource
}

func (m *module) IrecvDirect(c *pml.Comm, into datatype.Buffer, source, tag int) bool {
	pattern := m.pattern(c, source, tag)
	if !m.mayMatchDirect(c) || !into.Contiguous() || !m.direct.ReceiveDirect(pattern, into.Bytes(), m.free.id) {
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

// directPolls is how many direct polls in a row may pass with no look for a control message.
const directPolls = 16 * lookEvery

func (m *module) PollDirect() (worked, left bool) {
	m.polledDirect++
	switch {
	case m.woken || m.streams+len(m.busy)+len(m.stalled)+len(m.claimed)+len(m.waiting) > 0:
		return false, true
	case m.direct == nil: // while nothing waits for the network, a wait for a rank of this host can stay direct
		return false, m.tolerated == nil || len(m.tolerated)+m.sends > 0 || m.whenQuiet != nil || m.polledDirect > lookEvery
	case m.polledDirect > directPolls && m.isPollDue():
		return false, true
	}
	return m.takeReceives()
}

// isPollDue reports whether Poll may have a control message or a loan to see to. If not, it starts the count again.
func (m *module) isPollDue() bool {
	if len(m.borrowers)+len(m.kept) > 0 || m.free == nil {
		return true
	}
	if e, ok := m.direct.PeekDirect(mtl.Pattern{Tag: m.control}, m.free.id); e != nil || !ok {
		return true
	}
	m.polledDirect = 0
	return false
}

// takeReceives polls the library, and ends plain receives until it meets any other event.
func (m *module) takeReceives() (worked, left bool) {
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
	if e.Outcome != mtl.Done || e.Tag&m.synchronous != 0 || e.Mark != 0 {
		return false
	}
	o := m.operations[e.ID]
	if o.state != posted || o.comm == nil || o.revoked != nil || !o.buf.Contiguous() || !o.Unwatched() || m.contexts[o.comm.Context.Index()].detached {
		return false
	}
	status, ok := m.statusDirect(o.comm, o.source, e)
	if !ok {
		return false
	}
	m.noteReceived(o.comm, status)
	m.taken++
	m.Received.Add(e.Size)
	m.contexts[o.comm.Context.Index()].receives--
	o.state, o.Status = idle, status
	goruntime.StoreRooted(&o.comm, nil)
	o.CompleteDirect()
	return true
}
