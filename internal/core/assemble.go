package core

import (
	"cmp"
	"slices"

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

// assemble gathers the context pairs of a group by Bruck's algorithm: each round doubles those that a rank holds.
func (c *Comm) assemble(g *group.Group, key keyFunc) (*Comm, error) {
	in, size := c.instance, g.Size()
	rank := g.Rank(in.Proc())
	if rank < 0 {
		return nil, nil
	}
	return c.derive(false, func(fresh *Comm, mine contextPair) (bool, error) {
		held := []contextPair{mine} // of this rank and those after it
		for distance := 1; distance < size; distance *= 2 {
			to, from := g.Proc((rank-distance+size)%size), g.Proc((rank+distance)%size)
			out := encode(held[:min(distance, size-distance)]...)
			if err := in.awaitStartLocked(to); err != nil {
				return false, err
			}
			in.bootstrap.send(to, key(to), out)
			body, err := in.bootstrap.recv(from, key(in.Proc()))
			if err != nil {
				return false, err
			}
			if len(body) != len(out) {
				return false, errs.New(errs.NotSame, "%v gave a different group", from)
			}
			held = append(held, decode[contextPair](body)...)
		}
		fresh.setRanksLocked(*g, rank, size)
		fresh.setContextsLocked(slices.Concat(held[size-rank:], held[:size-rank]))
		return true, nil
	})
}
