package ulfm

import (
	"encoding/binary"
	"math/bits"

	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// Ranks of one host that keep agreeing on flags do so by dissemination, through coll's mailboxes. In round k
// each sends the AND of what it has heard to the rank 2^k places after it. That takes half the steps of the tree.
//
// A rank that finishes has every rank's flags, and decides at once. One that hears of a loss first goes
// back to the tree for good. All survivors hear of it in the end, and one that has decided then hands its decision to its
// parent in place of a contribution. So the root decides anew only if no survivor has finished.

// dissemination is the State's part for this file.
type dissemination struct {
	boxes  coll.Mailboxes // one for each round; nil unless they are open
	rounds int
	usable bool // all ranks have theirs, and this one knows of no loss
	untold bool // the latest decision was made through them, and has not been sent to the parent

	// These are for the agreement after that. While it has begun, the tree's messages are parked.
	begun  bool
	round  int
	word   [8]byte // the flags so far
	source progress.Token
}

// The agreements whose numbers are powers of two between these also try to open the mailboxes. The first
// try may only connect the ranks.
const firstTry, lastTry = 8, 1024

// offerMailboxes has the newest call carry this rank's first slot, if it is one of those tries.
func (s *State) offerMailboxes(c *call) {
	number, size := s.decided+uint64(len(s.calls)), s.comm.Peers.Size()
	if number < firstTry || number > lastTry || bits.OnesCount64(number) != 1 || s.boxes != nil || !s.suitsMailboxes() {
		return
	}
	peers := make([]pmi.Proc, bits.Len(uint(size-1)))
	for round := range peers {
		peers[round] = s.comm.Peers.Proc(s.target(round))
	}
	boxes, first := s.rank.Mailboxes.OpenMailboxes(s.rank.Peers, peers)
	if boxes == nil {
		for round := range peers {
			s.send(s.target(round), inquiry, 0, nil)
		}
		return
	}
	s.boxes, s.rounds = boxes, len(peers)
	c.value.Members = []Member{{Rank: uint32(s.comm.Rank), Key: first}}
	done := c.done
	c.done = func(decision *Value, err error) {
		if err == nil {
			s.connectMailboxes(decision)
		}
		done(decision, err)
	}
}

func (s *State) suitsMailboxes() bool {
	c, hosts := s.comm, s.rank.Hosts
	suits := s.rank.Mailboxes != nil && !c.Spans && c.Peers.Size() > 1 && len(s.gone) == 0
	for rank := 1; suits && rank < c.Peers.Size(); rank++ {
		suits = hosts.HostOf(int(c.Peers.Proc(rank).Rank)) == hosts.HostOf(int(c.Peers.Proc(0).Rank))
	}
	return suits
}

func (s *State) target(round int) int { return (s.comm.Rank + 1<<round) % s.comm.Peers.Size() }

func (s *State) connectMailboxes(decision *Value) {
	if len(decision.Members) < s.comm.Peers.Size() {
		s.closeMailboxes()
		return
	}
	s.usable = len(s.gone) == 0 && len(decision.Lost) == 0
	if s.usable {
		slots := make([]int32, s.rounds)
		for round := range slots {
			slots[round] = decision.Members[s.target(round)].Key + int32(round)
		}
		s.boxes.Connect(slots)
	}
}

// closeMailboxes follows a decision which shows that no rank will write to them.
func (s *State) closeMailboxes() {
	if s.boxes != nil {
		s.boxes.Close()
	}
	s.boxes, s.usable = nil, false
}

// AgreeDirect makes an agreement on flags in a direct call (package goruntime), and sets them to the
// decision. If it reports false, Agree must follow with the same flags, and goes on from where this has stopped.
func (s *State) AgreeDirect(flags *[2]uint32) bool {
	engine := s.rank.Engine
	var never bool
	if !s.usable || !s.untold || s.begun || len(s.calls)+len(s.heard) > 0 ||
		s.decided%8 == 0 && !engine.DrainDirect(&never) { // a rank that only agrees still serves its other messages
		return false
	}
	s.begin(flags)
	for turn := 0; !s.disseminate(max(engine.Patience(), 1)); turn++ {
		if !engine.YieldDirect(turn) {
			return false
		}
	}
	s.conclude() // the rest of the decision is as empty as in the one before
	*flags = s.decision.Flags
	return true
}

func (s *State) begin(flags *[2]uint32) {
	s.begun, s.round = true, 0
	binary.NativeEndian.PutUint64(s.word[:], uint64(flags[1])<<32|uint64(flags[0]))
	s.boxes.SendDirect(s.decided+1, 0, s.word[:], false)
}

// disseminate reports whether it has finished the rounds. It looks for each message up to the given number of times.
func (s *State) disseminate(tries int) bool {
	for s.round < s.rounds {
		heard, arrived, _ := s.boxes.PeekDirect(s.decided+1, s.round, tries)
		if !arrived {
			return false
		}
		binary.NativeEndian.PutUint64(s.word[:], binary.NativeEndian.Uint64(s.word[:])&binary.NativeEndian.Uint64(heard))
		s.round++
		if s.round < s.rounds {
			s.boxes.SendDirect(s.decided+1, s.round, s.word[:], false)
		}
	}
	return true
}

func (s *State) conclude() {
	word := binary.NativeEndian.Uint64(s.word[:])
	s.decided, s.decision.Flags = s.decided+1, [2]uint32{uint32(word), uint32(word >> 32)}
	s.begun, s.untold = false, true
}

// advanceMailboxes is advance for a call that uses them.
func (s *State) advanceMailboxes() {
	if !s.begun {
		s.begin(&s.calls[0].value.Flags)
	}
	if !s.disseminate(1) {
		if !s.source.Held() {
			s.source = s.rank.Engine.Enable((*mailboxWait)(s))
		}
		return
	}
	s.source.Release()
	s.decision = Value{}
	s.conclude()
	s.endCall()
}

// mailboxWait is a State as a source of the engine, while it waits for a mailbox.
type mailboxWait State

func (w *mailboxWait) arrived() bool {
	_, arrived, _ := w.boxes.PeekDirect(w.decided+1, w.round, 1)
	return arrived
}

func (w *mailboxWait) Poll() bool {
	arrived := w.arrived()
	if arrived {
		(*State)(w).advanceMailboxes()
	}
	return arrived
}

func (w *mailboxWait) Arm() bool {
	w.boxes.Expect()
	return !w.arrived()
}

func (*mailboxWait) Disarm() {}
