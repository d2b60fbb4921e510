package coll

import (
	"slices"

	"github.com/covey-mpi/covey/internal/base/goruntime"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/op"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// A short blocking call on contiguous buffers first takes its steps as a direct call (package
// goruntime), with no invocation and no requests. At a step that cannot be taken at once, it hands
// over to an invocation, which takes the rest.

// These bound a schedule that is run in that way.
const (
	maxDirectMessage = 8 << 10
	maxDirectScratch = 32 << 10
	maxDirectSteps   = 256
)

// handover says where a direct run has stopped. The call is not counted in its series until it ends
// or an invocation has it, so that no inquiry takes it for one that has ended.
type handover struct {
	number uint64 // of the call
	taken  int    // steps
	err    error  // of the next step, if that was a reduction that panicked
}

// prepareShort lets later calls run p directly, if it suits that.
func (s *State) prepareShort(p *Schedule) {
	p.directTried = true
	scale := p.scale(p.Bytes)
	long := func(step Step) bool { return max(step.A.Size, step.Dst.Size)*scale > maxDirectMessage }
	if p.CallsBack || p.loops != nil || p.ScratchSize*scale > maxDirectScratch || len(p.Steps) > maxDirectSteps || slices.ContainsFunc(p.Steps, long) {
		return
	}
	p.directSteps = receivingAtWaits(p.Steps)
	if missing := int(p.ScratchSize*scale) - len(s.scratch); missing > 0 {
		s.scratch = append(s.scratch, make([]byte, missing)...)
	}
}

// RunShort is RunDirect for a caller in Go, whose reduction may panic.
func (r *Runner) RunShort(s *State, call *Call) (done bool) {
	if call.Op != nil {
		defer survive(&s.handover.err)
	}
	return r.RunDirect(s, call)
}

// RunDirect reports whether it has made a blocking call. If not, Start must follow with the same call.
func (r *Runner) RunDirect(s *State, call *Call) bool {
	calls := &s.blocking
	id := callID{Series: blockingSeries, Number: calls.started + 1}
	p := s.cache.find(call)
	if p == nil || p.directSteps == nil || r.direct == nil || s.handover.number == id.Number || len(r.stalls.inquiries) > 0 ||
		calls.repeats < warmUp && r.shared != nil && r.suitsMailboxes(&call.Shape) {
		return false
	}
	if !call.Send.Contiguous() || !call.Recv.Contiguous() || call.Operation.Irregular() && !call.isShort() {
		return call.InPlace && s.comm.Peers.Size() == 1 // which leaves nothing to do
	}
	goruntime.StoreRooted(&s.cache.latest, p) // the cache holds it
	var run directRun
	run.scale, run.blocks = p.scale(call.Bytes), call.Blocks
	run.runner, run.comm, run.op, run.number, run.tag = r, s.comm, call.Op, id.Number, id.tag(p.class)
	run.buffers[Send], run.buffers[Recv], run.buffers[Scratch] = call.Send.Bytes(), call.Recv.Bytes(), s.scratch
	steps := p.directSteps
	if calls.boxes != nil && p.mailboxSteps != nil && call.Bytes <= r.mailboxSize {
		run.boxes, steps = calls.boxes, p.mailboxSteps
	}
	if calls.boxes != nil && !p.mailboxesTried || run.boxes != nil && id.Number%8 == 0 && !r.pollDirect() {
		return false
	}
	s.handover.number = id.Number
	for i := range steps {
		s.handover.taken = i
		if !run.take(&steps[i]) {
			return false
		}
	}
	calls.started++
	return true
}

// isShort reports whether every block of an irregular call suits a direct run.
func (call *Call) isShort() bool {
	return max(call.Send.Size(), call.Recv.Size()) <= maxDirectMessage && areShort(call.Blocks.Send) && areShort(call.Blocks.Recv)
}

func areShort(blocks []datatype.Buffer) bool {
	for i := range blocks {
		if !blocks[i].Contiguous() || blocks[i].Size() > maxDirectMessage {
			return false
		}
	}
	return true
}

// pollDirect lets a rank that makes only calls over mailboxes serve its other messages.
func (r *Runner) pollDirect() bool {
	var never bool
	return r.engine.DrainDirect(&never)
}

// directRun is what the steps of a direct run need.
type directRun struct {
	runner  *Runner
	comm    *pml.Comm
	buffers [roles][]byte
	blocks  *Blocks
	scale   int64
	op      op.Func
	boxes   Mailboxes // nil if the call uses matched messages
	number  uint64
	tag     int
}

func (d *directRun) bytes(s *Span) []byte {
	switch {
	case s.Size > 0:
		return d.buffers[s.Role][s.Offset*d.scale:][:s.Size*d.scale]
	case s.Size == 0:
		return nil
	case s.Size == Entire:
		return d.buffers[s.Role]
	case s.Role == Send:
		return d.blocks.Send[s.Offset].Bytes()
	}
	return d.blocks.Recv[s.Offset].Bytes()
}

// take takes a step, or reports false and leaves it to be taken again.
func (d *directRun) take(s *Step) bool {
	switch s.Action {
	case SendStep, SendCopyStep:
		return d.send(s, d.bytes(&s.A))
	case RecvStep:
		return d.receive(s, d.bytes(&s.Dst))
	case CopyStep:
		copy(d.bytes(&s.Dst), d.bytes(&s.A))
	case CombineStep:
		op.Apply(d.op, d.bytes(&s.Dst), d.bytes(&s.A), d.bytes(&s.B))
	case WaitStep, RepeatStep:
	}
	return true
}

func (d *directRun) send(s *Step, data []byte) bool {
	if s.Action == SendCopyStep {
		copy(d.bytes(&s.Dst), data)
	}
	if s.mailbox != 0 {
		d.boxes.SendDirect(d.number, int(s.mailbox-1), data, false)
		return true
	}
	return s.Optional && len(data) == 0 || d.runner.direct.SendDirect(d.comm, data, s.Peer, d.tag)
}

func (d *directRun) receive(s *Step, into []byte) bool {
	if s.mailbox != 0 {
		engine := d.runner.engine
		data, arrived, sound := d.boxes.PeekDirect(d.number, int(s.mailbox-1), max(engine.Patience(), 1))
		for turn := 0; !arrived && engine.YieldDirect(turn); turn++ {
			data, arrived, sound = d.boxes.PeekDirect(d.number, int(s.mailbox-1), 1)
		}
		if !sound || len(data) != len(into) {
			return false
		}
		copy(into, data)
		return true
	}
	if s.Optional && len(into) == 0 {
		return true
	}
	_, ok := d.runner.direct.RecvDirect(d.comm, into, len(into), s.Peer, d.tag)
	return ok
}

// takeOver has v go on from where the direct run of its call has stopped.
func (v *invocation) takeOver(s *State) {
	if !v.schedule.directTried { // the cache has dropped the schedule since
		s.prepareShort(v.schedule)
	}
	if v.boxes == nil {
		v.steps = v.schedule.directSteps
	}
	v.steps = v.steps[s.handover.taken:]
	v.Err, s.handover.err = s.handover.err, nil
	copy(v.scratch, s.scratch[:v.schedule.ScratchSize*v.scale])
}
