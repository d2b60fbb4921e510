package capi

import (
	"sync/atomic"

	"github.com/covey-mpi/covey/internal/mca/pml"
)

// pvar is a performance variable: a level of a communicator's, or a total that only grows.
type pvar struct {
	name, category, help string
	class                int32
	read                 func(m *comm) (value uint64, ok bool)
}

var bytesRead, bytesWritten atomic.Uint64

var pvars = []pvar{
	{
		"pml_posted_receives", "pml", "Receives and probes that wait for a message on a communicator.", abiTPvarClassLevel,
		func(m *comm) (uint64, bool) {
			posted, _, ok := m.Queues()
			return uint64(posted), ok
		},
	},
	{
		"pml_unexpected_messages", "pml", "Messages that wait for a receive on a communicator.", abiTPvarClassLevel,
		func(m *comm) (uint64, bool) {
			_, unexpected, ok := m.Queues()
			return uint64(unexpected), ok
		},
	},
	{
		"pml_early_receives", "pml", "Receives and probes that came before their message.", abiTPvarClassCounter,
		func(*comm) (uint64, bool) {
			if tools.rank == nil {
				return 0, true
			}
			return tools.rank.Posts()
		},
	},
	{
		"pml_messages_sent", "pml", "Sends that this rank has started.", abiTPvarClassCounter,
		func(*comm) (uint64, bool) { return traffic().Sent.Messages, true },
	},
	{
		"pml_bytes_sent", "pml", "Bytes of the sends that this rank has started.", abiTPvarClassAggregate,
		func(*comm) (uint64, bool) { return traffic().Sent.Bytes, true },
	},
	{
		"pml_messages_received", "pml", "Messages that this rank has received.", abiTPvarClassCounter,
		func(*comm) (uint64, bool) { return traffic().Received.Messages, true },
	},
	{
		"pml_bytes_received", "pml", "Bytes of the messages that this rank has received.", abiTPvarClassAggregate,
		func(*comm) (uint64, bool) { return traffic().Received.Bytes, true },
	},
	{
		"io_bytes_read", "io", "Bytes that this rank's calls have read from files.", abiTPvarClassAggregate,
		func(*comm) (uint64, bool) { return bytesRead.Load(), true },
	},
	{
		"io_bytes_written", "io", "Bytes that this rank's calls have written to files.", abiTPvarClassAggregate,
		func(*comm) (uint64, bool) { return bytesWritten.Load(), true },
	},
}

func traffic() pml.Traffic {
	if tools.rank == nil {
		return pml.Traffic{}
	}
	return tools.rank.Traffic()
}

// level reports whether v is bound to a communicator, always runs, and cannot be written.
func (v *pvar) level() bool { return v.class == abiTPvarClassLevel }

type pvarSession struct{ members map[handle]*pvarHandle }

// pvarHandle has the value held, plus what its variable has gained since mark while it runs.
type pvarHandle struct {
	*pvar
	comm       *comm
	running    bool
	held, mark uint64
}

