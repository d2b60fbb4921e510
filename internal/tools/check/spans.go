package check

import (
	"cmp"
	"math/rand/v2"
)

// span is a stretch of memory that an operation owns, and a node of a treap in the order of addresses.
type span struct {
	low, high uintptr
	owner     *operation

	priority    uint64  // also breaks ties
	reach       uintptr // the greatest high in the subtree
	left, right *span
}

// spans is a set of spans, which may overlap. The zero value is empty.
type spans struct{ root *span }

func (s *span) before(other *span) bool {
	return cmp.Or(cmp.Compare(s.low, other.low), cmp.Compare(s.priority, other.priority)) < 0
}

func (s *span) mend() *span {
	s.reach = s.high
	for _, child := range [...]*span{s.left, s.right} {
		if child != nil {
			s.reach = max(s.reach, child.reach)
		}
	}
	return s
}

// split parts a tree into what comes before at and what comes after. At itself is dropped.
func split(tree, at *span) (before, after *span) {
	switch {
	case tree == nil:
		return nil, nil
	case tree == at:
		return tree.left, tree.right
	case tree.before(at):
		tree.right, after = split(tree.right, at)
		return tree.mend(), after
	}
	before, tree.left = split(tree.left, at)
	return before, tree.mend()
}

func merge(before, after *span) *span {
	switch {
	case before == nil || after == nil:
		return cmp.Or(before, after)
	case before.priority > after.priority:
		before.right = merge(before.right, after)
		return before.mend()
	}
	after.left = merge(before, after.left)
	return after.mend()
}

func (set *spans) add(s *span) {
	s.priority = rand.Uint64() //nolint:gosec // it only balances the tree
	before, after := split(set.root, s)
	set.root = merge(merge(before, s.mend()), after)
}

func (set *spans) remove(s *span) { set.root = merge(split(set.root, s)) }

// overlapping returns a span that shares memory with s, or nil.
func (set *spans) overlapping(s *span) *span {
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
