package monitoring

import (
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/osc"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/tools/trace"
)

// direct records the data that moves through shared memory with no messaging layer.
type direct struct {
	recorder  *trace.Recorder
	class     trace.Class
	transport uint16
}

func (m *Module) direct(class trace.Class) direct {
	return direct{m.recorder, class, m.recorder.Name("sm")}
}

func (d *direct) moved(kind trace.Kind, peer uint32, size int64) {
	r := trace.Record{Kind: kind, Class: d.class, Name: d.transport}
	r.SetMessage(&trace.Message{Peer: peer, Bytes: size})
	d.recorder.Add(&r)
}

func (m *Module) wrapSlots(proc pmi.Proc, inner btl.Slots) btl.Slots {
	return &slots{inner, m.direct(trace.Collective), m.route(proc).peer}
}

type slots struct {
	btl.Slots
	direct
	peer uint32
}

func (s *slots) Wake(size int) {
	s.Slots.Wake(size)
	s.moved(trace.Sent, s.peer, int64(size))
}

func (m *Module) wrapWindowLocked(inner osc.Module, c *core.Comm) osc.Module {
	w := &window{Module: inner, direct: m.direct(trace.OneSided)}
	for _, proc := range c.RemoteGroup().Procs() {
		w.peers = append(w.peers, m.route(proc).peer)
	}
	w.bypassed = w.access
	return w
}

type window struct {
	osc.Module
	direct
	peers    []uint32                       // by rank
	bypassed func(osc.Op, int, int64, bool) // access, bound once
}

func (w *window) Start(a osc.Access, done *request.Request) error {
	a.Bypassed = w.bypassed // m records messages anyway
	return w.Module.Start(a, done)
}

func (w *window) access(o osc.Op, rank int, size int64, fetches bool) {
	if !o.Reads() {
		w.moved(trace.Sent, w.peers[rank], size)
	}
	if fetches {
		w.moved(trace.Fetched, w.peers[rank], size)
	}
}
