package coll

import "slices"

// running is a call that has not ended.
type running interface {
	shape() *Shape
	stalled() *stall
	inLane() bool
	// failure returns the error of a call that has failed, and only waits for its sends.
	failure() error
	// awaited returns a peer that the call waits for, and whether in a send.
	awaited() (peer int, sending, ok bool)
	// omits reports whether the call has no message to send to a peer, or none to receive from it,
	// because the block is empty.
	omits(peer int, sending bool) bool
	// giveUp fails the call if it still waits for a message from or to a peer that will not match.
	giveUp(peer int, cause error)
}

type callKey struct {
	state *State
	id    callID
}

func (r *Runner) running() map[callKey]running {
	calls := map[callKey]running{}
	for _, v := range r.invocations {
		if v.calls != nil {
			calls[callKey{v.calls.state, v.id}] = v
		}
	}
	for _, s := range r.laned {
		if _, waits := s.lane.Awaited(); waits {
			calls[callKey{s.state, callID{Series: s.id, Number: s.waiter.number}}] = laneRun{s}
		}
	}
	return calls
}

func (v *invocation) shape() *Shape   { return &v.schedule.Shape }
func (v *invocation) stalled() *stall { return &v.stall }
func (v *invocation) failure() error  { return v.Err }
func (*invocation) inLane() bool      { return false }

func (v *invocation) awaited() (peer int, sending, ok bool) {
	i := slices.IndexFunc(v.transfers, func(t transfer) bool { return t.inFlight() && t.cause == nil })
	if v.waiting && i >= 0 {
		return v.transfers[i].peer, v.transfers[i].send, true
	}
	return 0, false, false
}

func (v *invocation) omits(peer int, sending bool) bool {
	if v.schedule.Operation != Alltoallv {
		return false
	}
	blocks := v.lists[Recv]
	if sending {
		blocks = v.lists[Send]
	}
	first, _ := v.schedule.Peers()
	return blocks[peer-first].Size() == 0
}

func (v *invocation) giveUp(peer int, cause error) {
	if !v.waiting {
		return
	}
	v.waiting = false
	v.withdraw(cause, func(t transfer) bool { return t.peer == peer })
	if v.pending > 0 && v.Err == nil {
		v.waiting = true
		return
	}
	v.checkLengths()
	v.advance()
}

// laneRun is the call that waits in the lane of a series.
type laneRun struct{ *series }

func (l laneRun) shape() *Shape      { return &l.waiter.shape }
func (l laneRun) stalled() *stall    { return &l.waiter.stall }
func (laneRun) failure() error       { return nil }
func (laneRun) inLane() bool         { return true }
func (laneRun) omits(int, bool) bool { return false }

func (l laneRun) awaited() (peer int, sending, ok bool) {
	peer, ok = l.lane.Awaited()
	return peer, false, ok
}

func (l laneRun) giveUp(peer int, cause error) { l.lane.GiveUp(peer, cause) }
