package core

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// The constructors here have no communicator of all their ranks, and so exchange letters.

// subjects gives the subject of a call's letters to each rank.
type subjects func(to pmi.Proc) string

// subjects tells calls on c apart from those on other communicators by the receiver's context.
func (c *Comm) subjects(purpose string, tag int) subjects {
	return func(to pmi.Proc) string {
		context := c.p.Context
		if to != c.instance.Proc() {
			context = c.p.ContextOf(c.p.Peers.Rank(to))
		}
		return fmt.Sprintf("%s %d %d", purpose, context, tag)
	}
}

func named(purpose, tag string) subjects {
	return func(pmi.Proc) string { return purpose + " " + tag }
}

// CreateGroup is Create, but only the members of g take part. Calls that may run at the same
// time on c have different tags.
func (c *Comm) CreateGroup(g *group.Group, tag int) (*Comm, error) {
	if err := cmp.Or(c.CheckIntra(), checkTag(tag), c.checkSubgroup(g)); err != nil {
		return nil, err
	}
	return c.assemble(g, c.subjects("group", tag))
}

// FromGroup is CreateGroup with no parent. Buffer, if not nil, is that of the group's session.
func (in *Instance) FromGroup(g *group.Group, tag string, buffer *SendBuffer) (*Comm, error) {
	return in.fromGroup(g, named("from group", tag), buffer)
}

func (in *Instance) fromGroup(g *group.Group, subject subjects, buffer *SendBuffer) (*Comm, error) {
	if g.Size() > 0 && g.Rank(in.Proc()) < 0 {
		return nil, errs.New(errs.Group, "this process, %v of its job, is not in the group", in.Proc())
	}
	fresh, err := in.self.assemble(g, subject)
	if fresh != nil {
		fresh.sessionBuffer = buffer
	}
	return fresh, err
}

// assemble gathers the seats of a group by Bruck's algorithm: each round doubles those that a rank holds.
func (c *Comm) assemble(g *group.Group, subject subjects) (*Comm, error) {
	in, size := c.instance, g.Size()
	rank := g.Rank(in.Proc())
	if rank < 0 {
		return nil, nil
	}
	return c.derive(false, func(fresh *Comm, mine seat) (bool, error) {
		held := []seat{mine} // of this rank and those after it
		for distance := 1; distance < size; distance *= 2 {
			to, from := g.Proc((rank-distance+size)%size), g.Proc((rank+distance)%size)
			out := encode(held[:min(distance, size-distance)]...)
			if err := in.awaitStart(to); err != nil {
				return false, err
			}
			in.post.send(to, subject(to), out)
			body, err := in.post.await(from, subject(in.Proc()))
			if err != nil {
				return false, err
			}
			if len(body) != len(out) {
				return false, errs.New(errs.NotSame, "%v gave a different group", from)
			}
			held = append(held, decode[seat](body)...)
		}
		fresh.populate(*g, rank, size)
		fresh.connect(slices.Concat(held[size-rank:], held[:size-rank]))
		return true, nil
	})
}

// Intercomm joins the ranks of c with those of another communicator. The last three arguments
// matter only to the leader, which finds the other one through peer.
func (c *Comm) Intercomm(leader int, peer *Comm, remoteLeader, tag int) (*Comm, error) {
	return c.bridge(leader, c.byLetter(func() (pmi.Proc, subjects, error) {
		if peer == nil || peer.freed {
			return pmi.Proc{}, nil, errs.New(errs.Comm, "the leader's peer communicator is null or has been freed")
		}
		other, err := leaderOf(&peer.p.Peers, "remote", remoteLeader)
		return other, peer.subjects("bridge", tag), cmp.Or(err, checkTag(tag))
	}))
}

// IntercommFromGroups is Intercomm with no parents. Remote is nil if it is not valid.
func (in *Instance) IntercommFromGroups(local *group.Group, leader int, remote *group.Group, remoteLeader int,
	tag string, buffer *SendBuffer,
) (*Comm, error) {
	if local.Size() == 0 || remote != nil && remote.Size() == 0 {
		return nil, nil
	}
	side, err := in.fromGroup(local, named("side", tag), buffer)
	if err != nil {
		return nil, err
	}
	fresh, err := side.bridge(leader, side.byLetter(func() (pmi.Proc, subjects, error) {
		if remote == nil {
			return pmi.Proc{}, nil, errs.New(errs.Group, "the leader's remote group is null or has been freed")
		}
		other, err := leaderOf(remote, "remote", remoteLeader)
		return other, named("bridge from groups", tag), err
	}))
	return fresh, cmp.Or(err, side.Free())
}

