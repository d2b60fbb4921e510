//go:build verbs && cgo

package verbs

// #include "calls.h"
import "C"

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"net/netip"
	"runtime"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Channel carries librdmacm's events for a port.
type Channel struct {
	port    *Port
	channel *C.struct_rdma_event_channel
}

// ID is a listener, or one end of a connection. The pair that it connects stays the caller's.
type ID struct{ id *C.struct_rdma_cm_id }

// resolveTime bounds the search for an address and for a route, in milliseconds.
const resolveTime = 10_000

var loadCM = sync.OnceValue(func() error { return load(func() *C.char { return C.covey_load_rdmacm() }) })

// NewChannel loads librdmacm and opens a channel.
func (p *Port) NewChannel() (*Channel, error) {
	if err := loadCM(); err != nil {
		return nil, err
	}
	channel, err := C.covey_rdma_create_event_channel()
	if channel == nil {
		return nil, failure("rdma_create_event_channel", true, err)
	}
	c := &Channel{p, channel}
	if err := unix.SetNonblock(c.Descriptor(), true); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Descriptor is readable while there are events. It never blocks.
func (c *Channel) Descriptor() int { return int(c.channel.fd) }

// Close follows the Close of every ID.
func (c *Channel) Close() { C.covey_rdma_destroy_event_channel(c.channel) }

// newID returns an ID for which prepare has succeeded.
func (c *Channel) newID(prepare func(*C.struct_rdma_cm_id) error) (ID, error) {
	var id *C.struct_rdma_cm_id
	if status, err := C.covey_rdma_create_id(c.channel, &id, nil, C.RDMA_PS_TCP); status != 0 {
		return ID{}, failure("rdma_create_id", true, err)
	}
	if err := cmp.Or(c.setTrafficClass(id), prepare(id)); err != nil {
		ID{id}.Close()
		return ID{}, err
	}
	return ID{id}, nil
}

func (c *Channel) setTrafficClass(id *C.struct_rdma_cm_id) error {
	if c.port.options.TrafficClass < 0 {
		return nil
	}
	class := C.uint8_t(c.port.options.TrafficClass)
	status, err := C.covey_rdma_set_option(id, C.RDMA_OPTION_ID, C.RDMA_OPTION_ID_TOS, unsafe.Pointer(&class), 1)
	return failure("rdma_set_option", status != 0, err)
}

func socketAddress(ip netip.Addr, port uint16) unsafe.Pointer {
	if ip.Is4() {
		return unsafe.Pointer(&unix.RawSockaddrInet4{Family: unix.AF_INET, Port: networkOrder(port), Addr: ip.As4()})
	}
	return unsafe.Pointer(&unix.RawSockaddrInet6{Family: unix.AF_INET6, Port: networkOrder(port), Addr: ip.As16()})
}

// networkOrder is its own inverse.
func networkOrder(port uint16) uint16 {
	return binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, port))
}

// Listen returns a listener and its address, if ip belongs to the channel's port.
func (c *Channel) Listen(ip netip.Addr) (listener ID, address netip.AddrPort, err error) {
	listener, err = c.newID(func(id *C.struct_rdma_cm_id) error {
		if status, err := C.covey_rdma_bind_addr(id, socketAddress(ip, 0)); status != 0 {
			return failure("rdma_bind_addr", true, err)
		}
		if id.verbs == nil || C.GoString(&id.verbs.device.name[0]) != c.port.Device || int(id.port_num) != c.port.Number {
			return fmt.Errorf("%v is on another port", ip)
		}
		address = netip.AddrPortFrom(ip, networkOrder(uint16(C.covey_rdma_get_src_port(id))))
		status, err := C.covey_rdma_listen(id, 0) // the longest backlog that the kernel allows
		return failure("rdma_listen", status != 0, err)
	})
	return listener, address, err
}

// Resolve starts a connection. AddressResolved follows.
func (c *Channel) Resolve(from netip.Addr, to netip.AddrPort) (ID, error) {
	return c.newID(func(id *C.struct_rdma_cm_id) error {
		status, err := C.covey_rdma_resolve_addr(id, socketAddress(from, 0), socketAddress(to.Addr(), to.Port()), resolveTime)
		return failure("rdma_resolve_addr", status != 0, err)
	})
}

// EventKind says what has happened to an ID.
type EventKind uint32

