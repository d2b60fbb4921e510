//go:build verbs && cgo

package openib

import (
	"fmt"
	"time"

	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/btl/openib/verbs"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// depth is how many requests a connection may have in flight.
const depth = 2 * window

// pulse is how often a silent connection is probed. A device says nothing of a peer that has
// died until something is sent to it.
const pulse = 2 * time.Second

// connection is the endpoint for a peer.
type connection struct {
	module   *module
	peer     pmi.Proc
	pair     *verbs.Pair
	fragment int
	ready    bool  // both ends are connected, and neither has failed
	err      error // why it failed
	deadline *time.Timer

	credit    int // packets that this rank may still send
	owed      int // packets that it has consumed, and not yet told the peer of
	posted    int // requests in flight
	waiting   []*transfer
	isStalled bool
	heard     bool // since the last pulse
}

// newConnection starts the clock for a manager.
func (m *module) newConnection(peer pmi.Proc) *connection {
	c := &connection{module: m, peer: peer, credit: window}
	m.byPeer[peer] = c
	limit := time.Duration(m.env.Params.Int(connectTimeout)) * time.Second
	c.deadline = m.after(limit, func() {
		if !c.ready {
			c.fail(fmt.Errorf("it has not answered in %v (btl_openib_connect_timeout)", limit))
		}
	})
	if !m.source.Held() {
		m.source = m.env.Engine.Enable(m)
		m.heartbeat = m.after(pulse, m.probe)
	}
	c.renew()
	return c
}

// renew gives c a fresh queue pair, in place of any that was never connected, or fails it.
func (c *connection) renew() {
	m := c.module
	pair, err := m.queues.NewReliable(depth)
	if err != nil {
		c.fail(m.explain(err, "so it cannot connect"))
		return
	}
	if c.pair != nil {
		delete(m.byPair, c.pair.Number)
		c.pair.Close()
	}
	c.pair, m.byPair[pair.Number] = pair, c
}

// establish says that both queue pairs are connected.
func (c *connection) establish() {
	if c.ready || c.err != nil {
		return
	}
	c.ready = true
	c.deadline.Stop()
	c.flush()
	c.module.madeRoom()
	c.module.env.Engine.Nudge()
}

// fail has a later poll report err, unless it is nil, once the device has let go of c's requests.
func (c *connection) fail(err error) {
	if err == nil || c.err != nil {
		return
	}
	m := c.module
	c.ready, c.err = false, fmt.Errorf("the connection from %v failed: %w", m.port, err)
	c.deadline.Stop()
	if c.pair != nil {
		c.pair.Break()
	}
	m.broken = append(m.broken, c)
	m.env.Engine.Nudge()
}

// probe writes no bytes to each silent peer. Its device answers, whatever the peer is doing.
func (m *module) probe() {
	for _, c := range m.byPeer {
		if !c.heard && c.posted == 0 && c.hasRoom() {
			c.post(&verbs.Request{Opcode: verbs.Write}, slot{})
		}
		c.heard = false
	}
	m.heartbeat.Reset(pulse)
}

func (c *connection) limits() btl.Limits {
	params := c.module.env.Params
	return btl.Limits{
		Eager: params.Int(eagerLimit), MinFragment: c.fragment, MaxFragment: c.fragment,
		MinRDMA: params.Int(minRDMASize),
	}
}
