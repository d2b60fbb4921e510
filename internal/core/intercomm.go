package core

import (
	"cmp"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/group"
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
// called with the rank's lock, and lets go of it at times. A leader that has met with a loss calls it
// with no bytes, only to fail the other side.
type LeaderExchange func(out []byte) ([]byte, error)

// intercommWithin is IntercommOver with an exchange of bootstrap messages, which the revocation of via
// ends. Only the leader calls route, which checks its arguments and returns the other leader and the keys.
func (c *Comm) intercommWithin(leader int, via *Comm, route func() (pmi.Proc, keyFunc, error)) (*Comm, error) {
	return c.IntercommOver(leader, func(out []byte) ([]byte, error) {
		other, key, err := route()
		if err != nil {
			return nil, err
		}
		if c.p.Peers.Rank(other) >= 0 {
			return nil, errs.New(errs.Rank, "the remote leader, %v of the job, is in the local group", other)
		}
		return via.swapLocked(other, other, key, out)
	})
}

// IntercommOver is Intercomm where the caller gives the way between the leaders. The two sides exchange
// their groups, then their contacts if they span jobs, and last their contexts.
func (c *Comm) IntercommOver(leader int, exchange LeaderExchange) (*Comm, error) {
	if _, err := leaderOf(c.Group(), "local", leader); err != nil || c.Inter() {
		return nil, cmp.Or(c.CheckIntra(), err)
	}
	s := &side{comm: c, leader: leader, exchange: exchange}
	defer s.close()
	if err := s.meet(); err != nil {
		return nil, err
	}
	var maximum maximumFunc
	if s.all.Size() > c.instance.gatherLimit {
		maximum = s.maximumLocked
	}
	return c.derive(true, maximum, func(fresh *Comm, mine contextPair, alike bool) (bool, error) {
		fresh.setRanksLocked(s.all, s.start+c.Rank(), cmp.Or(s.start, c.Size()))
		if !alike {
			pairs, err := s.shareContextsLocked(mine)
			if err != nil {
				return false, err
			}
			fresh.setContextsLocked(pairs)
		}
		return true, s.failure
	})
}
