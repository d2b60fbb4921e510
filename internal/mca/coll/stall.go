package coll

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/mca/bml"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// A rank whose call fails sends nothing more, so no other rank can take stale data for a result.
// This file keeps the others from waiting for ever, also when ranks gave different counts and so
// follow schedules that do not fit together.
//
// A call that has stalled sends an inquiry to one peer that it waits for. The peer answers once it
// has ended that call or failed in it, with its error, or at once if the two ranks' counts differ.
// The answer arrives after the peer's messages, so a transfer with it that can still be cancelled
// would never have matched, and the call fails. One peer at a time is enough: in a chain of waiting
// ranks whose schedules fit, the last has ended the call or has yet to start it.
//
// A timer does all this, outside any poll. A call that does not stall only makes sure that it is set.

// A call has stalled when it stays at one wait for a whole period of the timer. After a failure the
// period is short, since more tend to follow, and then doubles.
const shortestPeriod = time.Millisecond

func longestPeriod(engine *progress.Engine) time.Duration {
	return max(50*time.Millisecond, 4*engine.Round())
}

// stalls is the Runner's state for this file.
type stalls struct {
	timer     *time.Timer
	set       bool
	closed    bool
	anyLost   bool // NoteLoss has been called
	period    time.Duration
	inquiries []notice // of other ranks, not yet answered
	answers   []notice // not yet acted on
	failures  []failure
	need      progress.Need // held from the first failure on, so that inquiries are heard while the program computes
}

// stall is a call's state at its current wait.
type stall struct {
	seen  bool // by the timer
	asked bool // and has had no answer
	peer  int
}

// failure is a recent call that failed. Peers may have sent messages for it that nothing will
// receive, and may ask about it after its communicator has been freed.
type failure struct {
	state *State
	id    callID
	err   error
}

const keptFailures = 16

// notice is an inquiry, or its answer, which repeats it.
type notice struct {
	inquiry
	from  pmi.Proc
	cause string // of the peer's failure, in an answer
}

type inquiry struct {
	Call         callID
	Asker, Asked member
	Spans        bool
	Operation    Operation
	Root         int32
	Bytes        int64
	Mailboxes    bool // the asker waits for a mailbox
	Sending      bool // the asker waits for a send, and not for a receive

	Answer bool
	Differ bool     // the asked rank is still in the call, with counts that do not fit
	Class  int32    // of its failure, or 0
	Left   bool     // that failure is a bml.ErrFinalized
	Lost   pmi.Proc // a process of the communicator whose loss may be behind that failure, or zero
}

// member is a rank and the context under which it knows the communicator.
type member struct {
	Rank    int32
	Context pml.Context
}

// watch makes sure that the timer is set.
func (r *Runner) watch() {
	if !r.stalls.set {
		r.setTimer(r.stalls.period)
	}
}

// watchIfAsked is for the start or the end of a call, which an inquiry may be waiting for.
func (r *Runner) watchIfAsked() {
	if len(r.stalls.inquiries) > 0 {
		r.watch()
	}
}

func (r *Runner) setTimer(after time.Duration) {
	s := &r.stalls
	s.set = true
	if s.timer != nil {
		s.timer.Reset(after)
		return
	}
	s.timer = time.AfterFunc(after, func() {
		r.engine.Lock()
		defer r.engine.Unlock()
		if !s.closed {
			r.review()
		}
	})
}

// Close stops the timer.
func (r *Runner) Close() { r.stalls.closed, r.stalls.set = true, true }

// Hear takes a notice from the messaging layer.
func (r *Runner) Hear(from pmi.Proc, data []byte) {
	s, n := &r.stalls, notice{from: from}
	data = data[1:]                                                 // its topic
	size, _ := binary.Decode(data, binary.LittleEndian, &n.inquiry) // it comes from notify
	n.cause = string(data[size:])
	if !n.Answer {
		s.inquiries = append(s.inquiries, n)
		r.watch()
		return
	}
	s.answers = append(s.answers, n)
	if len(s.answers) == 1 {
		r.setTimer(0)
	}
}

