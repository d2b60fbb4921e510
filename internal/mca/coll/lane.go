package coll

import (
	"slices"

	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/data/datatype"
	"github.com/covey-mpi/covey/internal/mca/pml"
)

// Lane runs the schedules of one series of calls, one call at a time, by quicker means than
// matched messages. The series is a communicator's blocking calls, or the starts of a persistent one.
type Lane interface {
	// Connect gives the lane every rank's ticket. It is not called unless all have one.
	Connect(tickets []int32)
	// Start begins a call that suits a lane, or reports false, as it then does on every rank. An attended call that
	// has already succeeded may have no request.
	// Number grows with each call, and is the same on every rank.
	Start(call *Call, number uint64, attended bool) (*request.Request, bool)
	// Awaited returns the rank whose message has not come, in a call that has not completed.
	Awaited() (rank int, ok bool)
	// GiveUp ends that call with an error if it is this peer's message that has not come. Some
	// rank is then not making the call in the lane, so that none can complete it.
	GiveUp(peer int, err error)
	Close()
}

// LaneMaker is a Module that offers lanes.
type LaneMaker interface {
	// NewLane returns a lane and a number that its peers need, or nil if this rank cannot have one.
	NewLane(site Site) (lane Lane, ticket int32)
}

// Site is what a lane is made for.
type Site struct {
	Participants Participants
	Comm         *pml.Comm
	Owner        Owner
	Modules      Modules
	Messages     pml.Module
	Joins        *request.Joins
	// IdleTag is one that no message has.
	IdleTag int
	// Moved is called when a call that has had to wait advances or ends, with its error if it has failed.
	Moved func(err error)
}

// LaneBytes is the most data that a call in a lane has.
const LaneBytes = 248

// warmUp is how many calls a series makes before it is worth a lane.
const warmUp = 16

// synchronizes reports whether no rank can finish the call before all have started it.
func (s *Shape) synchronizes() bool {
	return s.Split == 0 && (s.Operation == Barrier || s.Operation == Allreduce && s.Bytes > 0)
}

func (s *Shape) suitsLane() bool { return s.synchronizes() && s.Bytes <= LaneBytes && !s.CallsBack }

// laneCall is the latest call of a series that had to wait in its lane.
type laneCall struct {
	shape  Shape
	number uint64
	stall  stall
}

func (r *Runner) startInLane(calls *series, call *Call, attended bool) (*request.Request, bool) {
	// Passed through the interface, the caller's own call would be allocated.
	r.staged.Shape = call.Shape
	if call.Operation != Barrier {
		r.staged.Send, r.staged.Recv, r.staged.Op = call.Send, call.Recv, call.Op
	}
	request, ok := calls.lane.Start(&r.staged, calls.started, attended)
	if request != nil {
		calls.waiter = laneCall{shape: call.Shape, number: calls.started}
		r.watch()
	}
	return request, ok
}

// due counts a call, and reports whether it is the one that also opens the lane.
func (r *Runner) due(s *series, call *Call) bool {
	if r.maker == nil || s.repeats >= warmUp || !call.suitsLane() {
		return false
	}
	s.repeats++
	return s.repeats == warmUp
}

// openLane has the ranks swap tickets beside a call, and returns a request for both. If the swap
// fails, the series goes on without a lane.
func (r *Runner) openLane(call *request.Request, calls *series) *request.Request {
	c, owner := calls.state.comm, calls.state.owner
	ranks := owner.Participants()
	if ranks.Hosts != nil || ranks.Size == 1 {
		return call
	}
	tickets := make([]int32, ranks.Size)
	own := tickets[c.Rank:][:1]
	swap := Call{Shape: Shape{Operation: Allgather, Bytes: 4}, Send: datatype.Of(own), Recv: datatype.Of(tickets)}
	schedule, err := r.modules.Schedule(ranks, c.Rank, swap.Shape, nil)
	if err != nil {
		return call
	}
	moved := func(err error) {
		r.watch()
		if err != nil {
			r.noteFailure(calls, calls.waiter.number, err)
		}
	}
	lane, ticket := r.maker.NewLane(Site{ranks, c, owner, r.modules, r.pml, &r.joins, idleTag, moved})
	own[0] = ticket
	if lane == nil {
		own[0] = noTicket
	}
	owner.Hold()
	v := r.invoke(calls, schedule, &swap)
	v.id.Setup = true
	v.tag = v.id.tag(0)
	v.leave()
	return r.joins.Both(call, r.joins.After(&v.Request, func(err error) error {
		defer owner.Release()
		switch {
		case lane == nil || err != nil: // after an error a peer may yet write to the lane's memory
		case slices.Contains(tickets, noTicket):
			lane.Close()
		default:
			lane.Connect(tickets)
			calls.lane, r.laned = lane, append(r.laned, calls)
		}
		return nil
	}))
}

const noTicket = -1

func (r *Runner) closeLanes(s *State) {
	if s.blocking.lane == nil && s.inits == 0 {
		return
	}
	r.laned = slices.DeleteFunc(r.laned, func(calls *series) bool {
		if calls.state == s {
			calls.lane.Close()
		}
		return calls.state == s
	})
}
