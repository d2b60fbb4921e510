package coll

import (
	"cmp"
	"errors"
	"slices"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/fpenv"
	"github.com/covey-mpi/covey/internal/base/goruntime"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/op"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// invocation is a schedule in execution. Completions of its messages drive it on. At its first
// error it withdraws its receives and takes no more steps; stall.go says how other ranks learn of that.
// Over mailboxes alone it instead goes on and sends marks of failure, so that all ranks leave the call together.
type invocation struct {
	request.Request
	runner    *Runner
	next      *invocation // in the list of free ones
	calls     *series     // nil once it has ended
	id        callID
	schedule  *Schedule
	bytes     int64 // of the call's shape
	scale     int64 // of the schedule's spans
	comm      *pml.Comm
	steps     []Step // those yet to run, or in a loop those of its present turn
	loop      position
	pending   int        // sends and receives in flight
	transfers []transfer // those, among others that have ended since the last wait
	owed      int64      // bytes that the schedule expects and that have not arrived
	waiting   bool       // it is stopped at a wait
	stall     stall
	irregular bool // lists is in use
	mode      pml.Mode
	tag       int
	op        op.Func
	suspended bool       // it has stopped at least once, so other threads may take its steps
	rounding  fpenv.Mode // the caller's, once it is suspended
	buffers   [roles]datatype.Buffer
	lists     [Scratch][]datatype.Buffer
	scratch   []byte

	// These are for a call over mailboxes.
	boxes  Mailboxes      // nil if the call uses matched messages
	source progress.Token // held from a wait for a mailbox until one for a matched message

	// These are for a reduction that is the program's own.
	callsBack bool
	combining *Step            // the step at which it has stopped, for one of the program's threads to take
	resume    *request.Request // what the caller of a blocking call waits for

	need progress.Need // held, as the communicator is, while no caller is waiting in it
}

// transfer is a send or a receive of an invocation.
type transfer struct {
	ref   request.Ref
	peer  int
	send  bool
	cause error // why it is being withdrawn, if it is
}

func (t transfer) inFlight() bool { return t.ref.Request.Ref() == t.ref }

// invoke returns an invocation of the latest call of a series, ready to advance.
func (r *Runner) invoke(calls *series, schedule *Schedule, call *Call) *invocation {
	v := r.free
	if v != nil {
		r.free = v.next
	} else {
		v = &invocation{runner: r}
		v.Init(r.engine, v)
		r.invocations = append(r.invocations, v)
	}
	v.bind(calls, calls.started, schedule, call)
	return v
}

func (v *invocation) bind(calls *series, number uint64, schedule *Schedule, call *Call) {
	schedule.users++
	v.calls, v.id = calls, callID{Series: calls.id, Number: number}
	v.comm, v.schedule, v.steps, v.tag, v.owed = calls.state.comm, schedule, schedule.Steps, v.id.tag(schedule.class), 0
	v.buffers[Send], v.buffers[Recv], v.callsBack = call.Send, call.Recv, call.CallsBack
	v.op, v.suspended, v.boxes = call.Op, false, nil
	v.bytes, v.scale = call.Bytes, schedule.scale(call.Bytes)
	if calls.boxes != nil {
		v.useMailboxes()
	}
	if size := schedule.ScratchSize * v.scale; size > int64(len(v.scratch)) {
		scratch, err := v.runner.pool.TryGet(int(size))
		v.Err = cmp.Or(v.Err, err) // after an error it takes no step
		v.setScratch(scratch)
	}
	v.irregular = call.Operation.Irregular()
	if v.irregular {
		v.lists[Send] = append(v.lists[Send][:0], call.Blocks.Send...)
		v.lists[Recv] = append(v.lists[Recv][:0], call.Blocks.Recv...)
	}
}

func (v *invocation) setScratch(scratch []byte) {
	v.runner.pool.Put(v.scratch)
	v.scratch, v.buffers[Scratch] = scratch, datatype.Bytes(scratch)
}

// ownScratch is the scratch space that an invocation keeps between calls.
const ownScratch = 2 << 10

func (v *invocation) Recycle() { v.RecycleDirect() }

func (v *invocation) RecycleDirect() {
	goruntime.StoreRooted(&v.next, v.runner.free)
	goruntime.StoreRooted(&v.runner.free, v)
}

// unbind lets go of the caller's memory.
func (v *invocation) unbind() {
	if len(v.scratch) > ownScratch {
		v.setScratch(nil)
	}
	if v.irregular {
		clear(v.lists[Send])
		clear(v.lists[Recv])
	}
	v.buffers[Send], v.buffers[Recv] = datatype.Buffer{}, datatype.Buffer{}
	v.schedule.users--
	v.op, v.comm, v.schedule, v.steps = nil, nil, nil, nil
	if v.loop.repeat != nil {
		v.loop.repeat, v.loop.after = nil, nil
	}
}

func (v *invocation) Cancel() error {
	return errs.New(errs.Request, "a collective operation cannot be cancelled")
}

// startDetached starts v, and lets it go on while its caller does other things.
func (v *invocation) startDetached() {
	v.mode = 0
	use := v.Ref()
	v.advance()
	if v.Ref() == use && !v.Done() { // the observer of a deferred call may have recycled it
		v.calls.state.owner.Hold()
		v.need = v.runner.engine.Need(false)
	}
}

// startAttended starts v for a caller that will wait. The program's own reduction may use the calling
// thread's variables, so with one the caller waits here and takes each step that calls it.
func (v *invocation) startAttended() {
	v.mode = pml.Attended
	v.advance()
	for v.callsBack && !v.Done() {
		if v.combining != nil {
			v.RunCallback()
			continue
		}
		resume := v.runner.joins.Pending()
		v.resume = resume
		resume.Await()
		_, _ = resume.Finish() // it carries nothing
	}
}

// wake ends the wait in startAttended, if there is one.
func (v *invocation) wake() {
	if resume := v.resume; resume != nil {
		v.resume = nil
		resume.Complete()
	}
}

// Whole returns the request that a caller waits for.
func (v *invocation) Whole() *request.Request { return cmp.Or(v.resume, &v.Request) }

func (v *invocation) buffer(s *Span) datatype.Buffer {
	switch {
	case s.Size >= 0:
		return v.buffers[s.Role].Slice(s.Offset*v.scale, s.Size*v.scale)
	case s.Size == Entire:
		return v.buffers[s.Role]
	}
	return v.lists[s.Role][s.Offset]
}

// advance runs steps until one must wait.
func (v *invocation) advance() {
	for (v.Err == nil || v.boxes != nil && !v.schedule.mixed) && (len(v.steps) > 0 || v.loop.repeat != nil && v.loop.next(v.schedule, &v.steps)) {
		s := &v.steps[0]
		if s.Action == RecvStep && s.mailbox != 0 && !v.receiveFromMailbox(s) {
			v.waitForMailbox()
			return
		}
		v.steps = v.steps[1:]
		switch s.Action {
		case SendStep:
			v.send(s, v.buffer(&s.A))
		case RecvStep:
			if s.mailbox == 0 {
				v.receive(s)
			}
		case WaitStep:
			if v.pending > 0 {
				v.source.Release()
				v.wait()
				return
			}
			v.checkLengths()
		case CopyStep:
			datatype.Copy(v.buffer(&s.Dst), v.buffer(&s.A))
		case CombineStep:
			if v.callsBack {
				v.stopAt(s)
				return
			}
			v.combine(s)
		case SendCopyStep:
			data := v.buffer(&s.A)
			via := v.buffer(&s.Dst).Slice(0, data.Size())
			datatype.Copy(via, data)
			v.send(s, via)
		case RepeatStep:
			v.loop.enter(s, &v.steps)
		}
	}
	if v.Err != nil && v.boxes != nil && v.schedule.mixed { // the ranks of this host all wait for this one, and learn why by asking
		v.leaveMailboxes()
	}
	if v.Err != nil {
		// Sends go on: were one cancelled, the peer would take the next in its place.
		v.withdraw(v.Err, func(t transfer) bool { return !t.send })
	}
	if v.pending > 0 {
		v.wait()
		return
	}
	v.finish()
}

func (v *invocation) wait() {
	v.suspend()
	v.waiting, v.stall = true, stall{}
	v.runner.watch()
}

// suspend keeps the rounding mode of the calling thread, which is the caller's the first time.
func (v *invocation) suspend() {
	if !v.suspended && v.op != nil {
		v.rounding = fpenv.Current()
	}
	v.suspended = true
}

// stopAt leaves a step that calls the program to one of its threads.
func (v *invocation) stopAt(s *Step) {
	v.suspend()
	v.combining = s
	if v.mode == pml.Attended {
		v.wake()
	} else {
		v.runner.engine.Delegate(v)
	}
}

func (v *invocation) send(s *Step, data datatype.Buffer) {
	if s.mailbox != 0 {
		v.sendToMailbox(s, data)
		return
	}
	if s.Optional && data.Size() == 0 {
		return
	}
	if messages := v.runner.pml; !messages.TrySend(v.comm, data, s.Peer, v.tag) {
		v.track(messages.Isend(v.comm, data, s.Peer, v.tag, v.mode), s.Peer, true)
	}
}

func (v *invocation) receive(s *Step) {
	if into := v.buffer(&s.Dst); !s.Optional || into.Size() > 0 {
		v.owed += s.Dst.Size * v.scale
		v.track(v.runner.pml.Irecv(v.comm, into, s.Peer, v.tag), s.Peer, false)
	}
}

func (v *invocation) track(r *request.Request, peer int, send bool) {
	if v.pending == 0 {
		v.transfers = v.transfers[:0]
	}
	v.pending++
	if !r.Done() {
		v.transfers = append(v.transfers, transfer{ref: r.Ref(), peer: peer, send: send})
	}
	r.Then(v)
}

func (v *invocation) Completed(r *request.Request) {
	if r.Status.Cancelled {
		r.Err = v.transfers[slices.IndexFunc(v.transfers, func(t transfer) bool { return t.ref == r.Ref() })].cause
	}
	status, err := r.Finish()
	v.owed -= status.Bytes
	v.pending--
	failsNow := err != nil && v.Err == nil
	if failsNow {
		v.Err = err
		v.leaveMailboxesIfLoss()
	}
	if !v.waiting {
		return
	}
	if v.pending > 0 && !failsNow {
		v.runner.watch() // it may now be waiting for another peer
		return
	}
	v.waiting = false
	v.checkLengths()
	v.advance()
}

// withdraw cancels some of the transfers in flight. One that has matched goes on. v must not be
// waiting, or a cancellation could end it half way through.
func (v *invocation) withdraw(cause error, chosen func(transfer) bool) {
	for i, t := range v.transfers {
		if t.inFlight() && t.cause == nil && chosen(t) {
			v.transfers[i].cause = cause
			_ = t.ref.Request.Cancel() // a send or a receive never refuses
		}
	}
}

// checkLengths notices a short message, once nothing is in flight.
func (v *invocation) checkLengths() {
	if v.owed > 0 && v.Err == nil {
		v.Err = errShort
	}
}

var errShort = errs.New(errs.Count, "less data arrived than the arguments call for: another rank gave a smaller count")

// explainMismatch adds the likely cause to an error about lengths, which alone may puzzle: a barrier has no buffer.
func explainMismatch(err error) error {
	if e, ok := errors.AsType[*errs.Error](err); ok && (errors.Is(e, errs.Truncate) || errors.Is(e, errs.Count)) {
		return e.WithAdvice("if the ranks may be in different calls, run with mpirun --check")
	}
	return err
}

func (v *invocation) finish() {
	v.checkLengths()
	if v.Err != nil {
		v.Err = explainMismatch(v.Err)
	}
	if v.source.Held() {
		v.source.Release()
	}
	calls := v.calls
	v.calls = nil
	if v.Err != nil && !v.id.Setup {
		v.runner.noteFailure(calls, v.id.Number, v.Err)
	}
	v.runner.watchIfAsked()
	if v.need.Held() {
		v.need.Release()
		calls.state.owner.Release()
	}
	v.unbind()
	v.wake()
	v.Complete()
}
