//go:build verbs && cgo

package openib

import (
	"encoding/binary"
	"slices"

	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/mca/btl/openib/verbs"
)

func (m *module) Poll() bool {
	batch := m.collect()
	if len(batch) == 0 {
		return len(m.broken) > 0 && m.report()
	}
	m.arrived = nil
	for i := range batch {
		if batch[i].Received() {
			m.receive(&batch[i])
		} else {
			m.retire(&batch[i])
		}
	}
	if len(m.stalled) > 0 {
		m.unstall()
	}
	m.madeRoom()
	return true
}

// collect returns the oldest completions that have not been dealt with.
func (m *module) collect() []verbs.Completion {
	if len(m.arrived) == 0 {
		var err error
		m.arrived, err = m.queues.Poll(m.batch[:])
		m.failAll(err)
	}
	return m.arrived
}

// failAll is for an error, or nil, of what every connection depends on.
func (m *module) failAll(err error) {
	if err == nil {
		return
	}
	for _, c := range m.byPeer {
		c.fail(err)
	}
}

func (m *module) receive(completion *verbs.Completion) {
	if c := m.byPair[completion.Pair()]; completion.Err() != nil {
		c.fail(completion.Err())
	} else {
		c.consume(m.queues.Packet(completion))
	}
	m.failAll(m.queues.Repost(completion))
}

func (c *connection) consume(packet []byte) {
	c.heard = true
	c.credit += int(binary.LittleEndian.Uint64(packet))
	if len(packet) == creditSize {
		return
	}
	c.owed++
	c.module.Delivered++
	c.module.env.Receiver.Deliver(c.peer, btl.Header{
		A: binary.LittleEndian.Uint64(packet[8:]), B: binary.LittleEndian.Uint64(packet[16:]), C: binary.LittleEndian.Uint64(packet[24:]),
	}, packet[frameSize:])
	if c.owed >= window/2 {
		c.flush()
	}
}

func (m *module) retire(completion *verbs.Completion) {
	s, err := m.slots[completion.ID()], completion.Err()
	c, t := s.connection, s.transfer
	c.fail(err)
	if t != nil && t.old != nil && err == nil {
		*t.old = binary.NativeEndian.Uint64(s.buffer.Bytes)
	}
	m.vacate(completion.ID())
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

// report tells of one failure. It runs when no completion waits, so that the peer's last packets
// come first.
func (m *module) report() bool {
	i := slices.IndexFunc(m.broken, (*connection).drained)
	if i < 0 {
		return false
	}
	c := m.broken[i]
	m.broken = slices.Delete(m.broken, i, i+1)
	for _, t := range c.waiting {
		t.end(c.err)
	}
	c.waiting = nil
	m.unstall()
	m.env.Failed(c.peer, c.err)
	return true
}

func (c *connection) drained() bool { return c.posted == 0 }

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
	m.failAll(m.queues.Arm())
	return len(m.collect()) == 0 && !slices.ContainsFunc(m.broken, (*connection).drained)
}

func (m *module) Disarm() {}
