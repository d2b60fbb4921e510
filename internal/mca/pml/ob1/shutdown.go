package ob1

import (
	"github.com/covey-mpi/covey/internal/mca/bml"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// A process that exits must not look to its peers like one that has crashed.
//
// Within a job, the launcher's last fence sees to that. A rank whose sessions have all ended may exit
// without the fence, so it sends kindMayExit first, and kindResumed if it uses MPI again.
//
// Between jobs there is a handshake. A rank that finalizes sends kindShutdown once all its messages
// have gone, and the peer answers with the same at once. Each side then fails the other with
// bml.ErrFinalized, which ends the receives that still wait for it. A process that starts to wait for the
// rank only afterwards sends kindWatch, and gets the same handshake.
//
// A rank that is also to report the end of its whole job (core/leave.go) fails the peer later: it sends
// kindJobEnd after the handshake, and waits for kindJobEndAck.

func (m *module) WarnOfExit(may bool) {
	news := kindResumed
	if may {
		news = kindMayExit
	}
	for _, p := range m.peers {
		if p != nil && p.warned != may {
			p.warned = may
			m.control(p, news.header())
		}
	}
}

func (m *module) Watched(record *bml.Peer) { m.control(m.peer(record.Proc), kindWatch.header()) }

func (m *module) Leave(farewells pml.Farewells) {
	for proc, farewell := range farewells {
		p := m.peer(proc)
		p.farewell = farewell
		m.startClosing(p)
	}
	// A peer that has been disconnected may yet hold a communicator that this rank has freed. It is
	// told, but nothing waits for its answer.
	for _, proc := range m.table.Used() {
		if p := m.peer(proc); !p.closing && !p.sentShutdown && p.err == nil && p.endpoint != nil {
			p.sentShutdown = p.endpoint.Send(kindShutdown.header(), nil)
		}
	}
}

func (m *module) startClosing(p *peer) {
	p.closing = true
	m.postpone(p)
}

// inHandshake reports whether the rank has work to do for shutDown, or waits for p's answer.
func (p *peer) inHandshake() bool {
	return p.closing && p.err == nil && (!p.sentShutdown || p.farewell != pml.JobFinalizing)
}

func (m *module) onShutdown(p *peer) {
	p.closing, p.gotShutdown, p.record.Finalizing = true, true, true
	if m.connect(p) {
		m.shutDown(p)
	}
	if p.err == nil {
		m.postpone(p)
	}
}

// shutDown takes the handshake with a connected peer as far as it can go.
func (m *module) shutDown(p *peer) {
	if !p.sentShutdown && (p.gotShutdown || m.quiet(p)) {
		p.sentShutdown = p.endpoint.Send(kindShutdown.header(), nil)
	}
	switch {
	case !p.sentShutdown || !p.gotShutdown:
	case p.farewell == pml.RankFinalized:
		m.table.Part(p.record)
	case p.farewell == pml.JobFinalized && !p.sentJobEnd:
		p.sentJobEnd = p.endpoint.Send(kindJobEnd.header(), nil)
	}
}

// onJobEnd follows the handshake, so p has failed, unless this rank is leaving too.
func (m *module) onJobEnd(p *peer) {
	if p.sentShutdown {
		p.endpoint.Send(kindJobEndAck.header(), nil) // there is room, since p has read all before the shutdown
	}
	m.notices(p.proc, []byte{pml.TopicJobs})
}

// quiet reports whether nothing is on its way to or from p.
func (m *module) quiet(p *peer) bool {
	for o := range m.eachTransfer {
		if o.peer == p {
			return false
		}
	}
	return !p.hasDeferred()
}
