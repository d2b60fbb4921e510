package ob1

import (
	"errors"
	"slices"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// guest is a peer in another job. A farewell is the last packet in each direction: one that
// finalizes sends it, and the other answers.
type guest struct {
	peer
	connected   bool
	said, heard bool // a farewell
}

// lobby holds the guests. It is polled while there are farewells to send or to wait for.
type lobby struct {
	module  *module
	env     btl.Env
	choices []*btl.Component
	doors   *btl.Doors // nil until they are first needed
	guests  map[pmi.Proc]*guest
	source  progress.Token
	leaving *operation
}

func (m *module) Doors() *btl.Doors {
	l := &m.lobby
	if l.doors == nil {
		l.doors = btl.NewDoors(l.env, l.choices)
	}
	return l.doors
}

func (m *module) guest(proc pmi.Proc) *guest {
	l := &m.lobby
	if l.guests[proc] == nil {
		l.guests[proc], m.wary = &guest{peer: m.newPeer(proc)}, true
	}
	return l.guests[proc]
}

// everyPeer returns the peers of every job, among nils.
func (m *module) everyPeer() []*peer {
	peers := slices.Clip(m.peers)
	for _, g := range m.lobby.guests {
		peers = append(peers, &g.peer)
	}
	return peers
}

func (m *module) isGuest(proc pmi.Proc) bool {
	return proc.Job != m.job && proc != m.lobby.env.PMI.Self()
}

func (m *module) reach(proc pmi.Proc) (btl.Endpoint, string, error) {
	if m.isGuest(proc) {
		return m.Doors().Reach(proc)
	}
	return m.transports.Reach(proc)
}

// name returns what errors call a peer.
func (m *module) name(proc pmi.Proc) string {
	if proc.Job == m.lobby.env.PMI.Self().Job {
		return proc.String() + " of the job"
	}
	return proc.String() + " of another job"
}

func (m *module) Welcome(cards []btl.Card) (btl.Card, error) {
	var places []uint64
	for _, card := range cards {
		if m.isGuest(card.Proc) {
			places = append(places, card.Place)
		}
	}
	return m.Doors().Open(places)
}

func (m *module) Meet(cards []btl.Card) {
	members := m.members()
	for _, card := range cards {
		if m.isGuest(card.Proc) {
			m.Doors().Admit(card)
			m.guest(card.Proc).connected, members[card.Proc] = true, true
		}
	}
	m.prune(members)
}

func (m *module) Part(parted *group.Group) {
	members := m.members()
	for _, proc := range parted.Procs() {
		if g := m.lobby.guests[proc]; g != nil && !members[proc] {
			g.connected = false
		}
	}
	m.prune(members)
}

// members returns the guests that are in a communicator.
func (m *module) members() map[pmi.Proc]bool {
	members := map[pmi.Proc]bool{}
	for _, ctx := range m.contexts {
		if ctx.comm != nil && ctx.comm.Spans {
			for _, proc := range ctx.comm.Peers.Procs() {
				members[proc] = m.isGuest(proc)
			}
		}
	}
	return members
}

// prune forgets the guests that nothing refers to. One with a link stays until that ends, since
// the two have counted each other's credit.
func (m *module) prune(members map[pmi.Proc]bool) {
	l := &m.lobby
	for proc, g := range l.guests {
		_, met := m.Doors().Card(proc)
		if !members[proc] && (g.err != nil || met && !g.connected && g.endpoint == nil && g.owed == 0 && !g.heard) {
			delete(l.guests, proc)
			l.doors.Forget(proc)
		}
	}
	m.lost = slices.DeleteFunc(m.lost, func(p *peer) bool { return p.proc.Job != m.job && l.guests[p.proc] == nil })
	m.wary = len(m.lost) > 0 || len(l.guests) > 0 || m.failure != nil
}

func (m *module) Guests() bool {
	members := m.members()
	for proc, g := range m.lobby.guests {
		if g.err == nil && (g.connected || members[proc]) {
			return true
		}
	}
	return false
}

// watch links to the guests that a receive for e waits for, so as to hear of their end. If that
// fails, the next poll ends the receive.
func (m *module) watch(e envelope) {
	ctx := &m.contexts[e.context.Index()]
	if !ctx.comm.Spans {
		return
	}
	first, end := e.source(), e.source()+1
	if first == request.AnySource {
		if ctx.watched {
			return
		}
		ctx.watched, first, end = true, 0, ctx.comm.Peers.Size()
	}
	for rank := first; rank < end; rank++ {
		if proc := ctx.comm.Peers.Proc(rank); m.isGuest(proc) {
			_ = m.connect(m.peer(proc))
		}
	}
}

func (m *module) Leave() *request.Request {
	l, o, members := &m.lobby, m.newOperation(), m.members()
	for proc, g := range l.guests {
		g.connected = g.connected || members[proc]
		if !g.connected && g.err == nil && g.endpoint != nil && !g.said {
			g.said = g.endpoint.Send(kindFarewell.header(), nil) // it may yet hold a communicator that this rank has freed
		}
	}
	l.leaving = o
	l.attend()
	return &o.Request
}

func (m *module) farewell(from pmi.Proc) {
	g := m.guest(from)
	if g.heard = true; !m.lobby.serve(g) {
		m.lobby.attend()
	}
}

func (l *lobby) attend() {
	if !l.source.Held() {
		l.source = l.module.engine.Enable(l)
	}
}

func (l *lobby) Poll() (worked bool) {
	waiting := false
	for _, g := range l.guests {
		if g.err == nil && (g.heard || l.leaving != nil && g.connected) {
			worked = l.serve(g) || worked
			waiting = waiting || g.err == nil
		}
	}
	if waiting {
		return worked
	}
	l.source.Release()
	if o := l.leaving; o != nil {
		l.leaving = nil
		o.Complete()
	}
	return true
}

// serve sends a farewell when its time has come, and reports whether the guest is done with.
func (l *lobby) serve(g *guest) bool {
	m, p := l.module, &g.peer
	if !g.said && m.connect(p) == nil && (g.heard || m.quiet(p)) {
		g.said = p.endpoint.Send(kindFarewell.header(), nil)
	}
	if g.said && g.heard {
		m.lose(p, m.loss(p.proc, nil))
	}
	return p.err != nil
}

func (m *module) quiet(p *peer) bool {
	return !p.isBusy && !slices.ContainsFunc(m.transfers.slots, func(o *operation) bool { return o != nil && o.peer == p })
}

// loss returns the error of the operations with a peer that has gone.
func (m *module) loss(proc pmi.Proc, cause error) error {
	if g := m.lobby.guests[proc]; g != nil && g.heard || m.peer(proc).mayExit {
		cause = pml.ErrLeft
	}
	return errs.New(errs.ProcAborted, "lost %s: %w", m.name(proc), cause)
}

func (p *peer) left() bool { return errors.Is(p.err, pml.ErrLeft) }

func (*lobby) Arm() bool { return true }
func (*lobby) Disarm()   {}

func (l *lobby) close() {
	if l.doors != nil {
		l.Poll()
		l.doors.Close()
	}
}
