package ulfm

import "slices"

// Agreement follows ERA (Herault and others, SC15). Contributions are merged up a binary tree, the root
// decides, and the decision goes back down. A rank returns as soon as it has the decision, and keeps
// it for whoever asks later. agree.pml is a model of this file and mailbox.go.
//
// The tree mends itself. A rank's parent is its nearest ancestor that is not gone. If there is none, it is
// the lowest rank that is not gone, which is the root. A rank whose parent changes sends the new one its
// latest decision, and again its contribution.
//
// All survivors decide alike. A new root decides only after it has heard from each of its children, and
// a child says nothing to it before it has stopped listening to the old one. So if a decision has reached any
// survivor, it has passed through one of those children, which hands it up in place of a contribution.
//
// A rank contributes to an agreement only after it has decided the one before. So when one is
// decided, no survivor needs an older decision.

// agreement is the State's part for this file.
type agreement struct {
	parent   int // -1 at the root
	children []int
	asked    map[int]bool // the children that have been sent an inquiry
	closed   bool         // the last agreement has ended

	decided  uint64 // how many agreements have been
	decision Value  // of the latest of them
	calls    []call // those that this rank has started since, oldest first

	// These are for the agreement after that.
	gathered Value // the contributions of heard, merged
	heard    []int // the ranks that have contributed through this one, perhaps itself included
	reported bool  // gathered has gone to the present parent
}

type call struct {
	value Value
	done  func(*Value, error)
	plain bool // it is about the flags alone
}

// Agree starts the next agreement. It calls done, now or from a poll, with a decision that is valid
// during the call and is the same on all survivors. There is an error only if this rank can communicate no more.
func (s *State) Agree(mine Value, done func(*Value, error)) {
	s.start(call{mine, done, len(mine.Members) == 0})
}

func (s *State) start(c call) {
	if err := s.rank.Peers.Err(); err != nil {
		c.done(nil, err)
		return
	}
	s.activate()
	s.calls = append(s.calls, c)
	if c.plain {
		s.offerMailboxes(&s.calls[len(s.calls)-1])
	}
	s.advance()
}

func (s *State) failCalls(err error) {
	calls := s.calls
	s.calls, s.usable = nil, false
	s.source.Release()
	for _, c := range calls {
		c.done(nil, err)
	}
}

func (s *State) gather(from int, value *Value) {
	if len(s.heard) == 0 {
		s.gathered = *value
	} else {
		s.gathered.merge(value)
	}
	s.heard = append(s.heard, from)
}

// advance takes the oldest call as far as it can go.
func (s *State) advance() {
	if len(s.calls) == 0 || s.reported {
		return
	}
	if s.calls[0].plain && len(s.heard) > 0 { // a rank below has heard of a loss
		s.usable = false
	}
	switch {
	case s.calls[0].plain && s.usable:
		s.advanceMailboxes()
	case s.begun:
		s.begun = false
		s.source.Release()
		s.Flush()
		s.advance()
	default:
		s.advanceTree()
	}
}

// advanceTree reports to the parent, or at the root decides, once this rank and its children have contributed.
func (s *State) advanceTree() {
	if s.untold {
		s.handUp()
	}
	if !slices.Contains(s.heard, s.comm.Rank) {
		s.gather(s.comm.Rank, &s.calls[0].value)
	}
	complete := true
	for _, child := range s.children {
		if !slices.Contains(s.heard, child) {
			complete = false
			s.inquire(child)
		}
	}
	if !complete {
		return
	}
	s.gathered.Lost = s.gathered.Lost.union(s.lost)
	s.gathered.Absent = s.gathered.Absent || len(s.gone) > len(s.lost)
	if s.parent < 0 {
		s.decide(-1, s.gathered)
		return
	}
	s.reported = true
	s.send(s.parent, contribution, s.decided+1, &s.gathered)
}

// inquire finds out, once, whether a child has the communicator. If not, it would never contribute.
func (s *State) inquire(child int) {
	if s.asked[child] {
		return
	}
	if s.asked == nil {
		s.asked = map[int]bool{}
	}
	s.asked[child] = true
	s.send(child, inquiry, 0, nil)
}

func (s *State) onContribution(from int, number uint64, value *Value) {
	switch number {
	case s.decided:
		s.send(from, decision, number, &s.decision)
	case s.decided + 1:
		s.gather(from, value)
		s.advance()
	}
}

func (s *State) onDecision(from int, number uint64, value *Value) {
	if number == s.decided+1 && len(s.calls) > 0 {
		s.decide(from, *value)
	}
}

// decide passes a decision on to the ranks below this one, but for the one that it came from, and ends the call.
func (s *State) decide(from int, value Value) {
	s.decided, s.decision = s.decided+1, value
	for _, child := range s.children {
		if !slices.Contains(s.heard, child) {
			s.heard = append(s.heard, child)
		}
	}
	for _, rank := range s.heard { // one that knows of more losses may be a child before this rank can tell
		if rank != from && rank != s.comm.Rank && !s.gone[rank] {
			s.send(rank, decision, s.decided, &s.decision)
		}
	}
	if s.parent >= 0 && s.parent != from {
		s.send(s.parent, decision, s.decided, &s.decision)
	}
	s.heard, s.reported, s.untold = s.heard[:0], false, false
	for _, rank := range value.Lost {
		s.rank.Peers.Lose(s.comm.Peers.Proc(int(rank)))
	}
	s.endCall()
}

func (s *State) endCall() {
	done := s.calls[0].done
	s.calls = slices.Delete(s.calls, 0, 1)
	done(&s.decision, nil)
	s.Flush()
	s.advance()
}

func (s *State) mendTree() {
	old := s.parent
	s.buildTree()
	s.usable, s.reported = false, s.reported && s.parent == old
	if s.parent != old || s.untold {
		s.handUp()
	}
	s.advance()
}

// handUp sends the parent the latest decision, which it may lack.
func (s *State) handUp() {
	s.untold = false
	if s.parent >= 0 && s.decided > 0 {
		s.send(s.parent, decision, s.decided, &s.decision)
	}
}

// buildTree finds this rank's parent and children.
func (s *State) buildTree() {
	self, root := s.comm.Rank, 0
	for s.gone[root] {
		root++
	}
	s.children = s.appendNearest(s.appendNearest(s.children[:0], 2*self+1), 2*self+2)
	if self == root {
		s.parent = -1
		s.children = slices.DeleteFunc(s.appendNearest(s.children, 0), func(rank int) bool { return rank == self })
		return
	}
	s.parent = root
	for rank := self; rank > 0; {
		rank = (rank - 1) / 2
		if !s.gone[rank] {
			s.parent = rank
			return
		}
	}
}

// appendNearest appends a rank, or if it is gone its nearest descendants that are not.
func (s *State) appendNearest(ranks []int, rank int) []int {
	switch {
	case rank >= s.comm.Peers.Size():
		return ranks
	case !s.gone[rank]:
		return append(ranks, rank)
	}
	return s.appendNearest(s.appendNearest(ranks, 2*rank+1), 2*rank+2)
}
