package deadlock

import (
	"fmt"
	"slices"
)

// Verdict is what two thorough surveys show.
type Verdict struct {
	// Stuck says that every rank is blocked or gone, and that no message is known to be on its way.
	Stuck bool
	// Doubts say why a job that is stuck might yet move. With none, it is deadlocked.
	Doubts []string
	// OnlyExits says that the one doubt is what ranks that have exited may have sent.
	OnlyExits bool
}

// Judge compares two thorough surveys of a whole job.
func Judge(before, after []State) Verdict {
	if Mover(before, after) >= 0 || fenceEnding(after) {
		return Verdict{}
	}
	var balance uint64
	var doubts folding
	counted := true
	for rank, s := range after {
		b := &before[rank]
		if b.Sent != s.Sent || b.Received != s.Received || b.Fences != s.Fences {
			return Verdict{}
		}
		balance += s.Sent - s.Received
		counted = counted && !s.Opaque && !s.Connected && s.Phase != Exited
		switch {
		case s.Phase == Exited:
			doubts.add(rank, exitedDoubt)
		case s.Connected || b.Connected:
			doubts.add(rank, "may hear from outside the job")
		case s.Doubt != "":
			doubts.add(rank, s.Doubt)
		case b.Doubt != "":
			doubts.add(rank, b.Doubt)
		case b.Stirring != s.Stirring:
			doubts.add(rank, OtherThread)
		}
	}
	if balance != 0 && counted {
		return Verdict{}
	}
	verdict := Verdict{Stuck: true}
	for _, g := range doubts.groups {
		verdict.Doubts = append(verdict.Doubts, fmt.Sprintf("%s %s", each(g.ranks), g.text))
	}
	if balance != 0 && slices.ContainsFunc(after, func(s State) bool { return s.Opaque }) {
		verdict.Doubts = append(verdict.Doubts, "the network's library holds messages that may be on their way")
	}
	verdict.OnlyExits = len(verdict.Doubts) == 1 && len(doubts.groups) == 1 && doubts.groups[0].text == exitedDoubt
	return verdict
}

const exitedDoubt = "has exited, and may have left messages on their way"

// OtherThread is the commonest Doubt.
const OtherThread = "has another thread that may call MPI"

// fenceEnding reports whether a rank has yet to hear of the end of its fence, or none is left.
// The launcher's messages are not counted, and its links may be slow.
func fenceEnding(states []State) bool {
	latest, outside := 0, false
	for _, s := range states {
		latest = max(latest, s.Fences)
		outside = outside || s.Phase == Blocked && !s.fencing()
	}
	return !outside || slices.ContainsFunc(states, func(s State) bool { return s.fencing() && s.Fences < latest })
}
