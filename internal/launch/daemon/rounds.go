package daemon

import (
	"fmt"

	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// A rank's script may run several MPI programs in turn. The first of each rank make up round 0, the second
// round 1, and so on. A round is a job of its own to its processes, with a fresh identity, secret and store.
// It begins once each rank has either exited or started its next program.

// beginRound gives the ranks a store, and lets those that wait join it.
func (j *job) beginRound(round NextRound) {
	description := j.Job
	description.ID, description.Secret = round.ID, round.Secret
	description.RanksPerCPU = len(j.ranks) / max(len(j.machine.CPUs), 1)
	j.round, j.roundEnded, j.joins, j.absentReported = round.Number, false, map[Joined]bool{}, false
	j.released = make(chan struct{}, 1)
	j.store = pmi.NewStore(description, func(rank, status int, reason string) {
		j.Do(func() { j.rankFailed(rank, Failure{Status: status, Reason: reason}) })
	})
	j.store.OnReport = j.heard
	j.store.OnHangUp = func(proc pmi.Proc) { j.report(Lost{[]pmi.Proc{proc}}) }
	j.store.Confine(j.self, len(j.ranks), relay{j, j.round, j.released})
	j.store.Next = func(rank int) *pmi.Store {
		next := make(chan *pmi.Store, 1)
		j.Do(func() {
			if j.processes[rank].exited { // the new process is one that the rank left behind, and will be refused
				next <- j.store
				return
			}
			j.waiting[rank] = next
			j.endRoundIfOver()
		})
		return <-next
	}
	for rank, p := range j.processes {
		if p.exited {
			j.store.NoteExit(rank)
		}
	}
	for rank, next := range j.waiting {
		next <- j.store
		delete(j.waiting, rank)
	}
}

// endRoundIfOver tells mpirun once every rank here has exited or waits for the next round.
func (j *job) endRoundIfOver() {
	if j.roundEnded || j.running > len(j.waiting) {
		return
	}
	j.roundEnded = true
	ended := RoundEnded{Waiting: j.running > 0}
	for _, r := range j.ranks {
		if p := j.processes[r.Rank]; p != nil && p.exited && ended.Absent == "" {
			ended.Absent = j.describe(r.Rank, fmt.Sprintf("exited, where other ranks wait for it in MPI program %d of their scripts", j.round+2))
		}
	}
	j.route(Message{From: j.self, To: Head, Body: ended})
}
