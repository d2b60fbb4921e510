package coll

import "slices"

// This file has what stall.go asks of the calls that have not ended.

type callKey struct {
	state *State
	id    callID
}

func (r *Runner) running() map[callKey]*invocation {
	calls := map[callKey]*invocation{}
	for _, v := range r.invocations {
		if v.calls != nil {
			calls[callKey{v.calls.state, v.id}] = v
		}
	}
	return calls
}

// awaited returns a peer that the call waits for, and whether in a send.
func (v *invocation) awaited() (peer int, sending, ok bool) {
	if v.waiting && v.source.Held() {
		return v.steps[0].Peer, false, true
	}
	i := slices.IndexFunc(v.transfers, func(t transfer) bool { return t.inFlight() && t.cause == nil })
	if v.waiting && i >= 0 {
		return v.transfers[i].peer, v.transfers[i].send, true
	}
	return 0, false, false
}

// omits reports whether the call has no message to send to a peer, or none to receive from it,
// because the block is empty.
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

// giveUp fails the call if it still waits for a message from or to a peer that will not match.
func (v *invocation) giveUp(peer int, cause error) {
	if !v.waiting {
		return
	}
	if v.source.Held() {
		if v.steps[0].Peer == peer && !v.arrived(1) {
			v.abandonMailboxes(cause)
		}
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
