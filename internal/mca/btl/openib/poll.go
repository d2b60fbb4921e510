//go:build verbs && cgo

package openib

import (
	"encoding/binary"
	"slices"

	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/btl/openib/verbs"
)

func (m *module) Poll() bool {
	worked := false
	for _, p := range m.active {
		batch := p.collect()
		p.arrived, worked = nil, worked || len(batch) > 0
		for i := range batch {
			if batch[i].Received() {
				p.receive(&batch[i])
			} else {
				m.retire(batch[i].ID(), batch[i].Err())
			}
		}
	}
	if !worked {
		return len(m.broken) > 0 && m.report()
	}
	if len(m.stalled) > 0 {
		m.unstall()
	}
	m.madeRoom()
	return true
}

// collect returns the oldest completions that have not been dealt with.
func (p *port) collect() []verbs.Completion {
	if len(p.arrived) == 0 && p.fatal == nil {
		var err error
		p.arrived, err = p.queues.Poll(p.batch[:])
		p.failAll(err)
	}
	return p.arrived
}

func (p *port) receive(completion *verbs.Completion) {
	switch c, err := p.byPair[completion.Pair()], completion.Err(); {
	case c == nil: // it has been dropped, and this is a buffer that it had taken
	case err != nil:
		c.fail(err)
	default:
		c.consume(p.queues.Packet(completion))
	}
	p.failAll(p.queues.Repost(completion))
}

func (c *connection) consume(packet []byte) {
	c.heard = true
	c.credit += int(binary.LittleEndian.Uint64(packet))
	if len(packet) == creditSize {
		return
	}
	if !c.sender {
		c.sender, c.used = true, true
		c.establish() // the manager may not have heard yet
		c.port.addSender()
	}
	c.owed++
	c.module.Delivered++
	c.module.env.Receiver.Deliver(c.peer.proc, btl.Header{
		A: binary.LittleEndian.Uint64(packet[8:]), B: binary.LittleEndian.Uint64(packet[16:]), C: binary.LittleEndian.Uint64(packet[24:]),
	}, packet[frameSize:])
	if c.owed >= window/2 {
		c.flush()
	}
}

func (m *module) retire(id int, err error) {
	s := m.slots[id]
	c, t := s.connection, s.transfer
	c.fail(err)
	if t != nil && err == nil {
		t.unbuffer(s.buffer.Bytes)
	}
	m.vacate(id)
	switch {
	case t == nil:
	case err != nil:
		t.end(c.err)
	case t.finished():
		t.end(nil)
	default:
		c.submit(t)
	}
}

func (m *module) unstall() {
	m.stalled = slices.DeleteFunc(m.stalled, func(c *connection) bool {
		c.flush()
		c.isStalled = c.backlogged()
		return !c.isStalled
	})
	if len(m.stalled) == 0 {
		m.need.Release()
	}
}

// report deals with one connection that has failed. It runs when no completion waits, so that the peer's
// last packets come first. The peer is lost if the connection was in use, once its others have ended too.
func (m *module) report() bool {
	i := slices.IndexFunc(m.broken, (*connection).drained)
	if i < 0 {
		return false
	}
	c, p := m.broken[i], m.broken[i].peer
	m.broken = slices.Delete(m.broken, i, i+1)
	for id := 0; c.posted > 0; id++ {
		if m.slots[id].connection == c {
			m.retire(id, c.err)
		}
	}
	for _, t := range c.waiting {
		t.end(c.err)
	}
	c.waiting = nil
	m.unstall()
	c.closePair()
	p.connections = slices.DeleteFunc(p.connections, func(other *connection) bool { return other == c })
	if c.used && p.err == nil {
		p.err = c.err
	}
	for _, other := range p.connections {
		other.fail(p.err)
	}
	if p.err != nil && len(p.connections) == 0 {
		m.env.Failed(p.proc, p.err)
	}
	return true
}

// drained reports whether the device will complete no more of c's requests.
func (c *connection) drained() bool { return c.posted == 0 || c.port.fatal != nil }

// madeRoom keeps the engine up for one more poll if a packet was refused, since its sender may
// have had its turn already.
func (m *module) madeRoom() {
	m.refused, m.roomier = false, m.roomier || m.refused
}

func (m *module) Arm() bool {
	if m.roomier {
		m.roomier = false
		return false
	}
	for _, p := range m.active {
		p.failAll(p.queues.Arm())
		if len(p.collect()) > 0 {
			return false
		}
	}
	return !slices.ContainsFunc(m.broken, (*connection).drained)
}

func (m *module) Disarm() {}
