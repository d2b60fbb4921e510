package capi

import (
	"cmp"
	"errors"
	"strings"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/core"
)

// heritage is what a new communicator starts with.
type heritage struct {
	handler *errhandler
	session *session
	hints   *info
	parent  *comm // whose attributes it copies, or nil
	out     *handle
}

func (m *comm) heir(hints *info, out *handle) heritage {
	return heritage{handler: m.handler.Load(), session: m.session, hints: hints, out: out}
}

func (m *comm) twin(hints *info, out *handle) heritage {
	h := m.heir(hints, out)
	h.parent = m
	return h
}

// adopt gives a handle to the result of a constructor, or the null handle if there is none.
func (h heritage) adopt(fresh *core.Comm, err error) error {
	if *h.out = abiCommNull; fresh == nil {
		return err
	}
	m := &comm{Comm: fresh, session: h.session}
	if m.handle, err = comms.add(m); err != nil {
		return errors.Join(err, fresh.Free())
	}
	m.handler.Store(h.handler.hold())
	if h.hints != nil {
		m.SetHints(h.hints.word)
	}
	if h.parent != nil {
		if err := h.parent.owner().copyAttrs(m.owner()); err != nil {
			return errors.Join(err, m.free())
		}
	}
	return store(h.out, m.handle)
}

func (m *comm) free() error {
	if err := m.Free(); err != nil {
		return err
	}
	comms.remove(m.handle)
	m.handler.Load().release()
	return nil
}

func (c *call) mpiCommFree(h *handle) error       { return c.freeComm(h, false) }
func (c *call) mpiCommDisconnect(h *handle) error { return c.freeComm(h, true) }

func (c *call) freeComm(h *handle, together bool) error {
	m := c.ownComm(0, *h)
	if m == nil {
		return c.err
	}
	if m == world || m == self {
		return errs.New(errs.Comm, "comm is %s, which cannot be freed", m.Name())
	}
	err := m.owner().deleteAttrs()
	if err == nil && together {
		err = m.Disconnect()
	}
	if err == nil {
		err = m.free()
	}
	if err == nil {
		*h = abiCommNull
	}
	return err
}

func (*call) mpiCommDup(m *comm, out *handle) error { return m.twin(nil, out).adopt(m.Dup()) }

func (*call) mpiCommDupWithInfo(m *comm, f *info, out *handle) error {
	return m.twin(f, out).adopt(m.Dup())
}

func (c *call) mpiCommIdup(m *comm, out, request *handle) error {
	return c.mpiCommIdupWithInfo(m, nil, out, request)
}

func (c *call) mpiCommIdupWithInfo(m *comm, f *info, out, request *handle) error {
	fresh, ref, err := m.Idup()
	if err = m.twin(f, out).adopt(fresh, err); err != nil && fresh != nil {
		err = errors.Join(err, ref.Free())
	}
	return c.publishNoted(ref, err, request)
}

func (*call) mpiCommCreate(m *comm, g *procGroup, out *handle) error {
	return m.heir(nil, out).adopt(m.Create(&g.Group))
}

func (*call) mpiCommCreateGroup(m *comm, g *procGroup, tag int, out *handle) error {
	return m.heir(nil, out).adopt(m.CreateGroup(&g.Group, tag))
}

func (*call) mpiCommSplit(m *comm, color, key int, out *handle) error {
	return m.heir(nil, out).adopt(m.Split(color, key))
}

const resourceKey, resourceScheme = "mpi_hw_resource_type", "hwloc://"

func (*call) mpiCommSplitType(m *comm, splitType, key int, f *info, out *handle) error {
	heir, resource := m.heir(f, out), f.word(resourceKey)
	switch guided := splitType == abiCommTypeHwGuided || splitType == abiCommTypeResourceGuided; {
	case splitType == abiUndefined:
		return heir.adopt(m.Split(core.Undefined, key))
	case splitType == abiCommTypeShared, guided && resource == "mpi_shared_memory":
		return heir.adopt(m.SplitByHost(key))
	case splitType == abiCommTypeResourceGuided && resource == "":
		if g, err := lifecycle.ProcessSet(f.word("mpi_pset_name")); err == nil {
			return heir.adopt(m.SplitByGroup(g, key))
		}
		return heir.adopt(m.Split(core.Undefined, key))
	case guided:
		return heir.adopt(m.SplitByResource(strings.TrimPrefix(resource, resourceScheme), key))
	case splitType == abiCommTypeHwUnguided:
		fresh, kind, err := m.SplitByHardware(key)
		if fresh != nil && f != nil {
			f.set(resourceKey, resourceScheme+kind)
		}
		return heir.adopt(fresh, err)
	}
	return errs.New(errs.Arg, "split_type is %d, which is no type of split", splitType)
}

func (*call) mpiIntercommCreate(m *comm, leader int, peer handle, remoteLeader, tag int, out *handle) error {
	var through *core.Comm
	if p := commOf(peer); p != nil {
		through = p.Comm
	}
	return m.heir(nil, out).adopt(m.Intercomm(leader, through, remoteLeader, tag))
}

func (*call) mpiIntercommMerge(m *comm, high int, out *handle) error {
	return m.heir(nil, out).adopt(m.Merge(high != 0))
}

// checkOrphan checks the arguments of a constructor that has no parent.
func checkOrphan(tag string, e *errhandler) error {
	if len(tag) > abiMaxStringtagLen {
		return errs.New(errs.Arg, "stringtag has %d characters, which is more than %d", len(tag), abiMaxStringtagLen)
	}
	return cmp.Or(notRunning(), e.suits(tagComm))
}

func (*call) mpiCommCreateFromGroup(g *procGroup, tag string, f *info, e *errhandler, out *handle) error {
	if err := checkOrphan(tag, e); err != nil {
		return err
	}
	return heritage{e, g.session, f, nil, out}.adopt(awaitRank().FromGroup(&g.Group, tag, g.session.sendBuffer()))
}

func (*call) mpiIntercommCreateFromGroups(local *procGroup, leader int, remote handle, remoteLeader int, tag string,
	f *info, e *errhandler, out *handle,
) error {
	if err := checkOrphan(tag, e); err != nil {
		return err
	}
	return heritage{e, local.session, f, nil, out}.adopt(
		awaitRank().IntercommFromGroups(&local.Group, leader, groupOf(remote).members(), remoteLeader, tag, local.session.sendBuffer()))
}
