package core

import (
	"cmp"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// The constructors here have no communicator of all their ranks, and so use bootstrap messages.

// CreateGroup is Create, but only the members of g take part. Calls that may run at the same
// time on c have different tags.
func (c *Comm) CreateGroup(g *group.Group, tag int) (*Comm, error) {
	if err := cmp.Or(c.CheckIntra(), checkTag(tag), c.checkSubgroup(g)); err != nil {
		return nil, err
	}
	return c.assemble(g, c.keys("group", tag))
}

// FromGroup is CreateGroup with no parent. Buffer, if not nil, is that of the group's session.
func (in *Instance) FromGroup(g *group.Group, tag string, buffer *SendBuffer) (*Comm, error) {
	return in.fromGroup(g, stringTagKeys("from group", tag), buffer)
}

func (in *Instance) fromGroup(g *group.Group, key keyFunc, buffer *SendBuffer) (*Comm, error) {
	if g.Size() > 0 && g.Rank(in.Proc()) < 0 {
		return nil, errs.New(errs.Group, "this process, %v of its job, is not in the group", in.Proc())
	}
	fresh, err := in.self.assemble(g, key)
	if fresh != nil {
		fresh.sessionBuffer = buffer
	}
	return fresh, err
}

// assemble makes the communicator of a group, whose members alone take part.
func (c *Comm) assemble(g *group.Group, key keyFunc) (*Comm, error) {
	in := c.instance
	r := ring{size: g.Size(), place: g.Rank(in.Proc())}
	if r.place < 0 {
		return nil, nil
	}
	var loss error // after one, this rank goes on and sends empty messages, so that nobody waits for it
	r.shift = func(out []byte, to, from int) ([]byte, error) {
		sent := out
		if loss != nil {
			sent = nil
		}
		body, err := c.swapLocked(g.Proc(to), g.Proc(from), key, sent)
		if errs.ClassOf(err) == errs.ProcFailed {
			loss = cmp.Or(loss, err)
			return out, nil
		}
		if err == nil && len(body) != len(out) {
			err = errs.New(errs.NotSame, "%v gave a different group", g.Proc(from))
		}
		return body, err
	}
	var maximum maximumFunc
	if g.Size() > in.gatherLimit && g.Within(in.Proc().Job) && !in.Job().FaultTolerant { // after a loss, ranks would take different rounds
		maximum = r.maximum
	}
	return c.derive(false, maximum, func(fresh *Comm, mine contextPair, alike bool) (bool, error) {
		fresh.setRanksLocked(*g, r.place, r.size)
		if alike {
			return true, nil
		}
		pairs, err := gatherOver(r, mine)
		if err == nil {
			fresh.setContextsLocked(pairs)
		}
		return true, cmp.Or(loss, err)
	})
}

// swapLocked sends a bootstrap message of a call on c, and returns one. An empty one says that its
// sender has met with a loss. It lets go of the lock at times.
func (c *Comm) swapLocked(to, from pmi.Proc, key keyFunc, out []byte) ([]byte, error) {
	in := c.instance
	unsent := in.awaitStartLocked(to)
	if unsent == nil {
		in.bootstrap.send(to, key(to), out)
	} else if errs.ClassOf(unsent) != errs.ProcFailed {
		return nil, unsent
	}
	body, err := in.bootstrap.recv(c, from, key(in.Proc()))
	if err == nil && len(body) == 0 {
		err = errs.New(errs.ProcFailed, "%v cannot go on with the call, because a process has been lost", from)
	}
	return body, cmp.Or(unsent, err)
}
