package core

import (
	"cmp"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/group"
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
	r.shift = func(out []byte, to, from int) ([]byte, error) {
		if err := in.awaitStartLocked(g.Proc(to)); err != nil {
			return nil, err
		}
		in.bootstrap.send(g.Proc(to), key(g.Proc(to)), out)
		body, err := in.bootstrap.recv(g.Proc(from), key(in.Proc()))
		if err == nil && len(body) != len(out) {
			err = errs.New(errs.NotSame, "%v gave a different group", g.Proc(from))
		}
		return body, err
	}
	var maximum maximumFunc
	if g.Size() > in.gatherLimit && g.Within(in.Proc().Job) {
		maximum = r.maximum
	}
	return c.deriveAlike(maximum, func(fresh *Comm, mine contextPair, alike bool) (bool, error) {
		fresh.setRanksLocked(*g, r.place, r.size)
		if alike {
			return true, nil
		}
		pairs, err := gatherOver(r, mine)
		if err == nil {
			fresh.setContextsLocked(pairs)
		}
		return true, err
	})
}
