//go:build dlopen && cgo && linux

package dlopen

// #include "calls.h"
import "C"

import (
	"runtime"
	"unsafe"

	"github.com/covey-mpi/covey/mpi/mca"
	"github.com/covey-mpi/covey/mpi/mca/btl"
)

// BTL loads a transport.
func BTL(file File) (btl.Component, error) {
	address, err := table(file)
	if err != nil {
		return btl.Component{}, err
	}
	t := (*C.covey_btl)(address)
	info := describe(file, t.priority, t.params)
	open := func(env mca.Env, _ func()) (btl.Module, error) {
		m := &transport{send: C.covey_btl_send, poll: C.covey_btl_poll}
		if err := m.open(t, nil, info, env); err != nil {
			return nil, err
		}
		return m, nil
	}
	needed := []function{{"open", t.open}, {"connect", t.connect}, {"send", t.send}, {"poll", t.poll}, {"close", t.close}}
	if t.drained != nil {
		needed = append(needed, function{"drop", t.drop})
	}
	return btl.Component{Info: info, Open: open}, require(needed)
}

// transport is a btl.Module, and an external.Direct.
type transport struct {
	module
	send, poll unsafe.Pointer // C functions, which cgo would look up at each use
	next, end  int            // the frame's packets that have not been passed on
}

func (m *transport) Properties() btl.Properties {
	return btl.Properties{Address: m.address, MaxPacket: m.maxPacket, Descriptor: m.descriptor}
}

func (m *transport) Send(rank int, header, payload []byte) bool {
	return m.SendDirect(rank, header, payload)
}

func (m *transport) SendDirect(rank int, header, payload []byte) bool {
	f := m.frame
	f.rank, f.header, f.header_size, f.data, f.size = C.int(rank), at(header), C.size_t(len(header)), at(payload), C.size_t(len(payload))
	sent := m.call(m.send) != 0
	runtime.KeepAlive(header)
	runtime.KeepAlive(payload)
	return sent
}

// Poll sets each field in place, which is faster than copying an Event.
func (m *transport) Poll(events []btl.Event) int {
	m.refill()
	n := min(len(events), m.end-m.next)
	for i := range n {
		from, to := &m.frame.packets[m.next+i], &events[i]
		to.Rank, to.Packet, to.Err = int(from.rank), packetOf(from), reason(from.error)
	}
	m.next += n
	return n
}

// refill polls the component, unless packets of its last poll are left.
func (m *transport) refill() {
	if m.next >= m.end {
		m.next, m.end = 0, max(m.call(m.poll), 0)
	}
}

func packetOf(e *C.covey_btl_event) []byte {
	if e.error != nil || e.packet == nil {
		return nil
	}
	return unsafe.Slice((*byte)(e.packet), e.size)
}

func (m *transport) NextDirect(progress bool) (rank int, packet []byte, ok bool) {
	if progress {
		m.refill()
	}
	if m.next >= m.end {
		return 0, nil, false
	}
	e := &m.frame.packets[m.next]
	return int(e.rank), packetOf(e), true
}

func (m *transport) Drop(rank int) {
	m.frame.rank = C.int(rank)
	m.call(C.covey_btl_drop)
}

func (m *transport) PopDirect()          { m.next++ }
func (m *transport) Arm() bool           { return m.next >= m.end && m.call(C.covey_btl_arm) != 0 }
func (m *transport) Drained() bool       { return m.call(C.covey_btl_drained) != 0 }
func (m *transport) AlwaysDrained() bool { return m.frame.btl.drained == nil }
