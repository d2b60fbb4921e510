package launch

import (
	"slices"
	"testing"
)

func TestFenceWaitsForEveryHostThatHasNotFinalized(t *testing.T) {
	f := fence{hosts: 3}
	expect := func(want ...int) {
		t.Helper()
		if got := f.release(); !slices.Equal(got, want) {
			t.Fatalf("the fence released %v, not %v", got, want)
		}
	}
	f.arrive(0)
	f.setFinalized(0, true) // its ranks exit while it waits
	f.arrive(1)
	expect()
	f.setFinalized(2, true)
	expect(0, 1)
	expect()
	f.setFinalized(2, false)
	f.arrive(1)
	expect()
	f.arrive(2)
	expect(1, 2)
}
