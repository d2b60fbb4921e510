package deadlock

import (
	"fmt"
	"slices"
)

// Verdict is what two full snapshots show.
type Verdict struct {
	// Stalled says that every rank is blocked or has exited, and that no message is known to be on its way.
	Stalled bool
	// Reasons say why a stalled job might yet move.
	Reasons []string
	// OnlyExits says that the one reason is what ranks that have exited may have sent.
	OnlyExits bool
}

// Deadlocked reports whether the job can never move.
func (v Verdict) Deadlocked() bool { return v.Stalled && v.Reasons == nil }

// OtherThread is the commonest value of State.MayWake.
const OtherThread = "has another thread that may call MPI"

const hasExited = "has exited, and may have left messages on their way"

// Analyze compares two full snapshots, of which the second began after the first had ended.
func Analyze(before, after Snapshot) Verdict {
	if MovedRank(before, after) >= 0 || fenceEnding(after) {
		return Verdict{}
	}
	var inFlight uint64 // the counts wrap, and so does their difference
	var reasons rankGroups
	countsComplete := true
	for rank, s := range after {
		b := &before[rank]
		if b.Sent != s.Sent || b.Received != s.Received || b.Fences != s.Fences {
			return Verdict{}
		}
		inFlight += s.Sent - s.Received
		countsComplete = countsComplete && !s.Opaque && !s.External && !s.OutsideMPI && s.Phase != Exited
		if reason := mayWake(b, &s); reason != "" {
			reasons.add(rank, reason)
		}
	}
	if inFlight != 0 && countsComplete {
		return Verdict{}
	}
	verdict := Verdict{Stalled: true}
	for _, g := range reasons.groups {
		verdict.Reasons = append(verdict.Reasons, fmt.Sprintf("%s %s", each(g.ranks), g.text))
	}
	if inFlight != 0 && slices.ContainsFunc(after, func(s State) bool { return s.Opaque }) {
		verdict.Reasons = append(verdict.Reasons, "the network's library holds messages that may be on their way")
	}
	verdict.OnlyExits = len(verdict.Reasons) == 1 && reasons.byText[hasExited] != nil
	return verdict
}

// mayWake says why one rank keeps a stalled job from being deadlocked, or returns "".
func mayWake(before, after *State) string {
	switch {
	case after.Phase == Exited:
		return hasExited
	case after.External || before.External:
		return "may hear from outside the job"
	case after.MayWake != "":
		return after.MayWake
	case before.MayWake != "":
		return before.MayWake
	case before.ThreadSwitches != after.ThreadSwitches:
		return OtherThread
	}
	return ""
}

// MovedRank returns a rank that has moved between two snapshots, or -1. One that was not asleep in
// both, and had not exited, counts as having moved.
func MovedRank(before, after Snapshot) int {
	return first(after, func(rank int) bool {
		b, a := &before[rank], &after[rank]
		return a.Phase != Blocked && a.Phase != Exited || a.Phase != b.Phase || a.Activity != b.Activity
	})
}

// fenceEnding reports whether mpirun's word that a fence has ended may be on its way, which no count
// of packets shows. That is so if every blocked rank is in a fence, or one is in a fence that another
// has passed.
func fenceEnding(job Snapshot) bool {
	latest, outside := 0, false
	for _, s := range job {
		latest = max(latest, s.Fences)
		outside = outside || s.Phase == Blocked && !s.inFence()
	}
	return !outside || slices.ContainsFunc(job, func(s State) bool { return s.inFence() && s.Fences < latest })
}
