//go:build verbs && cgo

package verbs

// #include "calls.h"
import "C"

import "unsafe"

// Scope says what an asynchronous event means for a port.
type Scope int

// The scopes.
const (
	Harmless     Scope = iota
	PortChanged        // its link or its address has; connections may or may not survive
	PairFailed         // one queue pair has
	DeviceFailed       // or a queue that all pairs share
)

// AsyncEvent is a copy of what a device reports outside any request.
type AsyncEvent struct {
	Scope Scope
	Text  string
	Pair  uint32 // with PairFailed
}

// EventDescriptor is readable while there are asynchronous events. It never blocks.
func (p *Port) EventDescriptor() int { return int(p.context.async_fd) }

// NextEvent returns the next asynchronous event, if there is one.
func (p *Port) NextEvent() (AsyncEvent, bool) {
	var event C.struct_ibv_async_event
	if C.covey_ibv_get_async_event(p.context, &event) != 0 {
		return AsyncEvent{}, false
	}
	defer C.covey_ibv_ack_async_event(&event)
	e, element := AsyncEvent{Text: C.GoString(C.covey_ibv_event_type_str(event.event_type))}, unsafe.Pointer(&event.element)
	switch event.event_type {
	case C.IBV_EVENT_DEVICE_FATAL, C.IBV_EVENT_CQ_ERR, C.IBV_EVENT_SRQ_ERR:
		e.Scope = DeviceFailed
	case C.IBV_EVENT_QP_FATAL, C.IBV_EVENT_QP_REQ_ERR, C.IBV_EVENT_QP_ACCESS_ERR:
		e.Scope, e.Pair = PairFailed, uint32((*(**C.struct_ibv_qp)(element)).qp_num)
	case C.IBV_EVENT_PORT_ERR, C.IBV_EVENT_PORT_ACTIVE, C.IBV_EVENT_LID_CHANGE, C.IBV_EVENT_PKEY_CHANGE:
		if int(*(*C.int)(element)) == p.Number { // a context hears of all the ports of its device
			e.Scope = PortChanged
		}
	}
	return e, true
}
