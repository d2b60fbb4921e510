//go:build verbs && cgo

package openib

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/btl/openib/verbs"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// Whether a port leads to a peer shows only by trying. A rank starts on its ways to a peer one after
// another, and sends all its packets on the first connection that is made. If none is, the next
// transport serves the peer.
//
// The peer chooses for its own packets, and may choose a connection that this rank has stopped waiting
// for. So a connection is never given up for being slow, and packets are received on all of them.

const (
	// headStart is how long one way is tried alone, before the next is tried beside it.
	headStart = time.Second
	// A way that fails is tried maxTries times, with retryPause before whichever way comes next.
	maxTries   = 3
	retryPause = 100 * time.Millisecond
)

// way is one of this rank's ports, one of a peer's, and the manager that is to connect them.
type way struct {
	port    *port
	theirs  uint8
	manager string
}

// remotePort names a port of a peer.
type remotePort struct {
	pmi.Proc
	Index uint8
}

// peer is what the rank has of another.
type peer struct {
	module      *module
	proc        pmi.Proc
	connections []*connection
	chosen      *connection // the one for this rank's packets
	err         error       // a connection that was in use has failed

	// The search for a connection.
	address  *address // nil until it starts
	untried  []way
	tries    map[way]int
	reasons  []string
	timer    *time.Timer
	deadline time.Time // zero while there are untried ways
	gaveUp   bool
}

func (m *module) peer(proc pmi.Proc) *peer {
	if m.peers[proc] == nil {
		m.peers[proc] = &peer{module: m, proc: proc, tries: map[way]int{}}
	}
	return m.peers[proc]
}

// Reach needs the address even of a peer that has connected, for the size of its buffers.
func (m *module) Reach(proc pmi.Proc, published string) (btl.Endpoint, error) {
	switch {
	case proc == m.env.Self:
		return btl.Endpoint{}, errors.New("it is this process, which needs btl self")
	case published == "":
		return btl.Endpoint{}, btl.ErrNeedsAddress
	}
	p := m.peer(proc)
	if p.address == nil {
		theirs := new(address)
		if json.Unmarshal([]byte(published), theirs) != nil || theirs.Fragment <= 0 {
			return btl.Endpoint{}, errors.New("its address cannot be read")
		}
		p.address = theirs
		p.untried = p.findWays()
		p.search()
	}
	p.choose()
	switch c := p.chosen; {
	case c != nil:
		return btl.Endpoint{Sender: c, Limits: c.limits(), RDMA: c}, nil
	case !p.gaveUp || p.err != nil: // a poll will report the second
		return btl.Endpoint{}, btl.ErrPending
	}
	err := errors.New(strings.Join(p.reasons, ", "))
	if !m.gaveUp {
		m.gaveUp = true
		m.warn("cannot reach %v, and leaves such peers to the next transport, which may be slower: %v", proc, err)
	}
	return btl.Endpoint{}, err
}

// findWays returns the ways to the peer. Those that have led to other peers come first. Then come all
// pairs of ports with their best manager, by this rank's order of ports and the likeness of addresses.
func (p *peer) findWays() (ways []way) {
	m, reason := p.module, "its ports are on other networks or in other partitions"
	for _, own := range m.ports {
		for i, theirs := range p.address.Ports {
			if !own.MayReach(theirs.Port) {
				continue
			}
			reason = "it has opened none of this rank's connection managers"
			for _, manager := range own.managers {
				if theirs.Managers[manager.name] != nil {
					ways = append(ways, way{own, uint8(i), manager.name})
				}
			}
		}
	}
	if ways == nil {
		p.note(reason)
	}
	likeness := func(w way) int { return commonPrefix(w.port.Address, p.address.Ports[w.theirs].Port) }
	slices.SortStableFunc(ways, func(a, b way) int {
		return cmp.Or(trueFirst(m.proven[a], m.proven[b]), cmp.Compare(a.place(), b.place()),
			cmp.Compare(a.port.index, b.port.index), cmp.Compare(likeness(b), likeness(a)))
	})
	return ways
}