// settle brings held up to date.
func (p *pvarHandle) settle() int {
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

func (*call) mpiTPvarGetNum(n *int32) int { return give(n, int32(len(pvars))) }

func (*call) mpiTPvarGetIndex(name *byte, class int, index *int32) int {
	return giveIndex(index, name, pvars, func(v pvar) string {
		if int(v.class) != class {
			return "\x00" // which no C string is
		}
		return v.name
	})
}

func (*call) mpiTPvarGetInfo(index int, name *byte, nameRoom, verbosity, class *int32, datatype, enum *handle,
	desc *byte, descRoom, bind, readOnly, continuous, atomically *int32,
) int {
	if outside(pvars, index) {
		return abiTErrInvalidIndex
	}
	v := &pvars[index]
	offerString(name, nameRoom, v.name)
	offerString(desc, descRoom, v.help)
	offer(verbosity, abiTVerbosityUserBasic)
	offer(class, v.class)
	offer(datatype, abiUnsignedLongLong)
	offer(enum, abiTEnumNull)
	if offer(bind, abiTBindNoObject); v.level() {
		offer(bind, abiTBindMpiComm)
	}
	offer(readOnly, truth(v.level()))
	offer(continuous, truth(v.level()))
	offer(atomically, truth(!v.level()))
	return 0
}

func (*call) mpiTPvarSessionCreate(out *handle) int {
	return giveHandle(out, &pvarSession{map[handle]*pvarHandle{}})
}

func (*call) mpiTPvarSessionFree(h *handle) int {
	if !freeHandle[pvarSession](h) {
		return abiTErrInvalidSession
	}
	return 0
}

func (*call) mpiTPvarHandleAlloc(session handle, index int, object uintptr, out *handle, count *int32) int {
	s := toolObject[pvarSession](session)
	switch {
	case s == nil:
		return abiTErrInvalidSession
	case outside(pvars, index):
		return abiTErrInvalidIndex
	case out == nil:
		return abiTErrInvalid
	}
	p := &pvarHandle{pvar: &pvars[index], running: pvars[index].level()}
	if h := optional[handle](object); p.level() && h != nil {
		p.comm = commOf(*h)
	}
	if p.level() && p.comm == nil {
		return abiTErrInvalid
	}
	if code := p.settle(); code != 0 {
		return code
	}
	tools.next++
	*out = firstPage + tools.next
	s.members[*out] = p
	offer(count, 1)
	return 0
}

func (*call) mpiTPvarHandleFree(session handle, h *handle) int {
	s := toolObject[pvarSession](session)
	switch {
	case s == nil:
		return abiTErrInvalidSession
	case h == nil || s.members[*h] == nil:
		return abiTErrInvalidHandle
	}
	delete(s.members, *h)
	return give(h, abiTPvarHandleNull)
}

// withPvar acts on a handle whose value is up to date. A level gets the refusal instead, if there is one.
func withPvar(session, h handle, refusal int, act func(p *pvarHandle) int) int {
	s := toolObject[pvarSession](session)
	switch {
	case s == nil:
		return abiTErrInvalidSession
	case s.members[h] == nil:
		return abiTErrInvalidHandle
	case s.members[h].level() && refusal != 0:
		return refusal
	}
	if code := s.members[h].settle(); code != 0 {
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
	s := toolObject[pvarSession](session)
	if s == nil || h != abiTPvarAllHandles {
		return withPvar(session, h, refusal, act)
	}
	for member := range s.members {
		withPvar(session, member, refusal, act)
	}
	return 0
}

func (*call) mpiTPvarStart(session, h handle) int {
	return changePvars(session, h, abiTErrPvarNoStartstop, func(p *pvarHandle) { p.running = true })
}

func (*call) mpiTPvarStop(session, h handle) int {
	return changePvars(session, h, abiTErrPvarNoStartstop, func(p *pvarHandle) { p.running = false })
}

func (*call) mpiTPvarReset(session, h handle) int {
	return changePvars(session, h, abiTErrPvarNoWrite, func(p *pvarHandle) { p.held = 0 })
}

func (*call) mpiTPvarRead(session, h handle, buf uintptr) int {
	return withPvar(session, h, 0, func(p *pvarHandle) int { return give(optional[uint64](buf), p.held) })
}

func (*call) mpiTPvarReadreset(session, h handle, buf uintptr) int {
	return withPvar(session, h, abiTErrPvarNoWrite, func(p *pvarHandle) int {
		code := give(optional[uint64](buf), p.held)
		if code == 0 {
			p.held = 0
		}
		return code
	})
}

func (*call) mpiTPvarWrite(session, h handle, buf uintptr) int {
	return withPvar(session, h, abiTErrPvarNoWrite, func(p *pvarHandle) int {
		if buf < firstPage {
			return abiTErrInvalid
		}
		return give(&p.held, *optional[uint64](buf))
	})
}
