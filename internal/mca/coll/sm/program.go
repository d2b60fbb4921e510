package sm

import (
	"slices"

	"github.com/covey-mpi/covey/internal/mca/coll"
)

// program is a schedule bound to memory of its own, so that running it computes no address.
type program struct {
	shape           coll.Shape
	fits            bool
	operand, result []byte
	steps           []step
}

type step struct {
	action    coll.Action
	peer      *peer
	dst, a, b []byte
}

// serves compares all that can differ between the calls of a lane. Only a barrier has no bytes.
func (p *program) serves(shape *coll.Shape) bool {
	return p.shape.Bytes == shape.Bytes && p.shape.Unit == shape.Unit && p.shape.Commutes == shape.Commutes
}

// program returns the program of a call. Few shapes fit a mailbox, so it keeps them all.
func (l *lane) program(call *coll.Call) *program {
	for _, p := range l.programs {
		if p.serves(&call.Shape) {
			return p
		}
	}
	shape := call.Shape
	shape.InPlace = false
	p := &program{shape: shape}
	l.programs = append(l.programs, p)
	// Each rank looks at every schedule, so that all agree on whether they fit.
	for rank := range l.Participants.Size {
		schedule, err := l.Modules.Schedule(l.Participants, rank, shape, nil)
		if err != nil || !fits(schedule) {
			return p
		}
		if rank == l.Comm.Rank {
			p.bind(schedule, l.peers)
		}
	}
	p.fits = true
	return p
}

// fits reports whether a schedule sends each peer at most one message, and one that a mailbox holds.
func fits(schedule *coll.Schedule) bool {
	served := []int{schedule.Rank}
	for _, s := range schedule.Steps {
		if s.Action == coll.SendCopyStep || s.Action == coll.SendStep && (s.A.Size > maxBytes || slices.Contains(served, s.Peer)) {
			return false
		}
		if s.Action == coll.SendStep {
			served = append(served, s.Peer)
		}
	}
	return true
}

// bind moves each receive to the next wait. Sends never block, so steps can then run strictly in order.
func (p *program) bind(schedule *coll.Schedule, peers []peer) {
	// Whole cache lines, which also aligns any element.
	p.operand, p.result = make([]byte, schedule.Bytes, 256), make([]byte, schedule.Bytes, 256)
	memory := [...][]byte{coll.Send: p.operand, coll.Recv: p.result, coll.Scratch: make([]byte, schedule.ScratchSize)}
	at := func(s coll.Span) []byte { return memory[s.Role][s.Offset:][:s.Size] }
	var receives []step
	for _, s := range schedule.Steps {
		switch bound := (step{s.Action, &peers[s.Peer], at(s.Dst), at(s.A), at(s.B)}); s.Action {
		case coll.RecvStep:
			receives = append(receives, bound)
		case coll.WaitStep:
			p.steps, receives = append(p.steps, receives...), nil
		default:
			p.steps = append(p.steps, bound)
		}
	}
	p.steps = append(p.steps, receives...)
}
