//go:build verbs && cgo

package openib

import (
	"fmt"
	"time"

	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/btl/openib/verbs"
)

// depth is how many requests a connection may have in flight.
const depth = 2 * window

// pulse is how often a silent connection is probed. A device says nothing of a peer that has
// died until something is sent to it.
const pulse = 2 * time.Second

// connection joins one of the rank's ports to one of a peer's. The peer's chosen one is its endpoint.
type connection struct {
	way
	module   *module
	peer     *peer
	pair     *verbs.Pair
	fragment int
	ready    bool  // both ends are connected, and neither has failed
	used     bool  // it has been chosen or has brought a packet, so its failure loses the peer
	sender   bool  // it has brought a packet
	err      error // why it failed

	credit    int // packets that this rank may still send
	owed      int // packets that it has consumed, and not yet told the peer of
	posted    int // requests in flight
	waiting   []*transfer
	isStalled bool
	heard     bool // since the last pulse
}

// newConnection returns one for a manager to establish or fail.
func (p *port) newConnection(to remotePort, manager string) (*connection, error) {
	m := p.module
	c := &connection{way: way{p, to.Index, manager}, module: m, peer: m.peer(to.Proc), credit: window}
	if c.peer.err != nil {
		return nil, c.peer.err
	}
	err := p.openQueues()
	if err == nil {
		err = c.renew()
	}
	if err != nil {
		return nil, m.explain(err, "so it cannot connect")
	}
	c.peer.connections = append(c.peer.connections, c)
	if !m.source.Held() {
		m.source = m.env.Engine.Enable(m)
		m.stopHeartbeat = m.env.Engine.Every(pulse, m.probe)
	}
	return c, nil
}

func (c *connection) remote() remotePort { return remotePort{c.peer.proc, c.theirs} }

// renew gives c a fresh queue pair, in place of any that was never connected.
func (c *connection) renew() error {
	pair, err := c.port.queues.NewReliable(depth)
	if err != nil {
		return err
	}
	if c.pair != nil {
		c.closePair()
	}
	c.pair, c.port.byPair[pair.Number] = pair, c
	return nil
}

func (c *connection) closePair() {
	delete(c.port.byPair, c.pair.Number)
	c.pair.Close()
}

// establish says that both queue pairs are connected.
func (c *connection) establish() {
	if c.ready || c.err != nil {
		return
	}
	m := c.module
	c.ready, m.proven[c.way] = true, true
	c.port.activate()
	if c.peer.searching() {
		c.peer.choose()
		m.env.Ready(c.peer.proc)
	}
	m.env.Engine.Nudge()
}

// fail has a later poll deal with err, unless it is nil, once the device has let go of c's requests.
func (c *connection) fail(err error) {
	if err == nil || c.err != nil {
		return
	}
	m := c.module
	c.ready, c.err = false, fmt.Errorf("the connection from %v failed: %w", c.port, err)
	c.pair.Break()
	m.broken = append(m.broken, c)
	if c.peer.searching() {
		c.peer.retry(c, err)
	}
	m.env.Engine.Nudge()
}

// probe writes no bytes to each silent peer. Its device answers, whatever the peer is doing.
func (m *module) probe() {
	for _, p := range m.active {
		for _, c := range p.byPair {
			if c.used && !c.heard && c.posted == 0 && c.hasRoom() {
				c.post(&verbs.Request{Opcode: verbs.Write}, slot{})
			}
			c.heard = false
		}
	}
	m.cache.Sweep()
}

func (c *connection) limits() btl.Limits {
	params := c.module.env.Params
	return btl.Limits{
		Eager: params.Int(eagerLimit), MinFragment: c.fragment, MaxFragment: c.fragment,
		MinRDMA: params.Int(minRDMASize), BufferedRDMA: c.module.fragment, Atomics: c.port.Atomics,
	}
}
