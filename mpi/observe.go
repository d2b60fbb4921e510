package mpi

import "github.com/covey-mpi/covey/internal/base/observe"

// observed reports whether a tool watches the rank's calls. The zero Request has a nil c.
func (c *Comm) observed() bool { return c != nil && c.core().Instance().Calls() != nil }

// enter tells the tools of a call, which defers a Leave. The shortest calls ask observed first,
// so that they defer nothing.
func (c *Comm) enter(call string) *observe.Thread {
	if !c.observed() {
		return nil
	}
	return c.core().Instance().Calls().Enter(call)
}

// ownerOf returns the communicator of some request, or nil if all are zero.
func ownerOf(requests []Request) *Comm {
	for i := range requests {
		if requests[i].comm != nil {
			return requests[i].comm
		}
	}
	return nil
}