func (r *Runner) notify(c *pml.Comm, dest int, n *notice) {
	data, _ := binary.Append([]byte{pml.TopicCollectives}, binary.LittleEndian, &n.inquiry) // its size is fixed
	data = append(data, n.cause...)
	r.pml.Notify(c, dest, data[:min(len(data), pml.MaxNotice)])
}

func (r *Runner) noteFailure(calls *series, number uint64, err error) {
	s := &r.stalls
	calls.failed, calls.failure = max(calls.failed, number), err
	s.failures = append(s.failures, failure{calls.state, callID{Series: calls.id, Number: number}, err})
	if len(s.failures) > keptFailures {
		r.discardMessages(s.failures[0])
		s.failures = slices.Delete(s.failures, 0, 1)
	}
	if !s.need.Held() {
		s.need = r.engine.Need(false)
	}
	s.period = shortestPeriod
	r.setTimer(0)
}

// discardMessages receives what has come for a failed call, in whichever size class.
func (r *Runner) discardMessages(f failure) {
	if r.stateOf(f.state.comm.Context) != f.state {
		return
	}
	for class := range sizeClasses {
		var message pml.Message
		for r.probe(f.state.comm, request.AnySource, f.id.tag(class), &message) {
			message.Receive(datatype.Buffer{}).Detach()
		}
	}
}

func (r *Runner) probe(c *pml.Comm, source, tag int, take *pml.Message) bool {
	probe := r.pml.Iprobe(c, source, tag, take)
	_ = probe.Cancel() // a probe always can be
	status, err := probe.Finish()
	return err == nil && !status.Cancelled
}

func (r *Runner) stateOf(context pml.Context) *State {
	if i := context.Index(); i < len(r.states) && r.states[i] != nil && r.states[i].comm.Context == context {
		return r.states[i]
	}
	return nil
}

// review is the timer's work. It leaves the timer unset once every waiting call has asked.
func (r *Runner) review() {
	r.engine.Promote() // or else it would pass for a call that has ended
	s := &r.stalls
	s.set, s.period = false, min(2*s.period, longestPeriod(r.engine))
	for _, f := range slices.Clone(s.failures) {
		r.discardMessages(f)
	}
	answers, calls := s.answers, r.running()
	s.answers = nil
	for _, n := range answers {
		state := r.stateOf(n.Asker.Context)
		if call := calls[callKey{state, n.Call}]; call != nil && call.calls != nil { // an earlier answer may have ended it
			r.takeAnswer(state, call, &n)
		}
	}
	calls = r.running()
	s.inquiries = slices.DeleteFunc(s.inquiries, func(n notice) bool { return r.answer(calls, n) })
	for key, call := range calls {
		if call.calls != nil {
			r.inquire(key, call)
		}
	}
}

func (r *Runner) inquire(key callKey, call *invocation) {
	stall, c, shape := &call.stall, key.state.comm, &call.schedule.Shape
	peer, sending, waits := call.awaited()
	switch {
	case !waits || stall.asked && stall.peer == peer:
	case !stall.seen:
		stall.seen = true
		r.watch()
	default:
		stall.asked, stall.peer = true, peer
		r.notify(c, peer, &notice{inquiry: inquiry{
			Call: key.id, Asker: member{int32(c.Rank), c.Context}, Asked: member{int32(peer), c.ContextOf(peer)}, Spans: c.Spans,
			Operation: shape.Operation, Root: int32(shape.Root), Bytes: call.bytes, Mailboxes: call.source.Held(), Sending: sending,
		}})
	}
}

