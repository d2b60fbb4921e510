// Package monitoring records a rank's messages for mpirun's --trace and --report. It stands in
// front of whatever carries them, and only in a job that is recorded: the messaging layer, the
// mailboxes of coll sm, and the windows of osc sm. It imports the frameworks and the base.
package monitoring

import (
	"github.com/covey-mpi/covey/internal/base/observe"
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/tools/trace"
)

// Module stands in front of a messaging layer.
type Module struct {
	pml.Module
	recorder *trace.Recorder
	calls    *observe.Calls

	// The engine's lock guards the rest.
	job    uint32
	own    []route // by rank in the job
	others map[pmi.Proc]*route
	posts  uint32     // counts sends and receives, for their Order
	free   []*receive // for reuse
}

// route holds the recorder's indices for a peer, or zeros until they are needed.
type route struct {
	peer      uint32
	transport uint16
}

// Component records a rank's calls and messages, if its mpirun asks for them.
var Component = &core.ToolComponent{Open: open}

func open(in *core.Instance, config *core.Config) (*core.Tool, error) {
	collector := param.Getenv(config.Environ, trace.EnvCollector)
	if collector == "" {
		return nil, nil
	}
	recorder, err := trace.Connect(collector, in.Launcher().Self(), in.Caller)
	if err != nil {
		return nil, err
	}
	job := in.Job()
	m := &Module{recorder: recorder, job: job.ID, own: make([]route, job.Size), others: map[pmi.Proc]*route{}}
	wrap := func(inner pml.Module) pml.Module {
		m.Module, m.calls = inner, in.Calls()
		in.Peers().WrapSlots = m.wrapSlots
		return m
	}
	return &core.Tool{Calls: recorder, WrapPMLLocked: wrap, WrapWindowLocked: m.wrapWindowLocked}, nil
}

func (m *Module) route(proc pmi.Proc) (r *route) {
	switch {
	case proc.Job == m.job:
		r = &m.own[proc.Rank]
	case m.others[proc] == nil:
		r = &route{}
		m.others[proc] = r
	default:
		r = m.others[proc]
	}
	if r.peer == 0 {
		r.peer = m.recorder.Peer(proc)
	}
	return r
}

func classOf(c *pml.Comm, tag int) trace.Class {
	switch {
	case tag < request.AnyTag:
		return trace.Collective
	case c.Owner == pml.OwnedByWindow:
		return trace.OneSided
	}
	return trace.PointToPoint
}

func (m *Module) record(r *trace.Record, message *trace.Message) {
	r.SetMessage(message)
	if r.Class == trace.PointToPoint {
		r.Thread = trace.NoThread
		if t := m.calls.Current(); t != nil {
			r.Thread = int32(t.Index)
		}
	}
	m.recorder.Add(r)
}

func (m *Module) sent(c *pml.Comm, size int64, dest, tag int) {
	proc := c.Peers.Proc(dest)
	to := m.route(proc)
	if to.transport == 0 {
		to.transport = m.recorder.Name(m.Transport(proc))
	}
	m.posts++
	m.record(&trace.Record{Kind: trace.Sent, Class: classOf(c, tag), Name: to.transport},
		&trace.Message{Peer: to.peer, Order: m.posts, Context: uint32(c.ContextOf(dest)), Tag: int32(tag), Bytes: size})
}

// TrySend implements pml.Module.
func (m *Module) TrySend(c *pml.Comm, buf datatype.Buffer, dest, tag int) bool {
	done := m.Module.TrySend(c, buf, dest, tag)
	if done {
		m.sent(c, buf.Size(), dest, tag)
	}
	return done
}

// Isend implements pml.Module.
func (m *Module) Isend(c *pml.Comm, buf datatype.Buffer, dest, tag int, mode pml.Mode) *request.Request {
	r := m.Module.Isend(c, buf, dest, tag, mode)
	m.sent(c, buf.Size(), dest, tag)
	if classOf(c, tag) == trace.PointToPoint {
		s := &send{request: r, recorder: m.recorder, order: m.posts}
		s.Driver = r.Divert(s)
	}
	return r
}

// Irecv implements pml.Module.
func (m *Module) Irecv(c *pml.Comm, buf datatype.Buffer, source, tag int) *request.Request {
	return m.watch(m.Module.Irecv(c, buf, source, tag), c, tag)
}

// Iprobe implements pml.Module. A probe that takes a message counts as its receive.
func (m *Module) Iprobe(c *pml.Comm, source, tag int, take *pml.Message) *request.Request {
	r := m.Module.Iprobe(c, source, tag, take)
	if take == nil {
		return r
	}
	return m.watch(r, c, tag)
}

// send stands in for a request's driver, to record that the message was withdrawn.
type send struct {
	request.Driver
	request  *request.Request
	recorder *trace.Recorder
	order    uint32
}

func (s *send) Recycle() {
	if s.request.Status.Cancelled {
		r := trace.Record{Kind: trace.Cancelled}
		r.SetMessage(&trace.Message{Order: s.order})
		s.recorder.Add(&r)
	}
	s.request.Divert(s.Driver)
	s.Driver.Recycle()
}

// receive stands in for a request's driver, to record the message in the call that collects it.
type receive struct {
	request.Driver
	request        *request.Request
	module         *Module
	comm           *pml.Comm
	context, order uint32
}

func (m *Module) watch(r *request.Request, c *pml.Comm, tag int) *request.Request {
	if classOf(c, tag) != trace.PointToPoint {
		return r
	}
	if len(m.free) == 0 {
		m.free = append(m.free, &receive{module: m})
	}
	w := m.free[len(m.free)-1]
	m.free = m.free[:len(m.free)-1]
	m.posts++
	w.Driver, w.request, w.comm, w.context, w.order = r.Divert(w), r, c, uint32(c.Context), m.posts
	return r
}

func (w *receive) Recycle() {
	m := w.module
	if s := &w.request.Status; s.Source >= 0 && !s.Cancelled {
		from := m.route(w.comm.Peers.Proc(int(s.Source)))
		m.record(&trace.Record{Kind: trace.Received},
			&trace.Message{Peer: from.peer, Order: w.order, Context: w.context, Tag: s.Tag, Bytes: s.Bytes})
	}
	w.request.Divert(w.Driver)
	w.Driver.Recycle()
	m.free = append(m.free, w)
}
