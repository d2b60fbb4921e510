// Package ulfm has the protocols of User-Level Failure Mitigation: agreement (agree.go and mailbox.go), which also
// serves to shrink a communicator, and revocation (revoke.go). Package core gives them MPI's calls. It
// imports the pml and coll frameworks and what those do.
//
// Their messages are the pml's notices, so they pass on a revoked communicator, and a rank answers
// them from any poll. Both rely on the table of peers, which in the end reports every lost process and
// never a live one. The engine's lock guards everything here.
package ulfm

import (
	"errors"

	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/mca/bml"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// Rank is what the communicators of a rank share.
type Rank struct {
	Engine *progress.Engine
	Peers  *bml.Table
	Hosts  pmi.Placement // of the job's ranks
	// Mailboxes may be nil.
	Mailboxes coll.MailboxModule
	// Notify is that of the rank's messaging layer.
	Notify func(c *pml.Comm, dest int, notice []byte)
	// Find returns the State of the communicator that has a context, or nil.
	Find func(pml.Context) *State

	partial        map[pmi.Proc][]byte // the start of a message that takes several notices
	encoded, piece []byte              // for send
}

// Owner is the communicator of a State.
type Owner interface {
	// Hold keeps it alive until Release.
	Hold()
	Release()
	// Revoke fails its operations.
	Revoke()
}

// State is a communicator's part in the protocols. Once it has agreed or been revoked, other ranks may
// need its answers at any time. So it then outlives the program's Free, until a last agreement
// shows that every rank has freed it.
type State struct {
	rank  *Rank
	comm  *pml.Comm
	owner Owner

	ready  bool      // comm has its ranks and their contexts
	parked []message // those that came before that, or that wait for this rank's first agreement or for its mailboxes
	active bool      // it holds its owner
	freed  bool      // by the program
	need   progress.Need

	// gone holds the ranks that will take no more part. Those that are not also in lost are alive, but
	// have finalized or have no such communicator.
	gone map[int]bool
	lost rankSet

	agreement
	dissemination
	revoked bool
	told    map[int]bool // the ranks that have been sent the revocation
}

// NewState returns the State of an intracommunicator, which takes part once Open is called.
func (r *Rank) NewState(c *pml.Comm, owner Owner) *State {
	return &State{rank: r, comm: c, owner: owner, gone: map[int]bool{}}
}

// Open says that the communicator has its ranks and their contexts.
func (s *State) Open() {
	s.ready = true
	s.buildTree()
	s.Review()
	s.Flush()
}

// Flush takes the parked messages. If Find no longer returns s, it refuses them.
func (s *State) Flush() {
	parked := s.parked
	s.parked = nil
	for i := range parked {
		s.rank.take(&parked[i])
	}
}

// activate precedes the first agreement, and the revocation.
func (s *State) activate() {
	if s.active {
		return
	}
	s.active, s.parked = true, nil
	s.owner.Hold()
	for rank := 0; s.comm.Spans && rank < s.comm.Peers.Size(); rank++ {
		s.rank.Peers.Watch(s.comm.Peers.Proc(rank))
	}
}

// keepAnswering has the rank poll while the program computes, until the communicator has gone.
func (s *State) keepAnswering() {
	if !s.need.Held() {
		s.need = s.rank.Engine.Need(false)
	}
}

// Free follows the program's.
func (s *State) Free() {
	s.freed = true
	if s.active {
		s.close()
	}
}

// close starts the last agreement.
func (s *State) close() {
	if s.comm.Spans { // the jobs count as connected until it ends
		s.keepAnswering()
	}
	s.asked = nil
	s.start(call{value: Value{Flags: AllFlags}, done: func(_ *Value, err error) {
		if err == nil {
			s.closeMailboxes()
		}
		s.need.Release()
		s.ready, s.closed = false, true
		s.owner.Release()
	}})
}

// Review follows any failure that the table of peers announces.
func (s *State) Review() {
	if !s.ready {
		return
	}
	if err := s.rank.Peers.Err(); err != nil {
		s.failCalls(err)
		return
	}
	before := len(s.gone)
	for _, p := range s.rank.Peers.Ended(&s.comm.Peers) {
		rank := s.comm.Peers.Rank(p.Proc)
		s.gone[rank] = true
		if !errors.Is(p.Err, bml.ErrFinalized) {
			s.lost = s.lost.union(rankSet{uint32(rank)})
		}
	}
	if len(s.gone) > before {
		s.mend()
	}
}

// mend follows a change of s.gone.
func (s *State) mend() {
	s.spreadRevocation()
	s.mendTree()
}

// take handles a whole message.
func (r *Rank) take(m *message) {
	s := r.Find(m.to.context)
	if s != nil && !s.ready && !s.closed {
		s.parked = append(s.parked, *m)
		return
	}
	if s == nil || s.closed || !s.knows(m) {
		r.refuse(m)
		return
	}
	from := int(m.from.rank)
	if s.gone[from] {
		return
	}
	if s.begun && (m.kind == contribution || m.kind == decision) {
		s.parked = append(s.parked, *m)
		return
	}
	if !s.active && (m.kind == contribution || m.kind == inquiry) {
		s.parked = append(s.parked, *m) // to be refused, if the program frees the communicator instead
	}
	switch m.kind {
	case contribution:
		s.onContribution(from, m.number, &m.value)
	case decision:
		s.onDecision(from, m.number, &m.value)
	case revocation:
		s.Revoke()
	case refusal:
		s.gone[from] = true
		s.mend()
	case inquiry:
	}
}

// knows reports whether a message comes from the rank of this communicator that it names.
func (s *State) knows(m *message) bool {
	c, from := s.comm, int(m.from.rank)
	return from < c.Peers.Size() && c.Peers.Proc(from) == m.sender && c.ContextOf(from) == m.from.context
}
