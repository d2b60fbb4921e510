package daemon

import (
	"encoding/json"

	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/tools/deadlock"
)

type (
	// Survey puts mpirun's question to one rank, or to all if Rank is negative.
	Survey struct {
		Rank     int
		Question deadlock.Question
	}
	// Answer answers it.
	Answer struct {
		Rank  int
		State deadlock.State
	}
)

// survey answers itself for the ranks that are not in MPI.
func (j *job) survey(s Survey) {
	question, _ := json.Marshal(s.Question) // it is numbers and a flag
	for rank, p := range j.processes {
		state := deadlock.State{Round: s.Question.Round, Phase: deadlock.Starting}
		switch stage := j.store.Stage(rank); {
		case s.Rank >= 0 && rank != s.Rank:
			continue
		case p.exited:
			state.Phase = deadlock.Exited
		case stage == pmi.Finalized:
			state.Phase = deadlock.Finalized
		case stage != pmi.Outside && j.server.Survey(rank, string(question)):
			continue
		}
		j.report(Answer{rank, state})
	}
}

// heard passes on a rank's report, from a goroutine of the server's. The host reads a program's
// debug information once, here, since that may take more memory than each rank has to spare.
func (j *job) heard(rank int, topic, text string) {
	if topic != pmi.SurveyTopic {
		j.report(Report{rank, topic, text})
		return
	}
	var state deadlock.State
	if json.Unmarshal([]byte(text), &state) == nil {
		state.Resolve()
		j.report(Answer{rank, state})
	}
}
