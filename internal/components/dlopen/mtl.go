//go:build dlopen && cgo && linux

package dlopen

// #include "calls.h"
import "C"

import (
	"cmp"
	"errors"
	"runtime"
	"unsafe"

	"github.com/covey-mpi/covey/mpi/mca"
	"github.com/covey-mpi/covey/mpi/mca/mtl"
)

// MTL loads a network.
func MTL(file File) (mtl.Component, error) {
	address, err := table(file)
	if err != nil {
		return mtl.Component{}, err
	}
	t := (*C.covey_mtl)(address)
	info := describe(file, t.priority, t.params)
	open := func(env mca.Env) (mtl.Module, error) {
		m := &network{}
		if err := m.open(nil, t, info, env); err != nil {
			return nil, err
		}
		return m, nil
	}
	return mtl.Component{Info: info, Open: open}, require([]function{
		{"open", t.open}, {"connect", t.connect}, {"send", t.send}, {"receive", t.receive}, {"cancel", t.cancel},
		{"probe", t.probe}, {"take", t.take}, {"poll", t.poll}, {"close", t.close},
	})
}

// network is an mtl.Module. Its caller keeps an operation's data alive.
type network struct{ module }

func (m *network) Properties() mtl.Properties {
	return mtl.Properties{Address: m.address, TagBits: m.tagBits, Descriptor: m.descriptor}
}

func (m *network) start(f unsafe.Pointer, data []byte, id mtl.ID) error {
	m.frame.data, m.frame.size, m.frame.id = at(data), C.size_t(len(data)), C.uint32_t(id)
	started := m.call(f) != 0
	runtime.KeepAlive(data)
	if !started {
		return mtl.ErrAgain
	}
	return nil
}

func (m *network) Inject(rank int, tag uint64, data []byte) bool {
	m.frame.rank, m.frame.tag = C.int(rank), C.uint64_t(tag)
	return m.start(C.covey_mtl_inject, data, 0) == nil
}

func (m *network) Send(rank int, tag uint64, data []byte, id mtl.ID) error {
	m.frame.rank, m.frame.tag = C.int(rank), C.uint64_t(tag)
	return m.start(C.covey_mtl_send, data, id)
}

func (m *network) Receive(tag, ignore uint64, data []byte, id mtl.ID) error {
	m.frame.tag, m.frame.ignore = C.uint64_t(tag), C.uint64_t(ignore)
	return m.start(C.covey_mtl_receive, data, id)
}

func (m *network) Take(data []byte, id mtl.ID) error { return m.start(C.covey_mtl_take, data, id) }

func (m *network) Cancel(id mtl.ID) {
	m.frame.id = C.uint32_t(id)
	m.call(C.covey_mtl_cancel)
}

func (m *network) Probe(tag, ignore uint64, claim bool, id mtl.ID) (mtl.Event, bool) {
	f := m.frame
	f.tag, f.ignore, f.claim, f.id = C.uint64_t(tag), C.uint64_t(ignore), C.bool(claim), C.uint32_t(id)
	if m.call(C.covey_mtl_probe) == 0 {
		return mtl.Event{}, false
	}
	return mtl.Event{Tag: uint64(f.events[0].tag), Size: int64(f.events[0].size)}, true
}

func (m *network) Poll(events []mtl.Event) (int, error) {
	f := m.frame
	f.room = C.int(min(len(events), len(f.events)))
	n := m.call(C.covey_mtl_poll)
	if n < 0 {
		return 0, cmp.Or(reason(f.events[0].error), errors.New("its poll has failed, and gives no reason"))
	}
	for i := range n {
		e := &f.events[i]
		events[i] = mtl.Event{
			ID: mtl.ID(e.id), Tag: uint64(e.tag), Size: int64(e.size),
			Truncated: bool(e.truncated), Cancelled: bool(e.cancelled), Err: reason(e.error),
		}
	}
	return n, nil
}

func (m *network) Arm() bool { return m.call(C.covey_mtl_arm) != 0 }
