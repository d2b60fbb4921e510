package core

import (
	"cmp"
	"slices"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// side is the local group of an intercommunicator that is being made. Its methods are collective, and
// those that need the lock let go of it at times.
type side struct {
	comm     *Comm
	leader   int
	exchange LeaderExchange
	failure  error // of the leader to pass on an answer; see exchangeLocked

	// Meet sets these.
	remote     group.Group
	all        group.Group // both sides put first the group whose first process is lower
	start      int         // the rank in all of the local group's rank 0
	membership *membership // has the contacts, until the intercommunicator does; nil within one job
}

// isLoss reports whether an error may have ended a collective call on some ranks only.
func isLoss(err error) bool {
	class := errs.ClassOf(err)
	return class == errs.ProcFailed || class == errs.ProcAborted || class == errs.Revoked
}

// exchangeLocked sends the leader's bytes to the other side, and gives every rank that side's, or the leader's
// failure. Own is the error of the collective call that has produced out.
//
// The other leader cannot know of a loss on this side. So a leader that has its answer goes on as
// far as the next exchange, if there is one, and fails the other leader there.
func (s *side) exchangeLocked(out []byte, own error) (answer []byte, err error) {
	c, leads := s.comm, s.comm.Rank() == s.leader
	if err := cmp.Or(s.failure, own); err != nil {
		if leads && isLoss(err) {
			_, _ = s.exchange(nil)
		}
		return nil, err
	}
	if leads {
		answer, err = s.exchange(out)
	}
	answered := leads && err == nil
	size, err := combineLocked(c, int64(len(answer)), greater, err, "reach the other side")
	if err == nil && size == 0 {
		return nil, errOtherVersion
	}
	var shared []byte
	if err == nil {
		shared, err = c.bcastBytesLocked(s.leader, answer, size)
	}
	if answered {
		s.failure = err
		return answer, nil
	}
	return shared, err
}

var errOtherVersion = errs.New(errs.Other, "the jobs cannot exchange messages: the other one is not this version of Covey")

// summary is what the ranks of a side have in common.
type summary struct {
	lowest, highest uint64 // of their localities
	inWorld         bool   // they all use the world model
}

func (a summary) merge(b summary) summary {
	return summary{min(a.lowest, b.lowest), max(a.highest, b.highest), a.inWorld && b.inWorld}
}

// meet exchanges the groups, and makes their processes reachable if they span jobs.
func (s *side) meet() error {
	c, in := s.comm, s.comm.instance
	if err := c.lock(); err != nil {
		return err
	}
	defer c.unlock()
	ours, err := combineLocked(c, summary{in.peers.Locality(), in.peers.Locality(), in.inWorld}, summary.merge, nil, "")
	head := encode(ours)
	answer, err := s.exchangeLocked(slices.Concat(head, encode(c.p.Peers.Runs()...)), err)
	job := in.Job()
	wholeJob := ours.inWorld && !job.FaultTolerant && !c.p.Spans && c.Size() == job.Size
	if wholeJob && isLoss(cmp.Or(err, s.failure)) {
		in.leaving, wholeJob = max(in.leaving, leavingUnsure), false
	}
	if err != nil {
		return err
	}
	if len(answer) <= len(head) {
		return errOtherVersion
	}
	if err := s.setGroups(group.FromRuns(decode[group.Run](answer[len(head):]))); err != nil || s.all.Within(job.ID) {
		return err
	}
	if wholeJob {
		in.leaving = leavingTogether
	}
	both := ours.merge(decode[summary](answer[:len(head)])[0])
	return s.shareContactsLocked(both.lowest != both.highest)
}

func (s *side) setGroups(remote group.Group) error {
	first, second := &s.comm.p.Peers, &remote
	if remote.Size() == 0 {
		return errs.New(errs.Comm, "the other side has no ranks")
	}
	if proc, shared := first.Shared(second); shared {
		return errs.New(errs.Comm, "%v of the job is in both groups", proc)
	}
	if a, b := first.Proc(0), second.Proc(0); compareProcs(a, b) > 0 {
		first, second, s.start = second, first, remote.Size()
	}
	s.remote, s.all = remote, first.Concat(second)
	return nil
}

// maximumLocked is the maximumFunc over both sides.
func (s *side) maximumLocked(mine []pml.Context) ([]pml.Context, error) {
	ours, err := s.comm.maximumLocked(s, mine)
	answer, err := s.exchangeLocked(encode(ours...), err)
	if err != nil {
		return nil, err
	}
	all := decode[pml.Context](answer)
	if len(all) != len(ours) {
		return nil, errOtherVersion
	}
	for i := range all {
		all[i] = max(all[i], ours[i])
	}
	return all, nil
}

// shareContextsLocked returns the contexts of each rank of s.all.
func (s *side) shareContextsLocked(mine contextPair) ([]contextPair, error) {
	ours, err := shareLocked(s.comm, mine)
	answer, err := s.exchangeLocked(encode(ours...), err)
	theirs := decode[contextPair](answer)
	switch {
	case err != nil:
		return nil, err
	case len(theirs) != s.remote.Size():
		return nil, errOtherVersion
	case s.start == 0:
		return append(ours, theirs...), nil
	}
	return append(theirs, ours...), nil
}

// close follows the constructor, whatever its outcome.
func (s *side) close() {
	if s.membership != nil {
		s.comm.instance.engine.Lock()
		defer s.comm.unlock()
		s.comm.instance.memberships.remove(s.membership)
	}
}