// The events on the way to a connection, each with the call that answers it.
const (
	AddressResolved EventKind = C.RDMA_CM_EVENT_ADDR_RESOLVED    // Route
	RouteResolved   EventKind = C.RDMA_CM_EVENT_ROUTE_RESOLVED   // Connect
	Requested       EventKind = C.RDMA_CM_EVENT_CONNECT_REQUEST  // Accept or Reject; the ID is new
	Answered        EventKind = C.RDMA_CM_EVENT_CONNECT_RESPONSE // Establish
	Established     EventKind = C.RDMA_CM_EVENT_ESTABLISHED
	Rejected        EventKind = C.RDMA_CM_EVENT_REJECTED
	AddressChanged  EventKind = C.RDMA_CM_EVENT_ADDR_CHANGE // it is only advice
)

func (k EventKind) String() string { return C.GoString(C.covey_rdma_event_str(uint32(k))) }

// Event is a copy of an event.
type Event struct {
	ID
	Kind   EventKind
	Status int
	// These come from the peer.
	Data  []byte // it may be padded with zeros
	Pair  uint32
	reads uint8
}

// Next returns the next event, if there is one.
func (c *Channel) Next() (Event, bool) {
	var event *C.struct_rdma_cm_event
	if C.covey_rdma_get_cm_event(c.channel, &event) != 0 {
		return Event{}, false
	}
	defer C.covey_rdma_ack_cm_event(event)
	peer := (*C.struct_rdma_conn_param)(unsafe.Pointer(&event.param))
	return Event{
		ID: ID{event.id}, Kind: EventKind(event.event), Status: int(event.status),
		Data: C.GoBytes(peer.private_data, C.int(peer.private_data_len)), Pair: uint32(peer.qp_num),
		reads: uint8(min(peer.responder_resources, peer.initiator_depth)),
	}, true
}

// Route looks for the way to the resolved address.
func (e Event) Route() error {
	status, err := C.covey_rdma_resolve_route(e.id, resolveTime)
	return failure("rdma_resolve_route", status != 0, err)
}

// terms describes this end of a connection. Data is pinned, since C finds it through the result.
func terms(p *Pair, reads uint8, data []byte, pinner *runtime.Pinner) *C.struct_rdma_conn_param {
	pinner.Pin(&data[0])
	return &C.struct_rdma_conn_param{
		private_data: unsafe.Pointer(&data[0]), private_data_len: C.uint8_t(len(data)),
		responder_resources: C.uint8_t(reads), initiator_depth: C.uint8_t(reads),
		retry_count: retries, rnr_retry_count: endless, srq: 1, qp_num: C.uint32_t(p.Number),
	}
}

// Connect sends a request with 1 to 56 bytes of data.
func (e Event) Connect(p *Pair, data []byte) error {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	status, err := C.covey_rdma_connect(e.id, terms(p, p.port.Reads, data, &pinner))
	return failure("rdma_connect", status != 0, err)
}

// Accept connects p and answers, with data as for Connect.
func (e Event) Accept(p *Pair, data []byte) error {
	if err := e.start(p); err != nil {
		return err
	}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	status, err := C.covey_rdma_accept(e.id, terms(p, min(p.port.Reads, e.reads), data, &pinner))
	return failure("rdma_accept", status != 0, err)
}

// Reject refuses a request with one byte of data, and closes its ID.
func (e Event) Reject(reason byte) {
	C.covey_rdma_reject(e.id, unsafe.Pointer(&reason), 1)
	e.Close()
}

// Establish connects p, which may then send.
func (e Event) Establish(p *Pair) error {
	if err := e.start(p); err != nil {
		return err
	}
	status, err := C.covey_rdma_establish(e.id)
	return failure("rdma_establish", status != 0, err)
}

func (e Event) start(p *Pair) error {
	for _, state := range startup {
		attr, mask := C.struct_ibv_qp_attr{qp_state: state}, C.int(0)
		if status, err := C.covey_rdma_init_qp_attr(e.id, &attr, &mask); status != 0 {
			return failure("rdma_init_qp_attr", true, err)
		}
		p.tune(&attr, e.reads)
		if err := p.modify(&attr, mask); err != nil {
			return err
		}
	}
	return nil
}

// Close frees the ID and drops its events. Its peer, if it has one, is told.
func (i ID) Close() { C.covey_rdma_destroy_id(i.id) }
