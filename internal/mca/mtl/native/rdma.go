//go:build (ofi || ucx) && cgo

package native

/*
#include "native.h"

static int do_expose(covey_mtl *m, uintptr_t data, size_t size, covey_region *out) { return m->expose(m, (void *)data, size, out); }

static void do_withdraw(covey_mtl *m, uintptr_t handle, uintptr_t transient, size_t size) {
    m->withdraw(m, handle);
    if (transient) m->forget((void *)transient, size);
}

static int do_transfer(uintptr_t table, int access, uint64_t peer, uint64_t address, uintptr_t key, uintptr_t local, size_t size,
                       uint64_t operand, uint64_t compare, uint32_t id) {
    covey_mtl *m = (covey_mtl *)table;
    COVEY_IN_GPU_CONTEXT(m);
    covey_slot *s = covey_mtl_slot(m, id);
    s->receiving = false, s->operand = operand, s->compare = compare;
    if (m->next.transient) s->transient = (void *)local, s->transient_size = size;
    m->next.transient = false;
    return m->transfer(m, &(covey_transfer){access, peer, address, (void *)key, (void *)local, size}, s);
}
*/
import "C"

import (
	"unsafe"

	"github.com/covey-mpi/covey/internal/mca/mtl"
)

// region is memory that the library has opened to its peers.
type region struct {
	module    *module
	memory    []byte // which this keeps alive
	transient bool   // the library must forget it at the end
	handle    C.uintptr_t
}

func (m *module) Register(b []byte) (key []byte, release func(), err error) {
	r := &region{module: m, memory: b, transient: m.admit != nil && !m.admit(b)}
	var library C.covey_region
	if err := m.check(C.do_expose(m.state, at(b), C.size_t(len(b)), &library)); err != nil {
		return nil, nil, err
	}
	if m.regions == nil {
		m.regions = map[*region]bool{}
	}
	r.handle, m.regions[r] = library.handle, true
	return C.GoBytes(unsafe.Pointer(&library.key), C.int(library.key_size)), r.release, nil
}

func (r *region) release() {
	if !r.module.regions[r] { // the module has closed
		return
	}
	delete(r.module.regions, r)
	var transient C.uintptr_t
	if r.transient {
		transient = at(r.memory)
	}
	C.do_withdraw(r.module.state, r.handle, transient, C.size_t(len(r.memory)))
}

func (m *module) Start(t *mtl.Transfer, id mtl.ID) error {
	return m.check(C.do_transfer(m.table, C.int(t.Access), m.peers[t.Rank]-1, C.uint64_t(t.Address), at(t.Key), m.lend(t.Local), C.size_t(len(t.Local)),
		C.uint64_t(t.Operand), C.uint64_t(t.Compare), C.uint32_t(id)))
}
