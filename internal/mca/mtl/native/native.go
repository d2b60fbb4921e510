//go:build (ofi || ucx) && cgo

package native

/*
#cgo CFLAGS: -Wall -Werror
#cgo LDFLAGS: -Wl,--as-needed -ldl
#include <stdlib.h>
#include "native.h"

// Addresses come as integers, which spares each call cgo's search for Go pointers.
#define M ((covey_mtl *)m)
#define DATA (void *)data, size

static int do_connect(uintptr_t m, const void *address, uint64_t *peer) { return M->connect(M, address, peer); }

// START makes a call that starts a send or a receive of data in the slot s.
#define START(m, id, call) \
    COVEY_IN_GPU_CONTEXT(m); \
    covey_slot *s = covey_mtl_slot(m, id); \
    if (m->next.transient) s->transient = (void *)data, s->transient_size = size; \
    s->stream = m->next.stream, s->stream_size = size; \
    int result = call; \
    m->next = (__typeof__(m->next)){0}; \
    return result

static int do_send(uintptr_t m, uint64_t peer, uint64_t tag, uintptr_t data, size_t size, uint32_t id) {
    START(M, id, M->send(M, peer, tag, DATA, s));
}
static int do_send_synchronous(uintptr_t m, uint64_t peer, uint64_t tag, uintptr_t data, size_t size, uint32_t id) {
    START(M, id, M->send_synchronous(M, peer, tag, DATA, s));
}
static int do_send_marked(uintptr_t m, uint64_t peer, uint64_t tag, uint32_t mark, uintptr_t data, size_t size, uint32_t id) {
    START(M, id, M->send_marked(M, peer, tag, mark, DATA, s));
}
static void do_cancel(uintptr_t m, uint32_t id) { M->cancel(M, covey_mtl_slot(M, id)); }
static bool do_arm(uintptr_t m) {
    COVEY_IN_GPU_CONTEXT(M);
    return !M->first && M->arm(M) && !M->first;
}
static const char *do_explain(uintptr_t m, int code) { return M->explain(code); }

// These are for goruntime.CallC. They find their other arguments in the table.
static int do_inject(covey_mtl *m) {
    COVEY_IN_GPU_CONTEXT(m);
    return m->inject(m, m->call.peer, m->call.tag, (void *)m->call.data, m->call.size);
}
static int do_receive(covey_mtl *m) {
    uintptr_t data = m->call.data;
    size_t size = m->call.size;
    START(m, m->call.id, (s->peer = m->call.peer, m->receive(m, m->call.tag, m->call.ignore, DATA, s)));
}
static int do_take(covey_mtl *m) {
    uintptr_t data = m->call.data;
    size_t size = m->call.size;
    START(m, m->call.id, m->take(m, DATA, s));
}
static int do_peek(covey_mtl *m) {
    COVEY_IN_GPU_CONTEXT(m);
    covey_slot *s = covey_mtl_slot(m, m->call.id);
    s->peer = m->call.peer;
    int outcome = m->peek(m, m->call.tag, m->call.ignore, m->call.claim, s);
    m->call.found = s->event;
    return outcome;
}
static int do_progress(covey_mtl *m) {
    COVEY_IN_GPU_CONTEXT(m);
    return m->progress(m);
}
static int do_call(void *function, covey_mtl *m) { return ((int (*)(covey_mtl *))function)(m); }
static void *take_function(void) { return do_take; }
static void *peek_function(void) { return do_peek; }
static void *progress_function(void) { return do_progress; }
static void *inject_function(void) { return do_inject; }
static void *receive_function(void) { return do_receive; }

static void do_close(uintptr_t m) {
    M->close(M);
    for (size_t i = 0; i < M->slot_count; i++) free(M->slots[i]);
    free(M->slots);
    free(M);
}
*/
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/goruntime"
	"github.com/covey-mpi/covey/internal/mca/accelerator"
	"github.com/covey-mpi/covey/internal/mca/mtl"
)

// These C functions are for goruntime.CallC.
var functions = struct{ inject, receive, take, peek, progress unsafe.Pointer }{
	C.inject_function(), C.receive_function(), C.take_function(), C.peek_function(), C.progress_function(),
}

type module struct {
	table       C.uintptr_t
	state       *C.covey_mtl // the same
	failure     mtl.Event    // of the library's progress, if it has failed
	skipped     int          // how many polls in a row have not called the library
	properties  mtl.Properties
	peers       []C.uint64_t // by rank: the library's name for it plus one, or zero
	address     func(rank int) ([]byte, error)
	admit       func([]byte) bool // see Open
	gpu         *accelerator.Device
	gpuMemories []*gpuMemory // the least recently used first
	streams     int          // while there are any, the library may call Go
	regions     map[*region]bool

	// UCX does not say how long a message it can inject, and each refusal wastes a call. So after
	// one, the next few messages that are at least as long are not tried.
	unsureInject         int // see covey_mtl
	refusedSize, untried int
}

