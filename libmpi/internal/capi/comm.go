package capi

import (
	"sync/atomic"
	"unsafe"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/core"
)

type comm struct {
	*core.Comm
	reporter
	labels
	session  *session // nil in the world model
	attached attachment
	group    atomic.Pointer[procGroup] // nil until the program asks for it, and under a tool
}

var comms = table[comm]{tag: tagComm}

func predefinedComm(inner *core.Comm, h handle, name string) *comm {
	m := &comm{Comm: inner}
	m.SetName(name)
	m.handle = h
	m.list()
	m.handler.Store(initialHandler())
	return m
}

func (c *call) comm(i int) *comm {
	m := world
	if c.frame[i] != abiCommWorld || m == nil {
		return c.ownComm(i, c.handle(i))
	}
	c.on = &m.reporter
	return m
}

// ownComm returns the communicator h, which argument i gave, and has it hear of the call's errors.
func (c *call) ownComm(i int, h handle) *comm {
	m := commOf(h)
	switch {
	case m != nil:
		c.on = &m.reporter
	case notRunning() != nil:
		c.err = notRunning()
	case h == abiCommWorld || h == abiCommSelf:
		c.fail(errs.Comm, i, "is predefined, and so exists only between MPI_Init and MPI_Finalize")
	default:
		c.badHandle(errs.Comm, i, h, abiCommNull, "communicator")
	}
	return m
}

// commOf returns nil if h is no communicator.
func commOf(h handle) *comm {
	if h == abiCommWorld {
		return world
	}
	return otherComm(h)
}

func otherComm(h handle) *comm {
	switch {
	case h == abiCommSelf:
		return self
	case !lifecycle.Running():
		return nil
	}
	return comms.get(h)
}

func (*call) mpiCommRank(m *comm, rank *int32) error      { return store(rank, int32(m.Rank())) }
func (*call) mpiCommSize(m *comm, size *int32) error      { return store(size, int32(m.Size())) }
func (*call) mpiCommTestInter(m *comm, flag *int32) error { return store(flag, truth(m.Inter())) }

func (*call) mpiCommGroup(m *comm, out *handle) error {
	if err := publishGroup(*m.Group(), m.session, out); err != nil || !cachesHandles() {
		return err
	}
	if g := groupOf(*out); m.group.CompareAndSwap(nil, g) {
		g.holds.Add(cacheHold)
	}
	return nil
}

func (*call) mpiCommRemoteSize(m *comm, size *int32) error {
	if err := m.CheckInter(); err != nil {
		return err
	}
	return store(size, int32(m.RemoteSize()))
}

func (*call) mpiCommRemoteGroup(m *comm, out *handle) error {
	if err := m.CheckInter(); err != nil {
		return err
	}
	return publishGroup(*m.RemoteGroup(), m.session, out)
}

func (*call) mpiCommCompare(a, b *comm, result *int32) error {
	return store(result, abiIdent+int32(a.Compare(b.Comm)))
}

func (*call) mpiCommSetName(m *comm, name string) error {
	m.SetName(objectName(name))
	return nil
}

func (c *call) mpiCommGetName(h handle, out text, length *int32) error {
	if h == abiCommNull {
		return store(length, out.set("MPI_COMM_NULL", abiMaxObjectName))
	}
	if m := c.ownComm(0, h); m != nil {
		return store(length, out.set(m.Name(), abiMaxObjectName))
	}
	return c.err
}

func (*call) mpiCommSetInfo(m *comm, f *info) error {
	m.SetHints(f.word)
	return nil
}

func (*call) mpiCommGetInfo(m *comm, out *handle) error {
	hints := []hint{memoryKinds()}
	for i, key := range core.CommHints {
		if len(key) < openMPIKeyLength || openMPIThrow.Load() == 0 {
			hints = append(hints, hint{key, m.Hint(i)})
		}
	}
	return publishInfo(out, hints...)
}

func (m *comm) owner() owner { return owner{tagComm, m.handle, &m.labels} }

// predefinedAttrs holds the ints that the predefined attributes point to, which every
// communicator has, by key. Those of the job are added when the rank starts.
var (
	lastUsedCode    = attributeInt(abiErrLastcode)
	predefinedAttrs = [abiFt + 1]*atomic.Int32{
		abiTagUb: attributeInt(core.MaxTag), abiIo: attributeInt(abiAnySource), abiHost: attributeInt(abiProcNull),
		abiLastusedcode: lastUsedCode,
	}
)

func attributeInt(value int32) *atomic.Int32 {
	n := new(atomic.Int32)
	n.Store(value)
	return n
}

func (c *call) mpiCommGetAttr(m *comm, key int, out *uintptr, flag *int32) error {
	if key < abiTagUb || key > abiFt {
		return c.getAttr(m, key, out, flag)
	}
	value := predefinedAttrs[key]
	if value != nil {
		*out = uintptr(unsafe.Pointer(value))
	}
	return store(flag, truth(value != nil))
}