// place returns that of the way's manager among those of its port.
func (w way) place() int {
	return slices.IndexFunc(w.port.managers, func(manager openManager) bool { return manager.name == w.manager })
}

// commonPrefix counts the bytes with which two IP addresses both start. InfiniBand's GIDs say nothing by that.
func commonPrefix(a, b verbs.Address) (n int) {
	for a.Ethernet && n < len(a.GID) && a.GID[n] == b.GID[n] {
		n++
	}
	return n
}

func (p *peer) searching() bool {
	return p.address != nil && p.chosen == nil && !p.gaveUp && p.err == nil
}

// choose ends the search if a connection has been made.
func (p *peer) choose() {
	i := slices.IndexFunc(p.connections, func(c *connection) bool { return c.ready })
	if !p.searching() || i < 0 {
		return
	}
	m, c := p.module, p.connections[i]
	p.chosen, c.used, c.fragment = c, true, min(m.fragment, p.address.Fragment)
	if m.env.Params.Verbose(btl.Name) {
		m.warn("reaches %v from %v by %s, with %d of its ways tried", p.proc, c.port, c.manager, len(p.tries))
	}
}

// search starts on the next way, or waits for those that it has started on, or gives up.
func (p *peer) search() {
	p.choose()
	for p.searching() && len(p.untried) > 0 {
		w := p.untried[0]
		p.untried, p.deadline = p.untried[1:], time.Time{}
		p.tries[w]++
		err := w.port.managers[w.place()].dial(remotePort{p.proc, w.theirs}, p.address.Ports[w.theirs])
		if err == nil {
			p.searchAfter(headStart)
			return
		}
		p.note(fmt.Sprintf("from %v by %s: %v", w.port, w.manager, err))
	}
	if !p.searching() {
		return
	}
	if p.deadline.IsZero() {
		p.deadline = time.Now().Add(p.module.patience())
	}
	pending := slices.DeleteFunc(slices.Clone(p.connections), func(c *connection) bool { return c.err != nil })
	if left := time.Until(p.deadline); left > 0 && len(pending) > 0 {
		p.searchAfter(left)
		return
	}
	for _, c := range pending {
		p.note(fmt.Sprintf("from %v by %s: no answer in %v (%s)", c.port, c.manager, p.module.patience(), connectTimeout.Name))
	}
	p.gaveUp = true
}

// patience returns how long to wait after the last way's head start. If the ports have led to no
// peer, and one search has already failed, later ones do not wait as long again.
func (m *module) patience() time.Duration {
	if m.gaveUp && len(m.proven) == 0 {
		return headStart
	}
	return time.Duration(m.env.Params.Int(connectTimeout)) * time.Second
}

// searchAfter goes on with the search later, and then has Reach called if it has ended.
func (p *peer) searchAfter(delay time.Duration) {
	if p.timer != nil {
		p.timer.Reset(delay)
		return
	}
	p.timer = p.module.after(delay, func() {
		if !p.searching() {
			return
		}
		p.search()
		if !p.searching() {
			p.module.env.Ready(p.proc)
			p.module.env.Engine.Nudge()
		}
	})
}

// retry follows the failure of a connection that the search may have been waiting for.
func (p *peer) retry(c *connection, err error) {
	p.note(fmt.Sprintf("from %v by %s: %v", c.port, c.manager, err))
	if p.tries[c.way] < maxTries && !slices.Contains(p.untried, c.way) && int(c.theirs) < len(p.address.Ports) {
		p.untried = append(p.untried, c.way)
	}
	p.searchAfter(retryPause)
}

func (p *peer) note(reason string) {
	if !slices.Contains(p.reasons, reason) {
		p.reasons = append(p.reasons, reason)
	}
}
