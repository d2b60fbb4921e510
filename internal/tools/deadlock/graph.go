package deadlock

import (
	"fmt"
	"slices"
	"strings"
)

// This file has the wait-for graph. Each blocked rank has at most one edge, to a rank that it waits
// for, which is enough to show the user one cycle.

// cycle returns blocked ranks of which each waits for the next and the last for the first, or nil.
func cycle(job Snapshot) []int {
	walks := make([]int, len(job)) // one more than the start of the walk that came to each rank
	for start := range job {
		var path []int
		rank := start
		for rank >= 0 && walks[rank] == 0 {
			walks[rank], path = start+1, append(path, rank)
			rank = waitsFor(job, rank)
		}
		if rank >= 0 && walks[rank] == start+1 {
			return path[slices.Index(path, rank):]
		}
	}
	return nil
}

// waitsFor returns the other end of a rank's edge, or -1.
func waitsFor(job Snapshot, rank int) int {
	s := &job[rank]
	if s.Phase != Blocked {
		return -1
	}
	var entries []Entry
	for _, w := range s.Waits {
		entries = append(entries, w.Entries...)
	}
	if len(entries) == 0 && s.inFence() {
		return first(job, func(other int) bool { return !job[other].inFence() })
	}
	for _, e := range slices.Concat(entries, s.Pending) {
		if other := s.partner(job, rank, e); other >= 0 {
			return other
		}
	}
	return -1
}

// partner returns the rank on which an entry depends, or -1. For a collective it prefers a rank that
// has not entered it, which tells the user more than the neighbour in its algorithm does.
func (s *State) partner(job Snapshot, rank int, e Entry) int {
	comm := &s.Comms[e.Comm]
	if e.Kind == Collective {
		call := s.collective(comm.ID)
		if absent := first(job, func(other int) bool { return comm.has(other) && job[other].collective(comm.ID) != call }); absent >= 0 {
			return absent
		}
	}
	if e.Peer != AnySource || e.Kind != Receive {
		return max(e.Peer, -1)
	}
	// A wildcard receive waits for any other rank of its communicator, if all of those are blocked.
	if first(job, func(other int) bool { return comm.has(other) && job[other].Phase != Blocked }) >= 0 {
		return -1
	}
	return first(job, func(other int) bool { return comm.has(other) && other != rank })
}

// first returns the lowest rank that fits, or -1.
func first(job Snapshot, fits func(rank int) bool) int {
	for rank := range job {
		if fits(rank) {
			return rank
		}
	}
	return -1
}

// collective returns the call in which the rank waits for a collective on a communicator, or "".
func (s *State) collective(id string) string {
	for _, w := range s.Waits {
		if slices.ContainsFunc(w.Entries, func(e Entry) bool { return e.Kind == Collective && s.Comms[e.Comm].ID == id }) {
			return w.Call
		}
	}
	return ""
}

// chain writes a cycle as "0 -> 1 -> 0".
func chain(ranks []int) string {
	var parts []string
	for _, rank := range append(ranks, ranks[0]) {
		parts = append(parts, fmt.Sprint(rank))
	}
	if n := len(parts); n > 9 {
		return fmt.Sprintf("%s -> ... -> %s (%d ranks)", strings.Join(parts[:3], " -> "), strings.Join(parts[n-2:], " -> "), n-1)
	}
	return strings.Join(parts, " -> ")
}
