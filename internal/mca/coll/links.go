package coll

import (
	"slices"

	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/data/op"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// This file sets up mailboxes. A rank has them only with the peers on its host that its schedules name,
// which are a few whatever the number of ranks. Each host decides for itself whether it uses them.

// links is what all the series of a communicator share of that.
type links struct {
	host  *Members
	ranks []int      // of those peers, ascending
	procs []pmi.Proc // the same
	// fitting has the kinds of call that mailboxes can carry: on this rank, and once a series has them, on all of the host.
	fitting callKinds
}

// callKinds is a set of the kinds of call that suit mailboxes. Each has its own schedule.
type callKinds int32

var mailboxShapes = [...]Shape{
	{Operation: Barrier}, {Operation: Allreduce, Unit: 1}, {Operation: Allreduce, Unit: 1, Commutes: true},
	{Operation: Allgather}, {Operation: Alltoall},
}

// kindOf takes a shape that suits mailboxes.
func kindOf(s *Shape) callKinds {
	return 1 << slices.IndexFunc(mailboxShapes[:], func(kind Shape) bool {
		return kind.Operation == s.Operation && (s.Operation != Allreduce || kind.Commutes == s.Commutes)
	})
}

// linksOf looks at this rank's schedule for the longest call of each kind.
func (r *Runner) linksOf(s *State, ranks Participants) *links {
	l := &links{host: ranks.HostOf(s.comm.Rank)}
	if l.host.Size == 1 {
		return l
	}
	for _, shape := range mailboxShapes {
		shape.Bytes = r.mailboxBytes(shape.Operation, ranks.Size)
		if !r.suitsMailboxes(&shape, ranks.Size) {
			continue
		}
		p, err := s.modules.Schedule(ranks, s.comm.Rank, shape, nil)
		if err != nil || ranks.Hosts != nil && !p.ByHost {
			continue
		}
		var sentTo []int
		fits := !p.exact // otherwise a shorter call may have other peers
		for step := range p.Unrolled() {
			if !step.isMessage() || ranks.Hosts.Of(step.Peer) != ranks.Hosts.Of(p.Rank) {
				continue
			}
			l.ranks = append(l.ranks, step.Peer)
			if fits && step.isSend() {
				fits = step.A.Size <= r.mailboxSize && !slices.Contains(sentTo, step.Peer)
				sentTo = append(sentTo, step.Peer)
			}
		}
		if fits {
			l.fitting |= kindOf(&shape)
		}
	}
	slices.Sort(l.ranks)
	l.ranks = slices.Clone(slices.Compact(l.ranks))
	for _, rank := range l.ranks {
		l.procs = append(l.procs, s.comm.Peers.Proc(rank))
	}
	return l
}

// route gives p the steps that send through mailboxes.
func (l *links) route(p *Schedule) {
	p.mailboxSteps = receivingAtWaits(p.Steps)
	for i := range p.mailboxSteps {
		s := &p.mailboxSteps[i]
		if !s.isMessage() {
			continue
		}
		if peer, linked := slices.BinarySearch(l.ranks, s.Peer); linked {
			s.mailbox = int32(peer + 1)
		} else {
			p.mixed = true
		}
	}
}

// setUpMailboxes does a step of that beside a call, and returns a request for both. The first step
// connects to the peers, and the second exchanges slots. If either fails, the series goes on
// with matched messages.
func (r *Runner) setUpMailboxes(call *request.Request, calls *series) *request.Request {
	s := calls.state
	if s.links == nil {
		s.links = r.linksOf(s, s.owner.Participants())
	}
	switch procs := s.links.procs; {
	case len(procs) == 0: // then no rank of the host has any
	case calls.repeats == warmUp:
		return r.exchangeSlots(call, calls)
	case r.shared.MayServe(r.peers, procs):
		connected := r.joins.Pending()
		both := r.joins.Both(call, connected)
		r.peers.ConnectAll(new(group.Of(procs)), func(error) { connected.Complete() })
		return both
	}
	return call
}

const wordSize = 4

// exchange takes buffers with a word for each peer and one more. It swaps a word with each peer,
// and reduces the last over the host.
func (l *links) exchange(p *Schedule) {
	word := func(role Role, i int) Span { return Span{role, int64(i) * wordSize, wordSize} }
	for i, peer := range l.ranks {
		p.Send(peer, word(Send, i))
		p.Recv(peer, word(Recv, i))
	}
	p.Wait()
	last := len(l.ranks)
	p.Include(Stage{Operation: Allreduce, Members: l.host, Bytes: wordSize, Send: word(Send, last), Recv: word(Recv, last)})
}

func (r *Runner) exchangeSlots(call *request.Request, calls *series) *request.Request {
	s := calls.state
	l, last := s.links, len(s.links.ranks)
	out, in := make([]int32, last+1), make([]int32, last+1)
	exchange := Call{
		Shape: Shape{Operation: Allreduce, Commutes: true, Bytes: wordSize, Unit: wordSize},
		Send:  datatype.Of(out), Recv: datatype.Of(in), Op: op.Kernel[int32](op.Band[int32]),
	}
	schedule, err := r.modules.ScheduleBy(l.exchange, s.owner.Participants(), s.comm.Rank, exchange.Shape, nil)
	if err != nil {
		return call
	}
	boxes, first := r.shared.OpenMailboxes(r.peers, l.procs)
	for i := range last {
		out[i] = first + int32(i)
	}
	if boxes != nil {
		out[last] = int32(l.fitting)
	}
	s.owner.Hold()
	v := r.invoke(calls, schedule, &exchange)
	v.id.Setup = true
	v.tag = v.id.tag(0)
	v.startDetached()
	return r.joins.Both(call, r.joins.After(&v.Request, func(err error) error {
		defer s.owner.Release()
		switch fitting := callKinds(in[last]); {
		case boxes == nil || err != nil: // after an error a peer may yet write to a slot
		case fitting == 0:
			boxes.Close()
		default:
			boxes.Connect(in[:last])
			calls.boxes, l.fitting = boxes, fitting
			s.mailboxes = append(s.mailboxes, boxes)
			r.subscribe(s, l.host)
		}
		return nil
	}))
}
