package capi

import (
	"errors"
	"strings"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/core"
)

// newComm is what a new communicator starts with.
type newComm struct {
	handler  *errhandler
	session  *session
	hints    *info
	parent   *comm // whose attributes it copies, or nil
	out      *handle
	rankless bool // it gets its ranks only when a request completes
}

func (m *comm) child(hints *info, out *handle) newComm {
	return newComm{handler: m.handler.Load(), session: m.session, hints: hints, out: out}
}

func (m *comm) duplicate(hints *info, out *handle) newComm {
	n := m.child(hints, out)
	n.parent = m
	return n
}

// publish gives a handle to the result of a constructor, or the null handle if there is none.
func (n newComm) publish(fresh *core.Comm, err error) error {
	*n.out = abiCommNull
	if fresh == nil {
		return err
	}
	m := &comm{Comm: fresh, session: n.session}
	m.handle, err = comms.add(m)
	if err != nil {
		return errors.Join(err, fresh.Free())
	}
	m.handler.Store(n.handler.hold())
	if n.hints != nil {
		m.SetHints(n.hints.word)
	}
	if n.parent != nil {
		if err := n.parent.owner().copyAttrs(m.owner()); err != nil {
			return errors.Join(err, m.free())
		}
	}
	if !n.rankless {
		m.list()
	}
	return store(n.out, m.handle)
}

func (m *comm) free() error {
	if err := m.Free(); err != nil {
		return err
	}
	m.freed.Store(true)
	unlistComm(m.handle)
	comms.remove(m.handle)
	if g := m.group.Load(); g != nil {
		g.drop(cacheHold)
	}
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

func (*call) mpiCommDup(m *comm, out *handle) error { return m.duplicate(nil, out).publish(m.Dup()) }

func (*call) mpiCommDupWithInfo(m *comm, f *info, out *handle) error {
	return m.duplicate(f, out).publish(m.Dup())
}

func (c *call) mpiCommIdup(m *comm, out, request *handle) error {
	return c.mpiCommIdupWithInfo(m, nil, out, request)
}

func (c *call) mpiCommIdupWithInfo(m *comm, f *info, out, request *handle) error {
	fresh, ref, err := m.Idup()
	if err = m.duplicate(f, out).publish(fresh, err); err != nil && fresh != nil {
		err = errors.Join(err, ref.Free())
	}
	return c.publishTracked(ref, err, request)
}

func (*call) mpiCommCreate(m *comm, g *procGroup, out *handle) error {
	return m.child(nil, out).publish(m.Create(&g.Group))
}

func (*call) mpiCommCreateGroup(m *comm, g *procGroup, tag int, out *handle) error {
	return m.child(nil, out).publish(m.CreateGroup(&g.Group, tag))
}

func (*call) mpiCommSplit(m *comm, color, key int, out *handle) error {
	return m.child(nil, out).publish(m.Split(color, key))
}

const resourceKey, resourceScheme = "mpi_hw_resource_type", "hwloc://"

func (*call) mpiCommSplitType(m *comm, splitType, key int, f *info, out *handle) error {
	child, resource := m.child(f, out), f.word(resourceKey)
	switch guided := splitType == abiCommTypeHwGuided || splitType == abiCommTypeResourceGuided; {
	case splitType == abiUndefined:
		return child.publish(m.Split(core.Undefined, key))
	case splitType == abiCommTypeShared, guided && resource == "mpi_shared_memory":
		return child.publish(m.SplitByHost(key))
	case splitType == abiCommTypeResourceGuided && resource == "":
		if g, err := lifecycle.ProcessSet(f.word("mpi_pset_name")); err == nil {
			return child.publish(m.SplitByGroup(g, key))
		}
		return child.publish(m.Split(core.Undefined, key))
	case guided:
		return child.publish(m.SplitByResource(strings.TrimPrefix(resource, resourceScheme), key))
	case splitType == abiCommTypeHwUnguided:
		fresh, kind, err := m.SplitByHardware(key)
		if fresh != nil && f != nil {
			f.set(resourceKey, resourceScheme+kind)
		}
		return child.publish(fresh, err)
	}
	return errs.New(errs.Arg, "split_type is %d, which is no type of split", splitType)
}

func (*call) mpiIntercommCreate(m *comm, leader int, peer handle, remoteLeader, tag int, out *handle) error {
	var through *core.Comm
	if p := commOf(peer); p != nil {
		through = p.Comm
	}
	return m.child(nil, out).publish(m.Intercomm(leader, through, remoteLeader, tag))
}

func (*call) mpiIntercommMerge(m *comm, high int, out *handle) error {
	return m.child(nil, out).publish(m.Merge(high != 0))
}

// checkParentless checks the arguments of a constructor that has no parent.
func checkParentless(tag string, e *errhandler) error {
	if len(tag) > abiMaxStringtagLen {
		return errs.New(errs.Arg, "stringtag has %d characters, which is more than %d", len(tag), abiMaxStringtagLen)
	}
	return e.suits(tagComm)
}

func (*call) mpiCommCreateFromGroup(g *procGroup, tag string, f *info, e *errhandler, out *handle) error {
	if err := checkParentless(tag, e); err != nil {
		return err
	}
	return newComm{handler: e, session: g.session, hints: f, out: out}.publish(awaitRank().FromGroup(&g.Group, tag, g.session.sendBuffer()))
}

func (*call) mpiIntercommCreateFromGroups(local *procGroup, leader int, remote handle, remoteLeader int, tag string,
	f *info, e *errhandler, out *handle,
) error {
	if err := checkParentless(tag, e); err != nil {
		return err
	}
	return newComm{handler: e, session: local.session, hints: f, out: out}.publish(
		awaitRank().IntercommFromGroups(&local.Group, leader, groupOf(remote).members(), remoteLeader, tag, local.session.sendBuffer()))
}