// answer answers an inquiry if it can, and reports whether it has.
func (r *Runner) answer(calls map[callKey]*invocation, n notice) bool {
	state := r.stateOf(n.Asked.Context)
	var failure error
	switch call := calls[callKey{state, n.Call}]; {
	case call != nil && call.Err != nil && call.boxes == nil:
		failure = call.Err
	case call != nil:
		if !differ(call, &n) {
			return false
		}
		n.Differ, n.Bytes = true, call.bytes
	case state != nil:
		ended, err := state.outcome(n.Call)
		if !ended {
			err = r.lossIn(state)
		}
		if !ended && err == nil {
			return false
		}
		failure = err
	default:
		for _, f := range r.stalls.failures {
			if f.state.comm.Context == n.Asked.Context {
				failure = f.err
			}
		}
	}
	if failure != nil {
		n.Class, n.Left, n.cause = int32(errs.ClassOf(failure)), errors.Is(failure, bml.ErrFinalized), causeOf(failure, n.Asked.Rank)
	}
	if n.Class == int32(errs.ProcFailed) && state != nil {
		n.Lost = r.firstLost(state)
	}
	n.Answer = true
	r.notify(&pml.Comm{Peers: group.Range(n.from, 1), Spans: n.Spans}, 0, &n)
	return true
}

// differ reports whether an inquiry shows that its sender's counts do not fit those of a call.
// Two ranks that use mailboxes find that out by themselves, and must finish the call together.
func differ(call *invocation, n *notice) bool {
	shape := &call.schedule.Shape
	if shape.Operation != n.Operation || shape.Root != int(n.Root) || n.Mailboxes && call.boxes != nil {
		return false
	}
	return shape.bytesAgree() && call.bytes != n.Bytes || call.omits(int(n.Asker.Rank), !n.Sending)
}

// outcome reports whether a call that is not running has ended. Its error is the latest failure of
// its series, unless that came before it.
func (s *State) outcome(id callID) (ended bool, err error) {
	calls := s.series(id.Series == blockingSeries)
	if id.Series >= firstPersistentSeries {
		calls = s.persistent[id.Series]
	}
	switch {
	case calls == nil:
		return id.Series < firstPersistentSeries+s.inits, nil
	case id.Number <= calls.failed:
		return true, calls.failure
	}
	return id.Number <= calls.started, nil
}

// remoteError is another rank's failure in the same call.
type remoteError struct {
	error
	cause string
	left  bool
}

func (e *remoteError) Unwrap() error        { return e.error }
func (e *remoteError) Is(target error) bool { return e.left && target == bml.ErrFinalized }

// causeOf words a failure for other ranks. One that has been passed on keeps its first rank and words.
func causeOf(err error, rank int32) string {
	if remote, ok := errors.AsType[*remoteError](err); ok {
		return remote.cause
	}
	text := strings.TrimSuffix(err.Error(), " ("+errs.ClassOf(err).Name()+")")
	return fmt.Sprintf("the call failed on rank %d of the communicator: %s", rank, text)
}

func (r *Runner) takeAnswer(state *State, call *invocation, n *notice) {
	peer, shape := int(n.Asked.Rank), &call.schedule.Shape
	if n.Lost != (pmi.Proc{}) { // a program that gets the error will ask who was lost
		r.peers.Lose(n.Lost)
	}
	var err error
	switch {
	case n.Class != 0:
		err = &remoteError{errs.New(errs.Class(n.Class), "%s", n.cause), n.cause, n.Left}
	case n.Differ && shape.bytesAgree():
		err = errs.New(countClass(n.Bytes > call.bytes), "the ranks' counts differ: this one gave %v, and rank %d gave %v", errs.Bytes(call.bytes), peer, errs.Bytes(n.Bytes))
	case n.Differ:
		err = errs.New(errs.Count, "the ranks' counts differ: a block between this rank and rank %d is empty on one side only", peer)
	default:
		longer := false
		for class := shape.sizeClass() + 1; class < sizeClasses && !longer; class++ {
			longer = r.probe(state.comm, peer, n.Call.tag(class), nil)
		}
		err = errs.New(countClass(longer), "rank %d has left the call without the message that this one waits for: "+
			"their counts, their roots or their calls differ", peer)
	}
	if stall := &call.stall; stall.peer == peer && stall.asked {
		stall.asked = false
		r.watch()
	}
	call.giveUp(peer, err)
}

func countClass(theirsIsLonger bool) errs.Class {
	if theirsIsLonger {
		return errs.Truncate
	}
	return errs.Count
}
