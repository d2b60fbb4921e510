package mpit

import (
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// pvar is a performance variable: a level of a communicator's, or a total that only grows.
type pvar struct {
	name, category, help string
	class                int32
	read                 func(m *core.Comm) (value uint64, ok bool)
}

var bytesRead, bytesWritten atomic.Uint64

var pvars = []pvar{
	{
		"pml_posted_receives", "pml", "Receives and probes that wait for a message on a communicator.", abiTPvarClassLevel,
		func(m *core.Comm) (uint64, bool) {
			posted, _, ok := m.Queues()
			return uint64(posted), ok
		},
	},
	{
		"pml_unexpected_messages", "pml", "Messages that wait for a receive on a communicator.", abiTPvarClassLevel,
		func(m *core.Comm) (uint64, bool) {
			_, unexpected, ok := m.Queues()
			return uint64(unexpected), ok
		},
	},
	{
		"pml_early_receives", "pml", "Receives and probes that came before their message.", abiTPvarClassCounter,
		func(*core.Comm) (uint64, bool) {
			if state.rank == nil {
				return 0, true
			}
			return state.rank.Posts()
		},
	},
	{
		"pml_messages_sent", "pml", "Sends that this rank has started.", abiTPvarClassCounter,
		func(*core.Comm) (uint64, bool) { return traffic().Sent.Messages, true },
	},
	{
		"pml_bytes_sent", "pml", "Bytes of the sends that this rank has started.", abiTPvarClassAggregate,
		func(*core.Comm) (uint64, bool) { return traffic().Sent.Bytes, true },
	},
	{
		"pml_messages_received", "pml", "Messages that this rank has received.", abiTPvarClassCounter,
		func(*core.Comm) (uint64, bool) { return traffic().Received.Messages, true },
	},
	{
		"pml_bytes_received", "pml", "Bytes of the messages that this rank has received.", abiTPvarClassAggregate,
		func(*core.Comm) (uint64, bool) { return traffic().Received.Bytes, true },
	},
	{
		"io_bytes_read", "io", "Bytes that this rank's calls have read from files.", abiTPvarClassAggregate,
		func(*core.Comm) (uint64, bool) { return bytesRead.Load(), true },
	},
	{
		"io_bytes_written", "io", "Bytes that this rank's calls have written to files.", abiTPvarClassAggregate,
		func(*core.Comm) (uint64, bool) { return bytesWritten.Load(), true },
	},
}

func traffic() pml.Traffic {
	if state.rank == nil {
		return pml.Traffic{}
	}
	return state.rank.Traffic()
}

// level reports whether v is bound to a communicator, always runs, and cannot be written.
func (v *pvar) level() bool { return v.class == abiTPvarClassLevel }

type pvarSession struct{ members map[handle]*pvarHandle }

// pvarHandle has the value held, plus what its variable has gained since mark while it runs.
type pvarHandle struct {
	*pvar
	comm       *core.Comm
	running    bool
	held, mark uint64
}

// update brings held up to date.
func (p *pvarHandle) update() int {
	now, ok := p.read(p.comm)
	if !ok {
		return abiTErrNotAccessible
	}
	if p.running {
		p.held += now - p.mark
	}
	p.mark = now
	return 0
}

func (functions) PvarGetNum(n *int32) int { return store(n, int32(len(pvars))) }

func (functions) PvarGetIndex(name *byte, class int, index *int32) int {
	return storeIndex(index, name, pvars, func(v pvar) string {
		if int(v.class) != class {
			return "\x00" // which no C string is
		}
		return v.name
	})
}

func (functions) PvarGetInfo(index int, name *byte, nameLen, verbosity, class *int32, datatype, enum *handle,
	desc *byte, descLen, bind, readOnly, continuous, atomically *int32,
) int {
	if outside(pvars, index) {
		return abiTErrInvalidIndex
	}
	v := &pvars[index]
	storeString(name, nameLen, v.name)
	storeString(desc, descLen, v.help)
	storeOptional(verbosity, abiTVerbosityUserBasic)
	storeOptional(class, v.class)
	storeOptional(datatype, abiUnsignedLongLong)
	storeOptional(enum, abiTEnumNull)
	binding, level := int32(abiTBindNoObject), int32(0)
	if v.level() {
		binding, level = abiTBindMpiComm, 1
	}
	storeOptional(bind, binding)
	storeOptional(readOnly, level)
	storeOptional(continuous, level)
	storeOptional(atomically, 1-level)
	return 0
}

func (functions) PvarSessionCreate(out *handle) int {
	return newHandle(out, &pvarSession{map[handle]*pvarHandle{}})
}

func (functions) PvarSessionFree(h *handle) int {
	return freeHandle[pvarSession](h, abiTErrInvalidSession)
}

func (functions) PvarHandleAlloc(session handle, index int, object uintptr, out *handle, count *int32) int {
	s := lookup[pvarSession](session)
	switch {
	case s == nil:
		return abiTErrInvalidSession
	case outside(pvars, index):
		return abiTErrInvalidIndex
	case out == nil:
		return abiTErrInvalid
	}
	p := &pvarHandle{pvar: &pvars[index], running: pvars[index].level()}
	if h := Pointer[handle](object); p.level() && h != nil {
		p.comm = host.Comm(*h)
	}
	if p.level() && p.comm == nil {
		return abiTErrInvalid
	}
	if code := p.update(); code != 0 {
		return code
	}
	state.next++
	*out = firstPage + state.next
	s.members[*out] = p
	storeOptional(count, 1)
	return 0
}

func (functions) PvarHandleFree(session handle, h *handle) int {
	s := lookup[pvarSession](session)
	switch {
	case s == nil:
		return abiTErrInvalidSession
	case h == nil || s.members[*h] == nil:
		return abiTErrInvalidHandle
	}
	delete(s.members, *h)
	return store(h, abiTPvarHandleNull)
}

// withPvar acts on a handle whose value is up to date. A level gets the refusal instead, if there is one.
func withPvar(session, h handle, refusal int, act func(p *pvarHandle) int) int {
	s := lookup[pvarSession](session)
	switch {
	case s == nil:
		return abiTErrInvalidSession
	case s.members[h] == nil:
		return abiTErrInvalidHandle
	case s.members[h].level() && refusal != 0:
		return refusal
	}
	if code := s.members[h].update(); code != 0 {
		return code
	}
	return act(s.members[h])
}

// changePvars also takes MPI_T_PVAR_ALL_HANDLES, and then passes over those that refuse.
func changePvars(session, h handle, refusal int, change func(p *pvarHandle)) int {
	act := func(p *pvarHandle) int {
		change(p)
		return 0
	}
	s := lookup[pvarSession](session)
	if s == nil || h != abiTPvarAllHandles {
		return withPvar(session, h, refusal, act)
	}
	for member := range s.members {
		withPvar(session, member, refusal, act)
	}
	return 0
}

func (functions) PvarStart(session, h handle) int {
	return changePvars(session, h, abiTErrPvarNoStartstop, func(p *pvarHandle) { p.running = true })
}

func (functions) PvarStop(session, h handle) int {
	return changePvars(session, h, abiTErrPvarNoStartstop, func(p *pvarHandle) { p.running = false })
}

func (functions) PvarReset(session, h handle) int {
	return changePvars(session, h, abiTErrPvarNoWrite, func(p *pvarHandle) { p.held = 0 })
}

func (functions) PvarRead(session, h handle, buf uintptr) int {
	return withPvar(session, h, 0, func(p *pvarHandle) int { return store(Pointer[uint64](buf), p.held) })
}

func (functions) PvarReadreset(session, h handle, buf uintptr) int {
	return withPvar(session, h, abiTErrPvarNoWrite, func(p *pvarHandle) int {
		code := store(Pointer[uint64](buf), p.held)
		if code == 0 {
			p.held = 0
		}
		return code
	})
}

func (functions) PvarWrite(session, h handle, buf uintptr) int {
	return withPvar(session, h, abiTErrPvarNoWrite, func(p *pvarHandle) int {
		if buf < firstPage {
			return abiTErrInvalid
		}
		return store(&p.held, *Pointer[uint64](buf))
	})
}
