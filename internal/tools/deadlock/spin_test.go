package deadlock

import (
	"testing"
	"time"
)

func TestOnlyQuickMissesWithNoProgressAreSpinning(t *testing.T) {
	blocked := State{Phase: Blocked}
	before := Snapshot{blocked, {Phase: Running, Polls: &Polls{Misses: 7, Progress: 3}}}
	for name, c := range map[string]struct {
		polls *Polls
		spins bool
	}{
		"spinning":           {&Polls{Misses: 7 + spinRate, Progress: 3}, true},
		"mostly computing":   {&Polls{Misses: 6 + spinRate, Progress: 3}, false},
		"getting messages":   {&Polls{Misses: 1e6, Progress: 4}, false},
		"that has no counts": {nil, false},
	} {
		moved, spun := spinning(before, Snapshot{blocked, {Phase: Running, Polls: c.polls}}, time.Second)
		if spun != c.spins || (moved < 0) != c.spins {
			t.Errorf("a rank %s gives %d and %t", name, moved, spun)
		}
	}
	if moved, spun := spinning(Snapshot{blocked}, Snapshot{blocked}, time.Second); moved >= 0 || spun {
		t.Errorf("a blocked rank gives %d and %t", moved, spun)
	}
}
