package deadlock

import (
	"fmt"
	"slices"
)

// nearMisses lists the messages that differ in just one respect from a receive that a rank waits
// for. One that went to another rank counts only if it is nothing that its holder might want.
func nearMisses(job Snapshot) []string {
	type stray struct { // a message that fits nothing on the rank that holds it
		holder int
		Entry
	}
	var lines []string
	strays := map[int][]stray{} // by sender
	for rank := range job {
		s := &job[rank]
		for _, m := range s.Unmatched {
			if respect := s.nearest(m, &s.Comms[m.Comm]); respect != "" {
				lines = append(lines, fmt.Sprintf("rank %d has a message from %s: only its %s differs", rank, s.envelope(m, named), respect))
			} else if m.Peer >= 0 && m.Peer < len(job) {
				strays[m.Peer] = append(strays[m.Peer], stray{rank, m})
			}
		}
	}
	for rank := range job {
		s := &job[rank]
		for _, r := range s.receives() {
			for _, l := range strays[r.Peer] {
				if h := &job[l.holder]; l.holder != rank && len(s.differences(r, l.Entry, &h.Comms[l.Comm])) == 0 {
					lines = append(lines, fmt.Sprintf("rank %d has a message from %s, which rank %d waits for", l.holder, h.envelope(l.Entry, named), rank))
				}
			}
		}
	}
	return lines
}

// receives returns those that a caller waits for.
func (s *State) receives() (receives []Entry) {
	for _, w := range s.Waits {
		receives = append(receives, w.Entries...)
	}
	return slices.DeleteFunc(receives, func(e Entry) bool { return e.Kind != Receive })
}

// nearest returns the one respect in which a message misses a receive of the rank's, or "".
func (s *State) nearest(message Entry, comm *Comm) string {
	for _, r := range s.receives() {
		if respects := s.differences(r, message, comm); len(respects) == 1 {
			return respects[0]
		}
	}
	return ""
}

func (s *State) differences(receive, message Entry, comm *Comm) (respects []string) {
	if receive.Peer != AnySource && receive.Peer != message.Peer {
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
