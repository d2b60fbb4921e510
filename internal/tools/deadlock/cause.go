package deadlock

import (
	"fmt"
	"slices"
	"strings"
)

// cycle returns blocked ranks of which each waits for the next and the last for the first, or nil.
func cycle(states []State) []int {
	walks := make([]int, len(states)) // one more than the start of the walk that came to each rank
	for start := range states {
		var path []int
		rank := start
		for rank >= 0 && walks[rank] == 0 {
			walks[rank], path = start+1, append(path, rank)
			rank = awaited(states, rank)
		}
		if rank >= 0 && walks[rank] == start+1 {
			return path[slices.Index(path, rank):]
		}
	}
	return nil
}

// awaited returns a rank that this one waits for, or -1.
func awaited(states []State, rank int) int {
	s := &states[rank]
	if s.Phase != Blocked {
		return -1
	}
	var transfers []Transfer
	for _, w := range s.Waits {
		transfers = append(transfers, w.Transfers...)
	}
	if len(transfers) == 0 && s.fencing() {
		return first(states, func(other int) bool { return !states[other].fencing() })
	}
	for _, t := range slices.Concat(transfers, s.Pending) {
		if other := s.partner(states, rank, t); other >= 0 {
			return other
		}
	}
	return -1
}

// partner returns the rank on which a transfer depends, or -1. For a collective, one that has not
// joined it says more than the neighbour in its algorithm.
func (s *State) partner(states []State, rank int, t Transfer) int {
	comm := &s.Comms[t.Comm]
	if t.Kind == Collective {
		call := s.collective(comm.ID)
		if absent := first(states, func(other int) bool { return comm.has(other) && states[other].collective(comm.ID) != call }); absent >= 0 {
			return absent
		}
	}
	if t.Peer != Anyone || t.Kind != Receive {
		return max(t.Peer, -1)
	}
	// Any would do, unless it may still send.
	if first(states, func(other int) bool { return comm.has(other) && states[other].Phase != Blocked }) >= 0 {
		return -1
	}
	return first(states, func(other int) bool { return comm.has(other) && other != rank })
}

func first(states []State, fits func(rank int) bool) int {
	for rank := range states {
		if fits(rank) {
			return rank
		}
	}
	return -1
}

// collective returns the call in which the rank waits for a collective on a communicator, or "".
func (s *State) collective(id string) string {
	for _, w := range s.Waits {
		if slices.ContainsFunc(w.Transfers, func(t Transfer) bool { return t.Kind == Collective && s.Comms[t.Comm].ID == id }) {
			return w.Call
		}
	}
	return ""
}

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

// nearMisses lists the messages that differ in just one respect from a receive that a rank waits
// for. One that went to another rank counts only if it is nothing that its holder might want.
func nearMisses(states []State) []string {
	type letter struct {
		holder int
		Transfer
	}
	var lines []string
	strays := map[int][]letter{} // by sender
	for rank := range states {
		s := &states[rank]
		for _, m := range s.Unmatched {
			if respect := s.nearest(m, &s.Comms[m.Comm]); respect != "" {
				lines = append(lines, fmt.Sprintf("rank %d has a message from %s: only its %s differs", rank, s.envelope(m, named), respect))
			} else if m.Peer >= 0 && m.Peer < len(states) {
				strays[m.Peer] = append(strays[m.Peer], letter{rank, m})
			}
		}
	}
	for rank := range states {
		s := &states[rank]
		for _, r := range s.receives() {
			for _, l := range strays[r.Peer] {
				if h := &states[l.holder]; l.holder != rank && len(s.differences(r, l.Transfer, &h.Comms[l.Comm])) == 0 {
					lines = append(lines, fmt.Sprintf("rank %d has a message from %s, which rank %d waits for", l.holder, h.envelope(l.Transfer, named), rank))
				}
			}
		}
	}
	return lines
}

func (s *State) receives() (receives []Transfer) {
	for _, w := range s.Waits {
		receives = append(receives, w.Transfers...)
	}
	return slices.DeleteFunc(receives, func(t Transfer) bool { return t.Kind != Receive })
}

// nearest returns the one respect in which a message misses a receive of the rank's, or "".
func (s *State) nearest(message Transfer, comm *Comm) string {
	for _, r := range s.receives() {
		if respects := s.differences(r, message, comm); len(respects) == 1 {
			return respects[0]
		}
	}
	return ""
}

func (s *State) differences(receive, message Transfer, comm *Comm) (respects []string) {
	if receive.Peer != Anyone && receive.Peer != message.Peer {
		respects = append(respects, "source")
	}
	if receive.Tag != AnyTag && receive.Tag != message.Tag {
		respects = append(respects, "tag")
	}
	if s.Comms[receive.Comm].ID != comm.ID {
		respects = append(respects, "communicator")
	}
	return respects
}
