package coll

import (
	"errors"
	"slices"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/bml"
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
	// SendDirect writes a peer's message for a call, whose number grows and is the same on every
	// rank. With failed set, the message is not sound. It and PeekDirect serve direct calls too.
	SendDirect(call uint64, peer int, data []byte, failed bool)
	// PeekDirect looks for a peer's message up to the given number of times.
	PeekDirect(call uint64, peer, tries int) (data []byte, arrived, sound bool)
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
	// MayServe reports whether c may get mailboxes once this rank is connected to all of its ranks.
	MayServe(peers *bml.Table, c *pml.Comm) bool
	// OpenMailboxes returns this rank's side, and the slot that its peers write to, or nil if it has none.
	OpenMailboxes(peers *bml.Table, c *pml.Comm) (boxes Mailboxes, slot int32)
}

// warmUp is how many suitable calls a series makes before it is worth opening mailboxes.
const warmUp = 16

// suitsMailboxes reports whether a call is short, and no rank can finish it before all have started it.
func (r *Runner) suitsMailboxes(s *Shape) bool {
	return s.Split == 0 && !s.CallsBack && s.Bytes <= r.mailboxSize && (s.Operation == Barrier || s.Operation == Allreduce && s.Bytes > 0)
}

// mailboxesDue counts a call, and reports whether it is one of the two that also set up the mailboxes.
func (r *Runner) mailboxesDue(s *series, call *Call) bool {
	if s.repeats >= warmUp || r.shared == nil || !r.suitsMailboxes(&call.Shape) {
		return false
	}
	s.repeats++
	return s.repeats >= warmUp-1
}

const noSlot = -1

// setUpMailboxes does a step of that beside a call, and returns a request for both. The first step
// connects to the other ranks, and the second exchanges slots. If either fails, the series goes on
// with matched messages.
func (r *Runner) setUpMailboxes(call *request.Request, calls *series) *request.Request {
	c, ranks := calls.state.comm, calls.state.owner.Participants()
	switch {
	case ranks.Hosts != nil || ranks.Size == 1:
	case calls.repeats == warmUp:
		return r.exchangeSlots(call, calls, ranks)
	case r.shared.MayServe(r.peers, c):
		connected := r.joins.Pending()
		both := r.joins.Both(call, connected)
		r.peers.ConnectAll(&c.Peers, func(error) { connected.Complete() })
		return both
	}
	return call
}

func (r *Runner) exchangeSlots(call *request.Request, calls *series, ranks Participants) *request.Request {
	c, owner := calls.state.comm, calls.state.owner
	slots := make([]int32, ranks.Size)
	own := slots[c.Rank:][:1]
	exchange := Call{Shape: Shape{Operation: Allgather, Bytes: 4}, Send: datatype.Of(own), Recv: datatype.Of(slots)}
	schedule, err := r.modules.Schedule(ranks, c.Rank, exchange.Shape, nil)
	if err != nil {
		return call
	}
	boxes, slot := r.shared.OpenMailboxes(r.peers, c)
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
			r.subscribe(calls.state)
		}
		return nil
	}))
}

// useMailboxes has v send through those of its series, if its schedule allows that on every rank.
func (v *invocation) useMailboxes() {
	p := v.schedule
	if !p.mailboxesTried {
		p.mailboxesTried = true
		shortest := p.Shape
		shortest.Bytes = p.leastBytes
		if v.runner.suitsMailboxes(&shortest) && v.runner.fitsEverywhere(v.calls.state, p.Shape) {
			p.mailboxSteps = receivingAtWaits(p.Steps)
		}
	}
	if p.mailboxSteps != nil && v.bytes <= v.runner.mailboxSize {
		v.boxes, v.steps = v.calls.boxes, p.mailboxSteps
	}
}

