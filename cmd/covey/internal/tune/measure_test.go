package tune

import (
	"fmt"
	"testing"
)

func TestTheGroupsAreTheLevelsOfAJobAndTheWhole(t *testing.T) {
	got := fmt.Sprint(groupsOf(8, func(rank int) int { return rank % 2 }))
	if want := "[{[0 2 4 6] {3 4} single-node} {[0 2] {2 2} single-node} {[0 1] {2 2} one-per-node} {[0 1 2 3 4 5 6 7] {8 8} any}]"; got != want {
		t.Errorf("got %s", got)
	}
}
