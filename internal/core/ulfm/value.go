package ulfm

import (
	"cmp"
	"slices"

	"github.com/covey-mpi/covey/internal/mca/pml"
)

// Value is a contribution to an agreement, or its decision. Merging is idempotent, since a
// contribution may arrive twice when the tree mends. Its slices never change.
type Value struct {
	// Flags are ANDed. There is one for each group of an intercommunicator.
	Flags [2]uint32
	// Acked holds the ranks whose loss every contributor has acknowledged.
	Acked rankSet
	// Members has an entry for each contributor that joins a new communicator, by rank.
	Members []Member

	// The protocol sets these. Each rank that has not contributed is in Lost, or else Absent is set.
	Lost   rankSet
	Absent bool
}

// AllFlags leaves the others' flags as they are.
var AllFlags = [2]uint32{1<<32 - 1, 1<<32 - 1}

// Member is what a rank tells the others for a new communicator.
type Member struct {
	Rank     uint32
	Key      int32
	Contexts [2]pml.Context
}

// Unexpected reports whether a decision lacks a rank that some contributor was counting on.
func (v *Value) Unexpected() bool { return v.Absent || len(v.Lost.intersection(v.Acked)) < len(v.Lost) }

// Survivors returns the Members that are not Lost, in a new slice.
func (v *Value) Survivors() []Member {
	return slices.DeleteFunc(slices.Clone(v.Members), func(m Member) bool { return v.Lost.has(m.Rank) })
}

func (v *Value) merge(other *Value) {
	v.Flags[0] &= other.Flags[0]
	v.Flags[1] &= other.Flags[1]
	v.Acked, v.Lost, v.Absent = v.Acked.intersection(other.Acked), v.Lost.union(other.Lost), v.Absent || other.Absent
	if len(other.Members) > 0 {
		all := slices.Concat(v.Members, other.Members)
		slices.SortFunc(all, func(a, b Member) int { return cmp.Compare(a.Rank, b.Rank) })
		v.Members = slices.Compact(all)
	}
}

// rankSet is sorted.
type rankSet []uint32

func (s rankSet) has(rank uint32) bool {
	_, found := slices.BinarySearch(s, rank)
	return found
}

func (s rankSet) union(other rankSet) rankSet {
	if len(other) == 0 {
		return s
	}
	all := slices.Concat(s, other)
	slices.Sort(all)
	return slices.Compact(all)
}

func (s rankSet) intersection(other rankSet) (both rankSet) {
	for _, rank := range s {
		if other.has(rank) {
			both = append(both, rank)
		}
	}
	return both
}
