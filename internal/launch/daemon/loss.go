package daemon

import "github.com/covey-mpi/covey/internal/rte/pmi"

// This file has a host's part in a job that goes on when it loses ranks.

// lose follows the exit of a rank that had not finalized. If it was using MPI, whatever it has left
// running is killed, since the others will act as if the rank can do nothing more.
func (j *job) lose(rank int, stage pmi.Stage) {
	p := j.processes[rank]
	if stage == pmi.Joined {
		p.kill()
	}
	if j.server.KillLeftover(rank, p.pid) && j.running > 0 { // with no rank left, the daemon will not stay to hear
		return
	}
	proc := j.store.Proc(rank)
	j.store.Lose(proc)
	j.route(Message{From: j.self, To: Head, Body: Lost{[]pmi.Proc{proc}}})
}
