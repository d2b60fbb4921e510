package core

import (
	"cmp"
	"slices"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/mca/bml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// Intercomm joins the ranks of c with those of another communicator. The last three arguments
// matter only to the leader, which finds the other one through peer.
func (c *Comm) Intercomm(leader int, peer *Comm, remoteLeader, tag int) (*Comm, error) {
	return c.intercommWithin(leader, peer, func() (pmi.Proc, keyFunc, error) {
		if peer == nil || peer.freed {
			return pmi.Proc{}, nil, errs.New(errs.Comm, "the leader's peer communicator is null or has been freed")
		}
		other, err := leaderOf(&peer.p.Peers, "remote", remoteLeader)
		return other, peer.keys("intercomm", tag), cmp.Or(err, checkTag(tag))
	})
}

// IntercommFromGroups is Intercomm with no parents. Remote is nil if it is not valid.
func (in *Instance) IntercommFromGroups(local *group.Group, leader int, remote *group.Group, remoteLeader int,
	tag string, buffer *SendBuffer,
) (*Comm, error) {
	if local.Size() == 0 || remote != nil && remote.Size() == 0 {
		return nil, nil
	}
	side, err := in.fromGroup(local, stringTagKeys("side", tag), buffer)
	if err != nil {
		return nil, err
	}
	fresh, err := side.intercommWithin(leader, side, func() (pmi.Proc, keyFunc, error) {
		if remote == nil {
			return pmi.Proc{}, nil, errs.New(errs.Group, "the leader's remote group is null or has been freed")
		}
		other, err := leaderOf(remote, "remote", remoteLeader)
		return other, stringTagKeys("intercomm from groups", tag), err
	})
	return fresh, cmp.Or(err, side.Free())
}

func leaderOf(g *group.Group, side string, rank int) (pmi.Proc, error) {
	if rank < 0 || rank >= g.Size() {
		return pmi.Proc{}, errs.New(errs.Rank, "the %s leader is %d, which is not from 0 to %d", side, rank, g.Size()-1)
	}
	return g.Proc(rank), nil
}

// LeaderExchange sends some bytes to the other side's leader, and returns that leader's. It is
// called with the rank's lock, and lets go of it at times.
type LeaderExchange func(out []byte) ([]byte, error)

// intercommWithin is IntercommOver with an exchange of bootstrap messages, which the revocation of via
// ends. Only the leader calls route, which checks its arguments and returns the other leader and the keys.
func (c *Comm) intercommWithin(leader int, via *Comm, route func() (pmi.Proc, keyFunc, error)) (*Comm, error) {
	exchanged := false
	exchange := func(out []byte) ([]byte, error) {
		exchanged = true
		other, key, err := route()
		if err != nil {
			return nil, err
		}
		if c.p.Peers.Rank(other) >= 0 {
			return nil, errs.New(errs.Rank, "the remote leader, %v of the job, is in the local group", other)
		}
		return via.swapLocked(other, other, key, out)
	}
	fresh, err := c.IntercommOver(leader, exchange)
	if class := errs.ClassOf(err); (class == errs.ProcFailed || class == errs.Revoked) && c.Rank() == leader && !exchanged {
		c.instance.engine.Lock()
		defer c.unlock()
		_, _ = exchange(nil) // it is only to fail the other side
	}
	return fresh, err
}

// Side is the local group of an intercommunicator that is being made.
type Side struct {
	Comm     *Comm
	leader   int
	exchange LeaderExchange
}

// ExchangeLocked sends the leader's bytes to the other side, and gives every rank that side's, or
// the leader's failure. It is collective, and lets go of the lock at times.
func (s Side) ExchangeLocked(out []byte) (answer []byte, err error) {
	if s.Comm.Rank() == s.leader {
		answer, err = s.exchange(out)
	}
	size, err := combineLocked(s.Comm, int64(len(answer)), func(a, b int64) int64 { return a + b }, err, "reach the other side")
	if err != nil {
		return nil, err
	}
	return s.Comm.bcastBytesLocked(s.leader, answer, size)
}

// member is what the other side learns of a rank.
type member struct {
	bml.Location
	contexts contextPair
}

func locationsOf(members []member) []bml.Location {
	locations := make([]bml.Location, len(members))
	for i, m := range members {
		locations[i] = m.Location
	}
	return locations
}

// IntercommOver is Intercomm where the caller gives the way between the leaders. They exchange
// their groups, and pass them on to their own ranks.
func (c *Comm) IntercommOver(leader int, exchange LeaderExchange) (*Comm, error) {
	if _, err := leaderOf(c.Group(), "local", leader); err != nil || c.Inter() {
		return nil, cmp.Or(c.CheckIntra(), err)
	}
	side := Side{c, leader, exchange}
	return c.derive(true, func(fresh *Comm, mine contextPair) (bool, error) {
		local, err := shareLocked(c, member{bml.Location{Proc: c.instance.Proc(), Locality: c.instance.peers.Locality()}, mine})
		if err != nil {
			return false, err
		}
		answer, err := side.ExchangeLocked(encode(local...))
		if err != nil {
			return false, err
		}
		remote := decode[member](answer)
		if err := fresh.setSidesLocked(local, remote, c.Rank()); err != nil || !fresh.p.Spans {
			return true, err
		}
		return true, c.instance.dpm.ConnectLocked(side, fresh, locationsOf(local), locationsOf(remote))
	})
}

// setSidesLocked fills in an intercommunicator, in whose local group this process has the given rank.
// Both sides put first the group whose first process is lower.
func (c *Comm) setSidesLocked(local, remote []member, rank int) error {
	if len(remote) == 0 {
		return errs.New(errs.Comm, "the other side has no ranks")
	}
	first, second := local, remote
	if a, b := local[0].Proc, remote[0].Proc; cmp.Or(cmp.Compare(a.Job, b.Job), cmp.Compare(a.Rank, b.Rank)) > 0 {
		first, second, rank = remote, local, len(remote)+rank
	}
	var procs []pmi.Proc
	var pairs []contextPair
	seen := map[pmi.Proc]bool{}
	for _, m := range slices.Concat(first, second) {
		if seen[m.Proc] {
			return errs.New(errs.Comm, "%v of the job is in both groups", m.Proc)
		}
		procs, pairs, seen[m.Proc] = append(procs, m.Proc), append(pairs, m.contexts), true
	}
	c.setRanksLocked(group.Of(procs), rank, len(first))
	c.setContextsLocked(pairs)
	return nil
}
