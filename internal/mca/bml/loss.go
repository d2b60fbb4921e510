package bml

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// In a job that tolerates losses, a rank of the job fails only when the launcher says so. All survivors
// then come to the same view, and none takes a live rank for dead, which their agreements rely on.
// A transport's report only makes a rank a suspect.

var errLost = errors.New("its process has ended")

// Everyone stands for all processes in a call of Subscribe.
var Everyone Procs = everyone{}

type everyone struct{}

func (everyone) Size() int          { return 0 }
func (everyone) Proc(int) pmi.Proc  { return pmi.Proc{} }
func (everyone) Rank(pmi.Proc) int  { return 0 }
func (everyone) Within(uint32) bool { return false }

// Lose takes the news that a process will never act again. The next poll delivers what has arrived from
// it, and then fails it.
func (t *Table) Lose(proc pmi.Proc) {
	if proc != t.self && t.failure == nil && t.record(proc).Err == nil && !slices.Contains(t.dying, proc) {
		t.dying = append(t.dying, proc)
		t.enable()
	}
}

// dropDying is called only by the table's own poll, when no transport is in the middle of a delivery.
func (t *Table) dropDying() {
	for len(t.dying) > 0 {
		proc := t.dying[0]
		for _, x := range slices.Concat(t.transports, t.others.all()) {
			x.Drop(proc)
		}
		t.dying = t.dying[1:]
		t.recordFailure(t.record(proc), errLost)
	}
}

// Suspect is Fail for a messaging layer that has lost its way to a rank of a job that tolerates losses.
func (t *Table) Suspect(proc pmi.Proc, cause error) { t.broken(t.record(proc), cause) }

// broken takes the news that no transport serves a peer.
func (t *Table) broken(p *Peer, cause error) {
	job := t.config.PMI.Job()
	if !job.FaultTolerant || p.Proc.Job != t.self.Job || p.Finalizing || p.Proc == t.self {
		t.recordFailure(p, cause)
		return
	}
	if p.Err != nil || t.suspects[p] != nil {
		return
	}
	// If the peer lives, one of the two must go, or both would wait for ever.
	t.suspects[p] = time.AfterFunc(job.LossTimeout, func() {
		t.config.PMI.Quit(1, fmt.Sprintf("leaves the job, because for %v it has had no way to %v: %v", job.LossTimeout, p.Proc, cause))
	})
}

func (t *Table) clearSuspect(p *Peer) {
	if timer := t.suspects[p]; timer != nil {
		timer.Stop()
		delete(t.suspects, p)
	}
}

// Ended returns those of procs that have failed or finalized, in the order in which the rank learnt of that.
func (t *Table) Ended(procs Procs) (ended []*Peer) {
	for _, p := range t.failed {
		if procs.Rank(p.Proc) >= 0 {
			ended = append(ended, p)
		}
	}
	return ended
}

// Lost is Ended without those that have finalized.
func (t *Table) Lost(procs Procs) []*Peer {
	return slices.DeleteFunc(t.Ended(procs), func(p *Peer) bool { return errors.Is(p.Err, ErrFinalized) })
}

// LossClass returns the class of the error of a peer that has failed.
func (t *Table) LossClass() errs.Class { return t.config.PMI.Job().LossClass() }
