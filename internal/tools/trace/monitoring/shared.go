package monitoring

import (
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/osc"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/tools/trace"
)

// bypass records the data that moves through shared memory with no messaging layer.
type bypass struct {
	recorder  *trace.Recorder
	class     trace.Class
	transport uint16
}

func (m *Module) bypass(class trace.Class) bypass {
	return bypass{m.recorder, class, m.recorder.Name("sm")}
}

func (b *bypass) moved(kind trace.Kind, peer uint32, size int64) {
	r := trace.Record{Kind: kind, Class: b.class, Name: b.transport}
	r.SetMessage(&trace.Message{Peer: peer, Bytes: size})
	b.recorder.Add(&r)
}

func (m *Module) wrapSlots(proc pmi.Proc, inner btl.Slots) btl.Slots {
	return &slots{inner, m.bypass(trace.Collective), m.route(proc).peer}
}

type slots struct {
	btl.Slots
	bypass
	peer uint32
}

func (s *slots) Wake(size int) {
	s.Slots.Wake(size)
	s.moved(trace.Sent, s.peer, int64(size))
}

func (m *Module) wrapWindowLocked(inner osc.Module, c *core.Comm) osc.Module {
	w := &window{Module: inner, bypass: m.bypass(trace.OneSided)}
	for _, proc := range c.RemoteGroup().Procs() {
		w.peers = append(w.peers, m.route(proc).peer)
	}
	w.bypassed = w.access
	return w
}

type window struct {
	osc.Module
	bypass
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
