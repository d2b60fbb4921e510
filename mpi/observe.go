package mpi

import (
	"github.com/covey-mpi/covey/internal/base/observe"
)

// enter tells the tools that a call begins, and the caller must Leave the result. Most calls defer
// that. The shortest ones, through which no panic of the program's can pass, save the time of a defer.
// The zero Request has a nil c.
func (c *Comm) enter(call string) *observe.Thread {
	if c == nil || c.calls == nil {
		return nil
	}
	return c.calls.Enter(call)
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

// limits reports whether c, which is nil in the zero Request, has a context.
func (c *Comm) limits() bool { return c != nil && c.ctx != nil }
