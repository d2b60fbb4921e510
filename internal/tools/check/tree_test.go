package check

import (
	"slices"
	"testing"
)

func TestEveryRankHasOnePlaceInTheTree(t *testing.T) {
	for _, size := range []int{1, 2, radix + 1, radix + 2, 1000, 100_000} {
		next := 0
		var walk func(rank, from, depth int)
		walk = func(rank, from, depth int) {
			parent, children := placeInTree(rank, size)
			if rank != next || parent != from || len(children) > radix || depth > 4 || !slices.IsSorted(children) {
				t.Fatalf("of %d ranks, number %d is %d at depth %d, with the parent %d and %d children", size, next, rank, depth, parent, len(children))
			}
			next++
			for _, child := range children {
				walk(child, rank, depth+1)
			}
		}
		walk(coordinator, coordinator, 0)
		if next != size {
			t.Errorf("the tree of %d ranks has %d", size, next)
		}
	}
}
