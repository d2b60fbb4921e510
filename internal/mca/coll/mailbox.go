package coll

import (
	"errors"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/mca/bml"
	"github.com/covey-mpi/covey/internal/mca/pml"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// A series that keeps making short calls in which every rank hears from all gets mailboxes in shared memory (links.go).
// Its invocations then run the same schedules, but their messages within the host skip the pml's matching.

// Mailboxes carries the messages of one series between this rank and some peers on its host, which it
// numbers from 0. It carries one call at a time, and at most one message each way in a call. A send never
// waits, because no rank of the host can finish such a call before all have started it, and so have read
// the messages of the call before.
type Mailboxes interface {
	// Connect takes the slot that each peer has for this rank. It is not called unless all have one.
	Connect(slots []int32)
	// SendDirect writes a peer's message for a call, whose number grows and is the same on every
	// rank. With failed set, the message is not sound. It and PeekDirect serve direct calls too.
	SendDirect(call uint64, peer int, data []byte, failed bool)
	// PeekDirect looks for a peer's message up to the given number of times.
	PeekDirect(call uint64, peer, tries int) (data []byte, arrived, sound bool)
	// Expect makes sure that a peer's next Send ends the engine's next sleep.
	Expect()
	// Abandon ends a call whose messages have not all come, and which no rank of the host can complete.
	Abandon(call uint64)
	Close()
}

// MailboxModule is a Module that offers mailboxes. It is the framework's one optional interface.
type MailboxModule interface {
	// MailboxSize returns the most bytes that a message may have.
	MailboxSize() int64
	// MayServe reports whether this rank may get mailboxes with some peers, once it is connected to them.
	MayServe(table *bml.Table, peers []pmi.Proc) bool
	// OpenMailboxes returns this rank's side, or nil. The peers write to the slots from first on, in their order.
	OpenMailboxes(table *bml.Table, peers []pmi.Proc) (boxes Mailboxes, first int32)
}

// MailboxModule returns the open component that offers mailboxes, or nil.
func (r *Runner) MailboxModule() MailboxModule { return r.shared }

// warmUp is how many suitable calls a series makes before it is worth opening mailboxes.
const warmUp = 16

// maxBlockRanks is the most ranks whose allgathers and alltoalls suit mailboxes. Those may need one for every peer.
const maxBlockRanks = 8

// suitsMailboxes reports whether a call on so many ranks is short, and no rank can finish it before all have started it.
func (r *Runner) suitsMailboxes(s *Shape, ranks int) bool {
	return s.Split == 0 && !s.CallsBack && (s.Operation == Barrier || s.Bytes > 0 && s.Bytes <= r.mailboxBytes(s.Operation, ranks))
}

// mailboxBytes returns the most Bytes of a call that suits mailboxes.
func (r *Runner) mailboxBytes(operation Operation, ranks int) int64 {
	switch {
	case operation == Allreduce:
		return r.mailboxSize
	case (operation == Allgather || operation == Alltoall) && ranks <= maxBlockRanks:
		return leastClassBytes // longer blocks may have another algorithm
	}
	return 0
}

// mailboxesDue counts a call, and reports whether it is one of the two that also set up the mailboxes.
func (r *Runner) mailboxesDue(s *series, call *Call) bool {
	if s.repeats >= warmUp || r.shared == nil || !r.suitsMailboxes(&call.Shape, s.state.comm.Peers.Size()) {
		return false
	}
	s.repeats++
	return s.repeats >= warmUp-1
}

// useMailboxes has v send through those of its series, if its schedule allows that on every rank of the host.
func (v *invocation) useMailboxes() {
	p := v.schedule
	if !p.mailboxesTried {
		p.mailboxesTried = true
		shortest := p.Shape
		shortest.Bytes = p.leastBytes
		if links := v.calls.state.links; v.runner.suitsMailboxes(&shortest, p.Size) && links.fitting&kindOf(&p.Shape) != 0 {
			links.route(p)
		}
	}
	if p.mailboxSteps != nil && v.bytes <= v.runner.mailboxSize {
		v.boxes, v.steps = v.calls.boxes, p.mailboxSteps
	}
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
	if !v.arrived(1) && !v.spin() {
		return false
	}
	data, _, sound := v.boxes.PeekDirect(v.id.Number, int(s.mailbox-1), 1)
	if into := v.buffer(&s.Dst); sound && int64(len(data)) == into.Size() {
		into.Unpack(data, 0)
	} else if v.Err == nil {
		v.Err = errMailbox
	}
	return true
}

// arrived looks for the message of the first step, which is a receive from a mailbox.
func (v *invocation) arrived(tries int) bool {
	_, arrived, _ := v.boxes.PeekDirect(v.id.Number, int(v.steps[0].mailbox-1), tries)
	return arrived
}

func (v *invocation) sendToMailbox(s *Step, data datatype.Buffer) {
	peer := int(s.mailbox - 1)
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
func (v *invocation) spin() bool {
	if v.mode != pml.Attended || v.suspended {
		return false
	}
	engine := v.runner.engine
	if v.id.Number%8 == 0 {
		engine.Poll() // a rank that makes only these calls still serves its other messages
	}
	return v.arrived(engine.Patience())
}

// mailboxWait is an invocation as a source of the engine, while its first step is a receive from an
// empty mailbox.
type mailboxWait invocation

func (v *invocation) waitForMailbox() {
	if !v.source.Held() {
		v.source = v.runner.engine.Enable((*mailboxWait)(v))
	}
	v.wait()
}

func (w *mailboxWait) Poll() bool {
	switch v := (*invocation)(w); {
	case v.arrived(1):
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
	return w.calls.state.lost == nil && !(*invocation)(w).arrived(1)
}

func (*mailboxWait) Disarm() {}

// subscribe has the failure of any rank of s on this host end the calls that wait for its mailboxes.
// That of another rank arrives by way of the matched messages.
func (r *Runner) subscribe(s *State, host *Members) {
	if s.unsubscribe != nil {
		return
	}
	procs := make([]pmi.Proc, host.Size)
	for i := range procs {
		procs[i] = s.comm.Peers.Proc(host.Rank(i))
	}
	s.unsubscribe = r.peers.Subscribe(new(group.Of(procs)), func(err error) {
		if !errors.Is(err, bml.ErrFinalized) { // then it has written all that it will, and the rest may go on
			r.abandonAll(s, err)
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
	v.leaveMailboxes()
	v.Err, v.waiting = err, false
	v.advance()
}

func (v *invocation) leaveMailboxes() {
	v.boxes.Abandon(v.id.Number)
	v.boxes = nil
	v.source.Release()
}