const untriedAfterRefusal = 256

// Open returns the module of a covey_mtl that came from calloc, or the problem that the
// component met while it filled that in. Admit is that of an rcache.Guard, or nil if the table has no forget.
func Open(env mtl.Env, component string, table unsafe.Pointer, problem string, admit func([]byte) bool) (mtl.Module, error) {
	t := (*C.covey_mtl)(table)
	m := &module{table: C.uintptr_t(uintptr(table)), state: t, address: env.Address, admit: admit}
	if problem != "" {
		m.Close()
		return nil, errors.New(problem)
	}
	if t.name != nil {
		component += " (" + C.GoString(t.name) + ")"
	}
	m.unsureInject = int(t.unsure_inject)
	m.peers = make([]C.uint64_t, env.Job.Size)
	m.properties = mtl.Properties{
		Name: component, Address: C.GoBytes(t.address, C.int(t.address_size)), TagBits: int(t.tag_bits),
		MaxInject: int64(t.max_inject), MaxMessage: int64(t.max_message), Descriptor: int(t.descriptor),
		Directed: bool(t.directed), MarkBits: int(t.mark_bits),
	}
	if t.mark_bits > 0 {
		m.properties.SendMarked = m.sendMarked
	}
	if t.register_gpu != nil && env.GPUs {
		m.properties.UseGPU = m.useGPU
	}
	if t.takes_streams {
		m.properties.UseStream = m.useStream
	}
	if t.transfer != nil {
		m.properties.RDMA, m.properties.Atomics = m, bool(t.atomics)
	}
	if t.send_synchronous != nil {
		m.properties.SendSynchronous = m.sendSynchronous
	}
	return m, nil
}

func (m *module) Properties() mtl.Properties { return m.properties }

func (m *module) Explain(code mtl.Outcome) error {
	return fmt.Errorf("mtl %s: %s", m.properties.Name, C.GoString(C.do_explain(m.table, C.int(code))))
}

func (m *module) check(result C.int) error {
	switch result {
	case C.COVEY_DONE:
		return nil
	case C.COVEY_AGAIN:
		return mtl.ErrAgain
	}
	return m.Explain(mtl.Outcome(result))
}

func (m *module) Connect(rank int) error {
	if m.peers[rank] != 0 {
		return nil
	}
	address, err := m.address(rank)
	if err != nil {
		return err
	}
	var peer C.uint64_t
	if err := m.check(C.do_connect(m.table, unsafe.Pointer(unsafe.SliceData(address)), &peer)); err != nil {
		return err
	}
	m.peers[rank] = peer + 1
	return nil
}

// at returns the address of data that is on no goroutine's stack, having come through an interface.
func at(data []byte) C.uintptr_t { return C.uintptr_t(uintptr(unsafe.Pointer(unsafe.SliceData(data)))) }

// lend is at for the data of a send or a receive, which the library may register.
func (m *module) lend(data []byte) C.uintptr_t {
	if next := &m.state.next; m.admit != nil && !next.on_gpu && next.stream == 0 {
		next.transient = C.bool(!m.admit(data))
	}
	return at(data)
}

// call is goruntime.CallC where that is safe.
func (m *module) call(function unsafe.Pointer) C.int {
	if m.streams > 0 {
		return C.do_call(function, m.state)
	}
	return C.int(goruntime.CallC(function, unsafe.Pointer(m.state)))
}

func (m *module) Inject(rank int, tag uint64, data []byte) bool {
	return m.streams == 0 && m.InjectDirect(rank, tag, data)
}

func (m *module) InjectDirect(rank int, tag uint64, data []byte) bool {
	if m.untried > 0 && len(data) >= m.refusedSize {
		m.untried--
		return false
	}
	call := &m.state.call
	call.peer, call.tag, call.data, call.size = m.peers[rank]-1, C.uint64_t(tag), at(data), C.size_t(len(data))
	sent := goruntime.CallC(functions.inject, unsafe.Pointer(m.state)) != 0
	runtime.KeepAlive(data)
	if !sent && m.unsureInject > 0 && len(data) >= m.unsureInject {
		m.refusedSize, m.untried = len(data), untriedAfterRefusal
	}
	return sent
}

func (m *module) Send(rank int, tag uint64, data []byte, id mtl.ID) error {
	return m.check(C.do_send(m.table, m.peers[rank]-1, C.uint64_t(tag), m.lend(data), C.size_t(len(data)), C.uint32_t(id)))
}

func (m *module) sendSynchronous(rank int, tag uint64, data []byte, id mtl.ID) error {
	return m.check(C.do_send_synchronous(m.table, m.peers[rank]-1, C.uint64_t(tag), m.lend(data), C.size_t(len(data)), C.uint32_t(id)))
}

