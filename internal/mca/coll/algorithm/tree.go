// Package algorithm holds the collective algorithms, each written once as a coll.Algorithm. The
// components choose among them. It imports only coll.
package algorithm

import "github.com/covey-mpi/covey/internal/mca/coll"

// branch is a subtree: its top rank, and the ranks from first up to end that it covers.
type branch struct{ top, first, end int }

// tree is one rank's place in a tree over all ranks. Each subtree covers consecutive ranks, so
// its blocks are one span and its operands combine in order, whichever rank is the root.
type tree struct {
	branch
	parent   int      // -1 at the root
	children []branch // on each side of this rank, the farthest first
}

// Tree is a kind of tree. It takes the branch of all ranks, and returns one rank's place.
type Tree func(all branch, rank int) tree

// The usual trees.
var (
	// Flat makes every other rank a child of the root.
	Flat Tree = func(all branch, rank int) tree { return Chains(all.end)(all, rank) }
	// Binomial halves the ranks again and again; the half without the top gets a top of its own.
	Binomial = Knomial(2)
	// Binary gives a rank two children.
	Binary Tree = func(b branch, rank int) tree {
		for parent := -1; ; {
			count := 2
			if b.first < b.top && b.top < b.end-1 {
				count = 1
			}
			if b.top == rank {
				return tree{b, parent, b.fan(count)}
			}
			parent, b = b.top, b.childWith(rank, count)
		}
	}
)

// Knomial is Binomial with any number of parts.
func Knomial(radix int) Tree {
	return func(b branch, rank int) tree {
		t := tree{branch: b, parent: -1}
		for b.end-b.first > 1 {
			parts := divide(b.first, b.end, radix)
			own := parts.with(rank)
			if b.top == rank {
				t.children = parts.appendOutsideIn(t.children, own, own+1)
			}
			part := parts.at(own)
			if part.first <= b.top && b.top < part.end {
				part.top = b.top
			} else {
				t.branch, t.parent = part, b.top
			}
			b = part
		}
		return t
	}
}

// Chains hangs so many chains of ranks from each side of the root.
func Chains(count int) Tree {
	return func(all branch, rank int) tree {
		if rank == all.top {
			return tree{all, -1, all.fan(count)}
		}
		chain := all.childWith(rank, count)
		t := tree{branch: branch{rank, rank, chain.end}, parent: rank - 1}
		if rank == chain.top {
			t.parent = all.top
		}
		t.children = t.fan(1)
		return t
	}
}

// fan divides the ranks on each side of the top among up to count children.
func (b branch) fan(count int) []branch {
	before := divide(b.first, b.top, count)
	children := before.appendOutsideIn(nil, before.count, before.count)
	return divide(b.top+1, b.end, count).appendOutsideIn(children, 0, 0)
}

// childWith returns the one of those that covers a rank.
func (b branch) childWith(rank, count int) branch {
	side := divide(b.top+1, b.end, count)
	if rank < b.top {
		side = divide(b.first, b.top, count)
	}
	return side.at(side.with(rank))
}

// division cuts consecutive ranks into count branches of each ranks. The first longer of them have one more.
type division struct{ first, count, each, longer int }

// divide cuts the ranks from first up to end into at most count branches of about one size.
func divide(first, end, count int) division {
	count = min(count, end-first)
	return division{first, count, (end - first) / max(count, 1), (end - first) % max(count, 1)}
}

func (d division) start(i int) int { return d.first + i*d.each + min(i, d.longer) }
func (d division) at(i int) branch { return branch{d.start(i), d.start(i), d.start(i + 1)} }

// with returns the number of the branch that covers a rank.
func (d division) with(rank int) int {
	if rank < d.start(d.longer) {
		return (rank - d.first) / (d.each + 1)
	}
	return (rank - d.first - d.longer) / d.each
}

// appendOutsideIn appends the branches before one number, and then in reverse those from another.
func (d division) appendOutsideIn(list []branch, before, from int) []branch {
	for i := range before {
		list = append(list, d.at(i))
	}
	for i := d.count - 1; i >= from; i-- {
		list = append(list, d.at(i))
	}
	return list
}

func (kind Tree) place(p *coll.Schedule) tree { return kind(branch{p.Root, 0, p.Size}, p.Rank) }

func (t tree) leaf() bool { return t.parent >= 0 && len(t.children) == 0 }

// maxSegments bounds the messages that a rank may have in flight to one peer.
const maxSegments = 1024

// segments is the Bytes of a call, cut into at least one piece.
type segments struct {
	count       int
	size, total int64
}

// segmentsOf cuts pieces of about the given size and of whole elements. A size of 0 leaves the data whole.
func segmentsOf(p *coll.Schedule, size int64) segments {
	if size == 0 || size >= p.Bytes {
		return segments{1, p.Bytes, p.Bytes}
	}
	unit := p.Grain()
	size = (max(size, p.Bytes/maxSegments) + unit - 1) / unit * unit
	return segments{int((p.Bytes + size - 1) / size), size, p.Bytes}
}

func (s segments) at(i int) coll.Span {
	offset := int64(i) * s.size
	return coll.Span{Offset: offset, Size: min(s.size, s.total-offset)}
}

// shares cuts the Bytes of a call into count parts of whole elements, as even as can be.
func shares(p *coll.Schedule, count int) *coll.Uneven {
	unit := p.Grain()
	each, longer := p.Bytes/unit/int64(count), p.Bytes/unit%int64(count)
	offset := func(i int) int64 { return (int64(i)*each + min(int64(i), longer)) * unit }
	return &coll.Uneven{Offset: offset, Largest: offset(1)}
}
