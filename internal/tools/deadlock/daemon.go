package deadlock

import (
	"encoding/json"

	"github.com/covey-mpi/covey/internal/base/callsite"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// This file has what a host's daemon does between mpirun and its ranks.

// Forward passes a request to one of the host's ranks, if it is for that rank. If the rank is not in
// MPI, Forward replies in its place.
func (r Request) Forward(server *pmi.Server, rank int, stage pmi.Stage, exited bool, reply func(Reply)) {
	if r.Rank != AllRanks && r.Rank != rank {
		return
	}
	text, _ := json.Marshal(r) // it is numbers and flags
	state := State{Round: r.Round, Phase: Starting}
	switch {
	case exited:
		state.Phase = Exited
	case stage == pmi.Finalized:
		state.Phase = Finalized
	case stage != pmi.Outside && server.RequestSnapshot(rank, string(text)):
		return
	}
	reply(Reply{rank, state})
}

// ParseReply reads what a rank has reported on pmi.SnapshotTopic, and turns its addresses into source
// lines. Only the rank's host has the program's files. The daemon reads their debug information once
// for all its ranks, since that may take more memory than each has to spare.
func ParseReply(rank int, text string) (reply Reply, ok bool) {
	s := State{Phase: Starting} // such a rank returns the request, which has only the Round in common
	if json.Unmarshal([]byte(text), &s) != nil {
		return Reply{}, false
	}
	for i := range s.Waits {
		w := &s.Waits[i]
		w.Where, w.From = callsite.Place{Text: callsite.Describe(w.Where, w.From)}, nil
	}
	for i := range s.Comms {
		if c := &s.Comms[i]; c.Origin != (callsite.Place{}) {
			c.Name, c.Origin = c.Name+" at "+c.Origin.String(), callsite.Place{}
		}
	}
	return Reply{rank, s}, true
}
