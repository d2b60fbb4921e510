package coll

import (
	"slices"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// A series that keeps making barriers or short allreduces on one host gets mailboxes in shared memory.
// Its invocations then run the same schedules, but their sends and receives skip the pml's matching.

// Mailboxes carries the messages of one series, one call at a time and at most one message from each
// rank to each other in a call. A send never waits, because no rank can finish such a call before all
// have started it, and so have read the messages of the call before.
type Mailboxes interface {
	// Connect takes every rank's slot. It is not called unless all have one.
	Connect(slots []int32)
	// Begin starts a call, whose number grows and is the same on every rank.
	Begin(number uint64)
	// Send writes data to a peer, or if failed is set a message that no Receive accepts.
	Send(peer int, data datatype.Buffer, failed bool)
	// Arrived looks for a peer's message up to the given number of times.
	Arrived(peer, tries int) bool
	// Receive reads a message that has arrived, and reports whether it had the size of the buffer.
	Receive(peer int, into datatype.Buffer) bool
	// Expect makes sure that a peer's next Send ends the engine's next sleep.
	Expect()
	// Abandon ends a call whose messages have not all come, and which no rank can complete.
	Abandon()
	Close()
}

// MailboxModule is a Module that offers mailboxes. It is the framework's one optional interface.
type MailboxModule interface {
	// MailboxSize returns the most bytes that a message may have.
	MailboxSize() int64
	// OpenMailboxes returns this rank's side, and the slot that its peers write to, or nil if it has no room.
	OpenMailboxes(messages pml.Module, c *pml.Comm) (boxes Mailboxes, slot int32)
}

// warmUp is how many suitable calls a series makes before it is worth opening mailboxes.
const warmUp = 16

// suitsMailboxes reports whether a call is short, and no rank can finish it before all have started it.
func (r *Runner) suitsMailboxes(s *Shape) bool {
	return s.Split == 0 && !s.CallsBack && s.Bytes <= r.mailboxSize && (s.Operation == Barrier || s.Operation == Allreduce && s.Bytes > 0)
}

// mailboxesDue counts a call, and reports whether it is the one that also opens the mailboxes.
func (r *Runner) mailboxesDue(s *series, call *Call) bool {
	if s.repeats >= warmUp || r.shared == nil || !r.suitsMailboxes(&call.Shape) {
		return false
	}
	s.repeats++
	return s.repeats == warmUp
}

const noSlot = -1

// openMailboxes has the ranks exchange slots beside a call, and returns a request for both. If the
// exchange fails, the series goes on with matched messages.
func (r *Runner) openMailboxes(call *request.Request, calls *series) *request.Request {
	c, owner := calls.state.comm, calls.state.owner
	ranks := owner.Participants()
	if ranks.Hosts != nil || ranks.Size == 1 {
		return call
	}
	slots := make([]int32, ranks.Size)
	own := slots[c.Rank:][:1]
	exchange := Call{Shape: Shape{Operation: Allgather, Bytes: 4}, Send: datatype.Of(own), Recv: datatype.Of(slots)}
	schedule, err := r.modules.Schedule(ranks, c.Rank, exchange.Shape, nil)
	if err != nil {
		return call
	}
	boxes, slot := r.shared.OpenMailboxes(r.pml, c)
	own[0] = slot
	if boxes == nil {
		own[0] = noSlot
	}
	owner.Hold()
	v := r.invoke(calls, schedule, &exchange)
	v.id.Setup = true
	v.tag = v.id.tag(0)
	v.startDetached()
	return r.joins.Both(call, r.joins.After(&v.Request, func(err error) error {
		defer owner.Release()
		switch {
		case boxes == nil || err != nil: // after an error a peer may yet write to the slot
		case slices.Contains(slots, noSlot):
			boxes.Close()
		default:
			boxes.Connect(slots)
			calls.boxes = boxes
			calls.state.mailboxes = append(calls.state.mailboxes, boxes)
		}
		return nil
	}))
}

// useMailboxes has v send through those of its series, if its schedule allows that on every rank.
func (v *invocation) useMailboxes() {
	p := v.schedule
	if !p.mailboxesTried {
		p.mailboxesTried = true
		if v.runner.suitsMailboxes(&p.Shape) && v.runner.fitsEverywhere(v.calls.state, p.Shape) {
			p.mailboxSteps = receivingAtWaits(p.Steps)
		}
	}
	if p.mailboxSteps != nil {
		v.boxes, v.steps = v.calls.boxes, p.mailboxSteps
		v.boxes.Begin(v.id.Number)
	}
}

// fitsEverywhere looks at the schedule of every rank, so that all ranks get the same answer. Few
// shapes suit mailboxes, so a communicator keeps all the answers.
func (r *Runner) fitsEverywhere(s *State, shape Shape) bool {
	fits, known := s.fitting[shape]
	if known {
		return fits
	}
	ranks := s.owner.Participants()
	fits = !slices.ContainsFunc(Ranks(0, ranks.Size), func(rank int) bool {
		p, err := r.modules.Schedule(ranks, rank, shape, nil)
		return err != nil || !p.fitsMailboxes(r.mailboxSize)
	})
	if s.fitting == nil {
		s.fitting = map[Shape]bool{}
	}
	s.fitting[shape] = fits
	return fits
}

// fitsMailboxes reports whether p sends each other rank at most one message, of at most size bytes.
func (p *Schedule) fitsMailboxes(size int64) bool {
	served := []int{p.Rank}
	for _, s := range p.Steps {
		if s.Action != SendStep && s.Action != SendCopyStep {
			continue
		}
		if s.A.Size > size || slices.Contains(served, s.Peer) {
			return false
		}
		served = append(served, s.Peer)
	}
	return true
}

// receivingAtWaits replaces each wait with the receives before it, since a receive from a mailbox
// is over before the next step.
func receivingAtWaits(steps []Step) (ordered []Step) {
	var receives []Step
	for _, s := range steps {
		switch s.Action {
		case RecvStep:
			receives = append(receives, s)
		case WaitStep:
			ordered, receives = append(ordered, receives...), nil
		default:
			ordered = append(ordered, s)
		}
	}
	return append(ordered, receives...)
}

var errMailbox = errs.New(errs.Count, "another rank gave a different count, or its call failed")

// receiveFromMailbox takes a receive step, or reports false if the message has not come.
func (v *invocation) receiveFromMailbox(s *Step) bool {
	if !v.boxes.Arrived(s.Peer, 1) && !v.spin(s.Peer) {
		return false
	}
	if !v.boxes.Receive(s.Peer, v.buffer(&s.Dst)) && v.Err == nil {
		v.Err = errMailbox
	}
	return true
}

// spin has the caller of a blocking call watch just one mailbox for a while.
func (v *invocation) spin(peer int) bool {
	if v.mode != pml.Attended || v.suspended {
		return false
	}
	engine := v.runner.engine
	if v.id.Number%8 == 0 {
		engine.Poll() // a rank that makes only these calls still serves its other messages
	}
	return v.boxes.Arrived(peer, engine.Patience())
}

// mailboxWait is an invocation as a source of the engine, while its first step is a receive from an
// empty mailbox.
type mailboxWait invocation

func (v *invocation) waitForMailbox() {
	if !v.suspended {
		v.source, v.polls = v.runner.engine.Enable((*mailboxWait)(v)), 0
	}
	v.wait()
}

// pollsBeforeWatch spares a short wait the cost of watching for a lost peer.
const pollsBeforeWatch = 64

func (w *mailboxWait) Poll() bool {
	w.polls++
	switch {
	case w.boxes.Arrived(w.steps[0].Peer, 1):
		w.waiting = false
		(*invocation)(w).advance()
	case w.polls == pollsBeforeWatch:
		w.watch = w.runner.pml.Iprobe(w.comm, request.AnySource, idleTag, nil)
		w.watch.Then(w)
	default:
		return false
	}
	return true
}

func (w *mailboxWait) Arm() bool {
	w.boxes.Expect()
	return w.watch != nil && !w.boxes.Arrived(w.steps[0].Peer, 1)
}

func (*mailboxWait) Disarm() {}

// Whole returns the request of the call that the watch is for.
func (w *mailboxWait) Whole() *request.Request { return &w.Request }

// Completed ends the call if a peer has been lost. The series then goes back to matched messages.
func (w *mailboxWait) Completed(watch *request.Request) {
	w.watch = nil
	if _, err := watch.Finish(); err != nil {
		w.calls.boxes = nil
		(*invocation)(w).abandonMailboxes(err)
	}
}

func (v *invocation) abandonMailboxes(err error) {
	v.boxes.Abandon()
	v.Err, v.waiting = err, false
	v.finish()
}

func (v *invocation) stopMailboxWait() {
	if v.watch != nil {
		_ = v.watch.Cancel() // a probe always can be
	}
	v.source.Release()
}
