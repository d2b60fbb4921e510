// Package algorithm holds the collective algorithms, each written once as a coll.Algorithm. The
// components choose among them. It imports only coll.
package algorithm

import (
	"slices"

	"github.com/covey-mpi/covey/internal/mca/coll"
)

// branch is a subtree: its top rank, and the ranks from first up to end that it covers.
type branch struct{ top, first, end int }

// tree is one rank's place in a tree over all ranks. Each subtree covers consecutive ranks, so
// its blocks are one span and its operands combine in order, whichever rank is the root.
type tree struct {
	branch
	parent   int      // -1 at the root
	children []branch // on each side of this rank, the farthest first
}

// Tree is a kind of tree. It returns the children of the top of a branch.
type Tree func(b branch, isRoot bool) []branch

// The usual trees.
var (
	// Flat makes every other rank a child of the root.
	Flat Tree = func(b branch, _ bool) []branch { return fan(b, b.end-b.first) }
	// Binomial halves the ranks again and again; the half without the top gets a top of its own.
	Binomial = Knomial(2)
	// Binary gives a rank two children.
	Binary Tree = func(b branch, _ bool) []branch {
		if b.first < b.top && b.top < b.end-1 {
			return fan(b, 1)
		}
		return fan(b, 2)
	}
)

// Knomial is Binomial with any number of parts.
func Knomial(radix int) Tree {
	return func(b branch, _ bool) (children []branch) {
		for b.end-b.first > 1 {
			parts := divide(b.first, b.end, radix)
			kept := holder(parts, b.top)
			children = append(children, outsideIn(parts[:kept], parts[kept+1:])...)
			b.first, b.end = parts[kept].first, parts[kept].end
		}
		return children
	}
}

// Chains hangs so many chains of ranks from each side of the root.
func Chains(count int) Tree {
	return func(b branch, isRoot bool) []branch {
		if isRoot {
			return fan(b, count)
		}
		return fan(b, 1)
	}
}

// fan divides the ranks on each side of a branch's top among up to count children.
func fan(b branch, count int) []branch {
	return outsideIn(divide(b.first, b.top, count), divide(b.top+1, b.end, count))
}

func outsideIn(before, after []branch) []branch {
	slices.Reverse(after)
	return slices.Concat(before, after)
}

// divide cuts the ranks from first up to end into at most count branches of about one size.
func divide(first, end, count int) (parts []branch) {
	for ; first < end; count-- {
		size := (end - first + count - 1) / count
		parts = append(parts, branch{first, first, first + size})
		first += size
	}
	return parts
}

func holder(branches []branch, rank int) int {
	return slices.IndexFunc(branches, func(b branch) bool { return b.first <= rank && rank < b.end })
}

// place walks from the root down to this rank.
func (kind Tree) place(p *coll.Schedule) tree {
	t := tree{branch: branch{p.Root, 0, p.Size}, parent: -1}
	for {
		t.children = kind(t.branch, t.parent < 0)
		if t.top == p.Rank {
			return t
		}
		t.parent, t.branch = t.top, t.children[holder(t.children, p.Rank)]
	}
}

func (t tree) leaf() bool { return t.parent >= 0 && len(t.children) == 0 }

// maxSegments bounds the length of a schedule.
const maxSegments = 1024

// segments cuts the Bytes of a call into at least one piece, of about the given size and of whole
// elements. A size of 0 leaves them whole.
func segments(p *coll.Schedule, size int64) []coll.Span {
	if size == 0 || size >= p.Bytes {
		return []coll.Span{{Size: p.Bytes}}
	}
	unit := p.Grain()
	size = (max(size, p.Bytes/maxSegments) + unit - 1) / unit * unit
	var pieces []coll.Span
	for offset := int64(0); offset < p.Bytes; offset += size {
		pieces = append(pieces, coll.Span{Offset: offset, Size: min(size, p.Bytes-offset)})
	}
	return pieces
}

// shares cuts the Bytes of a call into count parts of whole elements, as even as can be.
func shares(p *coll.Schedule, count int) []int64 {
	unit, sizes := p.Grain(), make([]int64, count)
	for i := range sizes {
		sizes[i] = (p.Bytes/unit + int64(count-1-i)) / int64(count) * unit
	}
	return sizes
}
