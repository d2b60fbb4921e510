package coll

import (
	"errors"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/mca/bml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// This file has the framework's part in fault tolerance. A call that waits for a lost rank fails in
// the pml, and stall.go carries that to the ranks that wait for it in turn. A call that has all that it needs
// from the lost rank goes on.

// NoteLoss has the calls that are waiting ask soon how their peers are doing.
func (r *Runner) NoteLoss() {
	r.stalls.period, r.stalls.anyLost = shortestPeriod, true
	r.setTimer(shortestPeriod)
}

// lossIn returns why a call that this rank has not started cannot be counted on, or nil. After a loss
// the program may well go on to recover instead. So it may once a call has failed in the crash of another job.
func (r *Runner) lossIn(s *State) error {
	if err := s.blocking.failure; err != nil && errs.ClassOf(err) == errs.ProcAborted && !errors.Is(err, bml.ErrFinalized) {
		return err
	}
	if s.comm.Revoked != nil || !r.stalls.anyLost {
		return s.comm.Revoked
	}
	if lost := r.peers.Lost(&s.comm.Peers); lost != nil {
		return lost[0].Err
	}
	return nil
}

func (r *Runner) firstLost(s *State) pmi.Proc {
	if lost := r.peers.Lost(&s.comm.Peers); lost != nil {
		return lost[0].Proc
	}
	return pmi.Proc{}
}

// Revoke ends the calls that wait for the mailboxes of a revoked communicator. The pml ends the others.
func (r *Runner) Revoke(s *State) { r.abandonAll(s, s.comm.Revoked) }

// abandonAll fails the calls of s that wait for a mailbox, now or later.
func (r *Runner) abandonAll(s *State, err error) {
	s.lost = err
	for _, v := range r.invocations {
		if v.source.Held() && v.calls.state == s {
			v.abandonForLoss()
		}
	}
}

// leaveMailboxesIfLoss follows the failure of a matched message. A mark in a mailbox could not tell the
// other ranks of the host that a loss or a revocation is behind it, so they are left to ask.
func (v *invocation) leaveMailboxesIfLoss() {
	if class := errs.ClassOf(v.Err); v.boxes != nil && (class == errs.ProcFailed || class == errs.Revoked) {
		v.calls.boxes = nil
		v.leaveMailboxes()
	}
}
