package coll

import (
	"cmp"
	"slices"
	"unsafe"

	"github.com/covey-mpi/covey/internal/data/datatype"
)

// A short call on contiguous buffers first takes its steps as a direct call (package
// goruntime), with no requests for its messages. At a step that cannot be taken at once, it hands
// over to an invocation, which takes the rest. A nonblocking call may instead be deferred (deferred.go).

// These bound a schedule that is run in that way.
const (
	maxDirectMessage = 32 << 10
	maxDirectScratch = 64 << 10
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
func (p *Schedule) prepareShort() {
	p.directTried = true
	scale := p.scale(p.Bytes)
	long := func(step Step) bool { return max(step.A.Size, step.Dst.Size)*scale > maxDirectMessage }
	if !p.CallsBack && p.loops == nil && len(p.Steps) <= maxDirectSteps && !slices.ContainsFunc(p.Steps, long) && !p.needsPosting(scale) {
		p.directSteps = receivingAtWaits(p.Steps)
	}
}

// maxKept is the longest message that costs less to copy once more than to post a receive for.
const maxKept = 1 << 10

// needsPosting reports whether longer messages than that may arrive in another order than p receives them.
// A direct run posts no receives, so the pml would have to keep a copy of the early ones.
func (p *Schedule) needsPosting(scale int64) bool {
	receives := 0
	for _, s := range p.Steps {
		if s.Action == WaitStep {
			receives = 0
		} else if s.Action == RecvStep && s.Dst.Size*scale > maxKept {
			receives++
		}
		if receives > 2 {
			return true
		}
	}
	return false
}

// reserveScratch gives later direct runs of p their scratch space. A program may have many persistent calls, so
// only blocking ones get much.
func (s *series) reserveScratch(p *Schedule) {
	size := int(p.ScratchSize * p.scale(p.Bytes))
	if p.directSteps != nil && size > len(s.scratch) && (size <= ownScratch || s.id == blockingSeries && size <= maxDirectScratch) {
		s.scratch = append(s.scratch, make([]byte, size-len(s.scratch))...)
	}
}

// RunShort is RunDirect for a caller in Go, whose reduction may panic.
func (r *Runner) RunShort(s *State, call *Call) (done bool) {
	if call.Op != nil {
		defer survive(&s.blocking.handover.err)
	}
	return r.RunDirect(s, call)
}

// RunDirect reports whether it has made a blocking call. If not, Start must follow with the same call.
func (r *Runner) RunDirect(s *State, call *Call) bool {
	return r.beginDirect(&s.blocking, s.cache.find(call), call, true) == ended
}

// standing is how far a direct run has come.
type standing uint8

const (
	stuck   standing = iota // only an invocation can go on
	pending                 // its next step is to receive a message that has not come
	ended
)

// beginDirect takes what steps it can of a series' next call. With wait set, it waits briefly for messages.
func (r *Runner) beginDirect(calls *series, p *Schedule, call *Call, wait bool) standing {
	number := calls.started + 1
	if p == nil || p.directSteps == nil || p.ScratchSize*p.scale(call.Bytes) > int64(len(calls.scratch)) ||
		r.direct == nil || calls.handover.number == number || len(r.stalls.inquiries) > 0 ||
		calls.repeats < warmUp && r.shared != nil && r.suitsMailboxes(&call.Shape, p.Size) {
		return stuck
	}
	if !call.Send.Contiguous() || !call.Recv.Contiguous() || call.Operation.Irregular() && !call.isShort() {
		if call.InPlace && calls.state.comm.Peers.Size() == 1 { // which leaves nothing to do
			return ended
		}
		return stuck
	}
	if calls.boxes != nil && (!p.mailboxesTried || number%8 == 0 && p.mailboxSteps != nil && !r.pollDirect()) {
		return stuck
	}
	calls.handover.number, calls.handover.taken = number, 0
	now := r.take(calls, p, call, wait)
	if now == ended {
		calls.started = number
	}
	return now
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
	calls  *series
	blocks *Blocks
	starts [roles]unsafe.Pointer
	sizes  [Scratch]int64
	scale  int64
	class  int
	wait   bool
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
	return callID{Series: d.calls.id, Number: d.calls.handover.number}.tag(d.class)
}

// take goes on from the series' handover until a step cannot be taken at once.
func (r *Runner) take(calls *series, p *Schedule, call *Call, wait bool) standing {
	var d directRun // filled in a field at a time, since copying a struct that has just been written stalls the processor
	d.calls, d.blocks, d.scale, d.class, d.wait = calls, call.Blocks, p.scale(call.Bytes), p.class, wait
	d.starts[Send], d.starts[Recv], d.starts[Scratch] = call.Send.Start(), call.Recv.Start(), unsafe.Pointer(unsafe.SliceData(calls.scratch))
	d.sizes[Send], d.sizes[Recv] = call.Send.Size(), call.Recv.Size()
	steps, at := p.directSteps, &calls.handover
	if calls.boxes != nil && p.mailboxSteps != nil && call.Bytes <= r.mailboxSize {
		steps = p.mailboxSteps
	}
	for ; uint(at.taken) < uint(len(steps)); at.taken++ {
		switch s := &steps[at.taken]; s.Action {
		case SendCopyStep:
			copy(d.bytes(&s.Dst), d.bytes(&s.A))
			fallthrough
		case SendStep:
			data := d.bytes(&s.A)
			if s.mailbox != 0 {
				calls.boxes.SendDirect(at.number, int(s.mailbox-1), data, false)
			} else if (len(data) > 0 || !s.Optional) && !r.direct.SendDirect(calls.state.comm, data, s.Peer, d.tag()) {
				return stuck
			}
		case RecvStep:
			if now := r.receive(&d, s); now != ended {
				return now
			}
		case CopyStep:
			copy(d.bytes(&s.Dst), d.bytes(&s.A))
		case CombineStep:
			if s.Dst.Size > 0 {
				call.Op.Combine(unsafe.Slice(d.at(&s.Dst), s.Dst.Size*d.scale), d.at(&s.A), d.at(&s.B))
			}
		case WaitStep, RepeatStep:
		}
	}
	return ended
}

// receive takes a receive step.
func (r *Runner) receive(d *directRun, s *Step) standing {
	into := d.bytes(&s.Dst)
	if s.mailbox == 0 {
		return r.receiveMatched(d, s, into)
	}
	tries := 1
	if d.wait {
		tries = max(r.engine.Patience(), 1)
	}
	data, arrived, sound := d.calls.boxes.PeekDirect(d.calls.handover.number, int(s.mailbox-1), tries)
	for turn := 0; !arrived && d.wait && r.engine.YieldDirect(turn); turn++ {
		data, arrived, sound = d.calls.boxes.PeekDirect(d.calls.handover.number, int(s.mailbox-1), 1)
	}
	switch {
	case !arrived:
		return pending
	case !sound || len(data) != len(into):
		return stuck
	}
	copy(into, data)
	return ended
}

func (r *Runner) receiveMatched(d *directRun, s *Step, into []byte) standing {
	if s.Optional && len(into) == 0 {
		return ended
	}
	if !d.wait {
		switch _, found, ok := r.direct.ProbeDirect(d.calls.state.comm, s.Peer, d.tag(), false); {
		case !ok:
			return stuck
		case !found:
			return pending
		}
	}
	if _, ok := r.direct.RecvDirect(d.calls.state.comm, into, len(into), s.Peer, d.tag()); !ok {
		return stuck
	}
	return ended
}

// takeOver has v go on from where the direct run of its call has stopped, if it has had one. It
// also prepares for the next such run.
func (v *invocation) takeOver() {
	v.calls.reserveScratch(v.schedule)
	at := &v.calls.handover
	if at.number != v.id.Number {
		return
	}
	if !v.schedule.directTried { // the cache has dropped the schedule since
		v.schedule.prepareShort()
	}
	if v.boxes == nil {
		v.steps = v.schedule.directSteps
	}
	v.steps = v.steps[at.taken:]
	v.Err, at.err = cmp.Or(at.err, v.Err), nil
	copy(v.scratch, v.calls.scratch[:v.schedule.ScratchSize*v.scale])
}