// fitsEverywhere looks at the schedule of every rank for the longest call that suits mailboxes, so that
// all ranks get the same answer. That leaves few shapes, and a communicator keeps all the answers.
func (r *Runner) fitsEverywhere(s *State, shape Shape) bool {
	if shape.Bytes > 0 {
		shape.Bytes, shape.Unit, shape.InPlace = r.mailboxSize, 1, false
	}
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

// receivingAtWaits moves each receive up to the next wait, for a run in which it is over before the next step.
func receivingAtWaits(steps []Step) []Step {
	ordered := make([]Step, 0, len(steps))
	var receives []Step
	for _, s := range steps {
		switch s.Action {
		case RecvStep:
			receives = append(receives, s)
		case WaitStep:
			ordered, receives = append(append(ordered, receives...), s), nil
		default:
			ordered = append(ordered, s)
		}
	}
	return append(ordered, receives...)
}

var errMailbox = errs.New(errs.Count, "another rank gave a different count, or its call failed")

// receiveFromMailbox takes a receive step, or reports false if the message has not come.
func (v *invocation) receiveFromMailbox(s *Step) bool {
	if !v.arrived(s.Peer, 1) && !v.spin(s.Peer) {
		return false
	}
	data, _, sound := v.boxes.PeekDirect(v.id.Number, s.Peer, 1)
	if into := v.buffer(&s.Dst); sound && int64(len(data)) == into.Size() {
		into.Unpack(data, 0)
	} else if v.Err == nil {
		v.Err = errMailbox
	}
	return true
}

func (v *invocation) arrived(peer, tries int) bool {
	_, arrived, _ := v.boxes.PeekDirect(v.id.Number, peer, tries)
	return arrived
}

func (v *invocation) sendToMailbox(peer int, data datatype.Buffer) {
	if data.Contiguous() {
		v.boxes.SendDirect(v.id.Number, peer, data.Bytes(), v.Err != nil)
		return
	}
	packed := v.runner.pool.Get(int(data.Size()))
	data.Pack(packed, 0)
	v.boxes.SendDirect(v.id.Number, peer, packed, v.Err != nil)
	v.runner.pool.Put(packed)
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
	return v.arrived(peer, engine.Patience())
}

// mailboxWait is an invocation as a source of the engine, while its first step is a receive from an
// empty mailbox.
type mailboxWait invocation

func (v *invocation) waitForMailbox() {
	if !v.suspended {
		v.source = v.runner.engine.Enable((*mailboxWait)(v))
	}
	v.wait()
}

func (w *mailboxWait) Poll() bool {
	switch v := (*invocation)(w); {
	case v.arrived(v.steps[0].Peer, 1):
		v.waiting = false
		v.advance()
	case v.calls.state.lost != nil:
		v.abandonForLoss()
	default:
		return false
	}
	return true
}

func (w *mailboxWait) Arm() bool {
	w.boxes.Expect()
	return w.calls.state.lost == nil && !(*invocation)(w).arrived(w.steps[0].Peer, 1)
}

func (*mailboxWait) Disarm() {}

// subscribe has the failure of any rank of s end the calls that wait for its mailboxes.
func (r *Runner) subscribe(s *State) {
	if s.unsubscribe != nil {
		return
	}
	s.unsubscribe = r.peers.Subscribe(&s.comm.Peers, func(err error) {
		if errors.Is(err, bml.ErrFinalized) { // it has written all that it will, and the rest may go on
			return
		}
		s.lost = err
		for _, v := range r.invocations {
			if v.source.Held() && v.calls.state == s {
				v.abandonForLoss()
			}
		}
	})
}

// MailboxReceives lists the receives that wait for a mailbox, as the pml's dump does its own.
func (r *Runner) MailboxReceives() (receives []pml.Pending) {
	for _, v := range r.invocations {
		if v.source.Held() {
			receives = append(receives, pml.Pending{Request: &v.Request, Context: v.comm.Context, Source: v.steps[0].Peer, Tag: v.tag})
		}
	}
	return receives
}

// abandonForLoss fails the call because a rank has. Its series goes back to matched messages.
func (v *invocation) abandonForLoss() {
	v.calls.boxes = nil
	v.abandonMailboxes(v.calls.state.lost)
}

func (v *invocation) abandonMailboxes(err error) {
	v.boxes.Abandon()
	v.Err, v.waiting = err, false
	v.finish()
}
