package coll

import (
	"slices"
	"unsafe"

	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/op"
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
	p := s.cache.find(call)
	calls := &s.blocking
	number := calls.started + 1
	if p == nil || p.directSteps == nil || r.direct == nil || s.handover.number == number || len(r.stalls.inquiries) > 0 ||
		calls.repeats < warmUp && r.shared != nil && r.suitsMailboxes(&call.Shape) {
		return false
	}
	if !call.Send.Contiguous() || !call.Recv.Contiguous() || call.Operation.Irregular() && !call.isShort() {
		return call.InPlace && s.comm.Peers.Size() == 1 // which leaves nothing to do
	}
	steps := p.directSteps
	if calls.boxes != nil {
		if p.mailboxSteps != nil && call.Bytes <= r.mailboxSize {
			steps = p.mailboxSteps
		}
		if !p.mailboxesTried || number%8 == 0 && p.mailboxSteps != nil && !r.pollDirect() {
			return false
		}
	}
	s.handover.number = number
	var run directRun // filled in a field at a time, since copying a struct that has just been written stalls the processor
	run.calls, run.op, run.blocks, run.scale, run.class = calls, call.Op, call.Blocks, p.scale(call.Bytes), p.class
	run.sizes[Send], run.sizes[Recv] = call.Send.Size(), call.Recv.Size()
	run.starts[Send], run.starts[Recv], run.starts[Scratch] = call.Send.Start(), call.Recv.Start(), unsafe.Pointer(unsafe.SliceData(s.scratch))
	if taken := r.take(&run, steps); taken < len(steps) {
		s.handover.taken = taken
		return false
	}
	calls.started = number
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

// directRun is what the steps of a direct run need. It is for the call after the latest of its series.
type directRun struct {
	calls  *series
	op     op.Func
	blocks *Blocks
	starts [roles]unsafe.Pointer
	sizes  [Scratch]int64
	scale  int64
	class  int
}

// at returns the start of a span that is not empty. The schedule keeps its spans within the call's buffers.
func (d *directRun) at(s *Span) *byte { return (*byte)(unsafe.Add(d.starts[s.Role], s.Offset*d.scale)) }

func (d *directRun) bytes(s *Span) []byte {
	switch {
	case s.Size > 0:
		return unsafe.Slice(d.at(s), s.Size*d.scale)
	case s.Size == 0:
		return nil
	case s.Size == Entire:
		return unsafe.Slice((*byte)(d.starts[s.Role]), d.sizes[s.Role])
	case s.Role == Send:
		return d.blocks.Send[s.Offset].Bytes()
	}
	return d.blocks.Recv[s.Offset].Bytes()
}

func (d *directRun) tag() int {
	return callID{Series: d.calls.id, Number: d.calls.started + 1}.tag(d.class)
}

// take takes steps until one cannot be taken at once, and returns how many it has.
func (r *Runner) take(d *directRun, steps []Step) int {
	for i := range steps {
		switch s := &steps[i]; s.Action {
		case SendCopyStep:
			copy(d.bytes(&s.Dst), d.bytes(&s.A))
			fallthrough
		case SendStep:
			data := d.bytes(&s.A)
			if s.mailbox != 0 {
				d.calls.boxes.SendDirect(d.calls.started+1, int(s.mailbox-1), data, false)
			} else if (len(data) > 0 || !s.Optional) && !r.direct.SendDirect(d.calls.state.comm, data, s.Peer, d.tag()) {
				return i
			}
		case RecvStep:
			if !r.receive(d, s) {
				return i
			}
		case CopyStep:
			copy(d.bytes(&s.Dst), d.bytes(&s.A))
		case CombineStep:
			if s.Dst.Size > 0 {
				d.calls.state.handover.taken = i // for a reduction that panics
				d.op.Combine(unsafe.Slice(d.at(&s.Dst), s.Dst.Size*d.scale), d.at(&s.A), d.at(&s.B))
			}
		case WaitStep, RepeatStep:
		}
	}
	return len(steps)
}

func (r *Runner) receive(d *directRun, s *Step) bool {
	into := d.bytes(&s.Dst)
	if s.mailbox == 0 {
		if s.Optional && len(into) == 0 {
			return true
		}
		_, ok := r.direct.RecvDirect(d.calls.state.comm, into, len(into), s.Peer, d.tag())
		return ok
	}
	data, arrived, sound := d.calls.boxes.PeekDirect(d.calls.started+1, int(s.mailbox-1), max(r.engine.Patience(), 1))
	for turn := 0; !arrived && r.engine.YieldDirect(turn); turn++ {
		data, arrived, sound = d.calls.boxes.PeekDirect(d.calls.started+1, int(s.mailbox-1), 1)
	}
	if !sound || len(data) != len(into) {
		return false
	}
	copy(into, data)
	return true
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