func (m *module) sendMarked(rank int, tag uint64, mark uint32, data []byte, id mtl.ID) error {
	return m.check(C.do_send_marked(m.table, m.peers[rank]-1, C.uint64_t(tag), C.uint32_t(mark), m.lend(data), C.size_t(len(data)), C.uint32_t(id)))
}

// connectSender gives the library the address of a sender, which it needs in order to match by it.
func (m *module) connectSender(from mtl.Sender) error {
	if from == mtl.Anyone {
		return nil
	}
	return m.Connect(from.Rank())
}

// peerOf returns what covey_slot.peer holds for a sender.
func (m *module) peerOf(from mtl.Sender) C.uint64_t {
	if from == mtl.Anyone {
		return 0
	}
	return m.peers[from.Rank()]
}

func (m *module) Receive(p mtl.Pattern, data []byte, id mtl.ID) error {
	if err := m.connectSender(p.From); err != nil {
		m.state.next = C.covey_mtl{}.next
		return err
	}
	m.lend(data)
	m.setReceive(p, data, id)
	return m.check(m.call(functions.receive))
}

func (m *module) ReceiveDirect(p mtl.Pattern, data []byte, id mtl.ID) bool {
	return m.setReceive(p, data, id) && goruntime.CallC(functions.receive, unsafe.Pointer(m.state)) == C.COVEY_DONE
}

// setReceive sets the arguments of a receive or a peek. It reports false if their sender is not connected.
func (m *module) setReceive(p mtl.Pattern, data []byte, id mtl.ID) bool {
	call := &m.state.call
	call.peer = m.peerOf(p.From)
	call.tag, call.ignore, call.data, call.size, call.id = C.uint64_t(p.Tag), C.uint64_t(p.Ignore), at(data), C.size_t(len(data)), C.uint32_t(id)
	return p.From == mtl.Anyone || call.peer != 0
}

func (m *module) Cancel(id mtl.ID) { C.do_cancel(m.table, C.uint32_t(id)) }

func (m *module) Peek(p mtl.Pattern, claim bool, id mtl.ID) (mtl.Event, bool, error) {
	if err := m.connectSender(p.From); err != nil {
		return mtl.Event{}, false, err
	}
	m.setReceive(p, nil, id)
	m.state.call.claim = C.bool(claim)
	outcome := m.call(functions.peek)
	if outcome < 0 {
		return mtl.Event{}, false, m.Explain(mtl.Outcome(outcome))
	}
	return *m.found(), outcome == C.COVEY_DONE, nil
}

func (m *module) found() *mtl.Event { return (*mtl.Event)(unsafe.Pointer(&m.state.call.found)) }

func (m *module) PeekDirect(p mtl.Pattern, id mtl.ID) (*mtl.Event, bool) {
	if !m.setReceive(p, nil, id) {
		return nil, false
	}
	m.state.call.claim = false
	if outcome := goruntime.CallC(functions.peek, unsafe.Pointer(m.state)); outcome != C.COVEY_DONE {
		return nil, outcome > 0
	}
	return m.found(), true
}

func (m *module) Take(data []byte, id mtl.ID) error {
	call := &m.state.call
	call.data, call.size, call.id = m.lend(data), C.size_t(len(data)), C.uint32_t(id)
	return m.check(m.call(functions.take))
}

// maxSkipped keeps operations that end at once from starving those that need the library's progress.
const maxSkipped = 16

func (m *module) Poll(events []mtl.Event) (int, error) {
	if m.streams > 0 && m.failure.Outcome == mtl.Done {
		m.failure.Outcome = mtl.Outcome(min(m.call(functions.progress), 0))
	}
	e := m.NextDirect(m.streams == 0)
	if e == &m.failure {
		return 0, m.Explain(e.Outcome)
	}
	n := 0
	for ; n < len(events) && e != nil; n++ {
		events[n] = *e
		m.PopDirect()
		e = m.NextDirect(false)
	}
	return n, nil
}

// NextDirect leaves the library alone while there are events already, such as that of a receive whose message was there.
func (m *module) NextDirect(progress bool) *mtl.Event {
	if progress && m.failure.Outcome == mtl.Done {
		m.skipped++
		if m.state.first == nil || m.skipped > maxSkipped {
			m.skipped = 0
			m.failure.Outcome = mtl.Outcome(min(goruntime.CallC(functions.progress, unsafe.Pointer(m.state)), 0))
		}
	}
	switch {
	case m.failure.Outcome < mtl.Done:
		return &m.failure
	case m.state.first == nil:
		return nil
	}
	return (*mtl.Event)(unsafe.Pointer(&m.state.first.event))
}

func (m *module) PopDirect() { goruntime.StoreRooted(&m.state.first, m.state.first.next) }

func (m *module) Arm() bool { return bool(C.do_arm(m.table)) }

func (m *module) Close() {
	m.dropGPUMemories(func(*gpuMemory) bool { return true })
	for r := range m.regions {
		r.release()
	}
	C.do_close(m.table)
}
