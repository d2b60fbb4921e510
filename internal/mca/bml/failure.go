package bml

import (
	"errors"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// ErrFinalized is within the error of a peer that has ended in good order.
var ErrFinalized = errors.New("it has finalized")

type subscription struct {
	procs  Procs
	failed func(error)
}

// Subscribe has failed called with the error of each of procs that has failed or will, and with
// that of FailAll, until cancel is called. Neither Subscribe nor any call that starts a message
// calls failed, so it may complete requests.
//
// Subscribe watches each of procs, as Watch does.
func (t *Table) Subscribe(procs Procs, failed func(error)) (cancel func()) {
	s := &subscription{procs, failed}
	t.subscriptions[s] = true
	if t.failure != nil {
		t.tell(s, t.failure)
	}
	for _, p := range t.failed {
		if procs.Rank(p.Proc) >= 0 {
			t.tell(s, p.Err)
		}
	}
	if t.others != nil && !procs.Within(t.self.Job) {
		for rank := range procs.Size() {
			t.Watch(procs.Proc(rank))
		}
	}
	return func() { delete(t.subscriptions, s) }
}

// Watch makes sure that the end of a process will be noticed. The launcher sees to the ranks of this
// job. Any other process needs a connection, whose end the transport reports.
func (t *Table) Watch(proc pmi.Proc) {
	if proc.Job == t.self.Job {
		return
	}
	p := t.Peer(proc)
	t.Connect(p)
	if !p.watched && p.Err == nil && t.receiver != nil {
		p.watched = true
		t.receiver.Watched(p)
	}
}

func (t *Table) tell(s *subscription, err error) {
	t.later(func() {
		if t.subscriptions[s] {
			s.failed(err)
		}
	})
}

// Fail records that nothing more will pass to or from a peer, and announces that before it returns.
// In a job that tolerates losses, that may have to wait for the launcher (loss.go).
func (t *Table) Fail(proc pmi.Proc, cause error) {
	p := t.record(proc)
	p.parting.Release()
	t.broken(p, cause)
	t.runCallbacks()
}

// Part is Fail for a connected peer that has finalized, and may yet ask for one more answer before it exits.
// Until its connection ends, the rank polls even while the program is outside MPI.
func (t *Table) Part(p *Peer) {
	if p.Err == nil {
		p.parting = t.config.Engine.Need(false)
		t.recordFailure(p, ErrFinalized)
	}
	t.runCallbacks()
}

// EndJob fails the peers of a job whose ranks have all finalized, since their processes may run on for long.
// Connect fails the job's other ranks, for as long as the Directory knows of its end.
func (t *Table) EndJob(job uint32) {
	for proc, p := range t.peers {
		if proc.Job == job {
			t.recordFailure(p, ErrFinalized)
		}
	}
}

func (t *Table) jobFinalized(proc pmi.Proc) bool {
	return t.others != nil && t.config.Directory.Finalized(proc.Job)
}

// recordFailure sets p.Err, and leaves the announcement to a poll.
func (t *Table) recordFailure(p *Peer, cause error) {
	if p.Err != nil {
		return
	}
	t.clearSuspect(p)
	verb, job := "lost", "the job"
	if p.attempt != nil && !errors.Is(cause, errLost) {
		verb = "cannot reach"
	}
	if p.Proc.Job != t.self.Job {
		job = "another job"
	}
	if p.Finalizing || t.jobFinalized(p.Proc) {
		cause = ErrFinalized
	}
	p.Err, p.Endpoint = errs.New(t.LossClass(), "%s %v of %s: %w", verb, p.Proc, job, cause), btl.Endpoint{}
	t.failed = append(t.failed, p)
	t.later(func() {
		if t.receiver != nil && t.peers[p.Proc] == p {
			t.receiver.Failed(p)
		}
	})
	for s := range t.subscriptions {
		if s.procs.Rank(p.Proc) >= 0 {
			t.tell(s, p.Err)
		}
	}
	t.endAttempt(p)
}

// Err returns the error of FailAll, or nil.
func (t *Table) Err() error { return t.failure }

// FailAll says that the rank can communicate no more. It tells every subscriber, and gives up the
// connections that are being made. The caller tells the messaging layer.
func (t *Table) FailAll(err error) {
	if t.failure != nil {
		return
	}
	t.failure, t.dying = err, nil
	for s := range t.subscriptions {
		t.tell(s, err)
	}
	for _, p := range t.peers {
		t.endAttempt(p)
		t.clearSuspect(p)
		p.parting.Release()
	}
	t.runCallbacks()
}
