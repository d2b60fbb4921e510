package check

import (
	"cmp"
	"math/rand/v2"
)

// interval is a stretch of memory that an operation owns, from low up to but not including high. It
// is also a node of a treap: a search tree by low, and a heap by priority.
type interval struct {
	low, high uintptr
	owner     *operation

	priority    uint64  // also breaks ties
	reach       uintptr // the greatest high in the subtree
	left, right *interval
}

// intervals is a set of intervals, which may overlap. The zero value is empty.
type intervals struct{ root *interval }

func (s *interval) before(other *interval) bool {
	return cmp.Or(cmp.Compare(s.low, other.low), cmp.Compare(s.priority, other.priority)) < 0
}

func (s *interval) updateReach() *interval {
	s.reach = s.high
	for _, child := range [...]*interval{s.left, s.right} {
		if child != nil {
			s.reach = max(s.reach, child.reach)
		}
	}
	return s
}

// split cuts a tree into what comes before at and what comes after. At itself is dropped.
func split(tree, at *interval) (before, after *interval) {
	switch {
	case tree == nil:
		return nil, nil
	case tree == at:
		return tree.left, tree.right
	case tree.before(at):
		tree.right, after = split(tree.right, at)
		return tree.updateReach(), after
	}
	before, tree.left = split(tree.left, at)
	return before, tree.updateReach()
}

func merge(before, after *interval) *interval {
	switch {
	case before == nil || after == nil:
		return cmp.Or(before, after)
	case before.priority > after.priority:
		before.right = merge(before.right, after)
		return before.updateReach()
	}
	after.left = merge(before, after.left)
	return after.updateReach()
}

func (set *intervals) add(s *interval) {
	s.priority = rand.Uint64() //nolint:gosec // it only balances the tree
	before, after := split(set.root, s)
	set.root = merge(merge(before, s.updateReach()), after)
}

func (set *intervals) remove(s *interval) { set.root = merge(split(set.root, s)) }

// overlapping returns an interval that shares memory with s, or nil.
func (set *intervals) overlapping(s *interval) *interval {
	at := set.root
	for at != nil && (at.high <= s.low || s.high <= at.low) {
		if at.left != nil && at.left.reach > s.low {
			at = at.left
		} else {
			at = at.right
		}
	}
	return at
}