func leaderOf(g *group.Group, side string, rank int) (pmi.Proc, error) {
	if rank < 0 || rank >= g.Size() {
		return pmi.Proc{}, errs.New(errs.Rank, "the %s leader is %d, which is not from 0 to %d", side, rank, g.Size()-1)
	}
	return g.Proc(rank), nil
}

type member struct {
	proc pmi.Proc
	seat seat
}

// swapper sends the other leader some bytes, and returns its own. It lets go of the lock at times.
type swapper func(body []byte) ([]byte, error)

// bridge makes an intercommunicator. The leaders swap their groups, and pass them on.
func (c *Comm) bridge(leader int, swap swapper) (*Comm, error) {
	if _, err := leaderOf(c.Group(), "local", leader); err != nil || c.Inter() {
		return nil, cmp.Or(c.CheckIntra(), err)
	}
	return c.derive(true, func(fresh *Comm, mine seat) (bool, error) {
		local, err := share(c, member{c.instance.Proc(), mine})
		if err != nil {
			return false, err
		}
		body, err := c.relay(leader, swap, encode(local...))
		if err != nil {
			return false, err
		}
		if err := fresh.join(local, decode[member](body), c.Rank()); err != nil || !fresh.p.Spans {
			return true, err
		}
		return true, c.introduce(fresh, leader, swap)
	})
}

// relay gives every rank the other side's answer to the leader's bytes.
func (c *Comm) relay(leader int, swap swapper, body []byte) (answer []byte, err error) {
	if c.Rank() == leader {
		answer, err = swap(body)
	}
	return c.announce(leader, answer, err)
}

func (c *Comm) byLetter(route func() (pmi.Proc, subjects, error)) swapper {
	return func(body []byte) ([]byte, error) { return c.swap(route, body) }
}

func (c *Comm) swap(route func() (pmi.Proc, subjects, error), body []byte) ([]byte, error) {
	in := c.instance
	other, subject, err := route()
	if err != nil {
		return nil, err
	}
	if c.p.Peers.Rank(other) >= 0 {
		return nil, errs.New(errs.Rank, "the remote leader, %v of the job, is in the local group", other)
	}
	if err := in.awaitStart(other); err != nil {
		return nil, err
	}
	in.post.send(other, subject(other), body)
	return in.post.await(other, subject(in.Proc()))
}

// announce gives every rank the root's bytes or its failure, so that none is left waiting.
func (c *Comm) announce(root int, body []byte, failure error) ([]byte, error) {
	broadcast := func(buf datatype.Buffer) error {
		return c.run(&coll.Call{Shape: coll.Shape{Operation: coll.Bcast, Root: root, Bytes: buf.Size()}, Recv: buf})
	}
	if failure != nil { // the others add the name of its class
		body = []byte(strings.TrimSuffix(failure.Error(), " ("+errs.ClassOf(failure).Name()+")"))
	}
	head := []int64{int64(len(body)), int64(errs.ClassOf(failure))}
	if err := broadcast(datatype.Of(head)); err != nil {
		return nil, err
	}
	if c.Rank() != root {
		body = make([]byte, head[0])
	}
	if err := cmp.Or(failure, broadcast(datatype.Bytes(body))); err != nil || head[1] == 0 {
		return body, err
	}
	return nil, errs.New(errs.Class(head[1]), "the leader failed: %s", body)
}

// join fills in an intercommunicator. Both sides put first the group whose first process is lower.
func (c *Comm) join(local, remote []member, rank int) error {
	if len(remote) == 0 {
		return errs.New(errs.Comm, "the other side has no ranks")
	}
	first, second := local, remote
	if a, b := local[0].proc, remote[0].proc; cmp.Or(cmp.Compare(a.Job, b.Job), cmp.Compare(a.Rank, b.Rank)) > 0 {
		first, second, rank = remote, local, len(remote)+rank
	}
	var procs []pmi.Proc
	var seats []seat
	seen := map[pmi.Proc]bool{}
	for _, m := range slices.Concat(first, second) {
		if seen[m.proc] {
			return errs.New(errs.Comm, "%v of the job is in both groups", m.proc)
		}
		procs, seats, seen[m.proc] = append(procs, m.proc), append(seats, m.seat), true
	}
	c.populate(group.Of(procs), rank, len(first))
	c.connect(seats)
	return nil
}
