package mpi

import (
	"github.com/covey-mpi/covey/internal/base/errs"
)

// Stats is what C reads from performance variables. It includes the messages behind collectives,
// windows and files, except where they use shared memory or RDMA directly.
type Stats struct {
	// These are the whole rank's since it started, on any communicator.
	MessagesSent, BytesSent         uint64
	MessagesReceived, BytesReceived uint64

	// These are the communicator's. They are -1 if it has been freed, or if the network does the matching.
	Posted     int // receives and probes that wait for a message
	Unexpected int // messages that wait for a receive
}

// Stats returns this rank's counts. It makes no progress.
func (c *Comm) Stats() Stats {
	t := c.core().Instance().Traffic()
	posted, unexpected, ok := c.core().Queues()
	if !ok {
		posted, unexpected = -1, -1
	}
	return Stats{t.Sent.Messages, t.Sent.Bytes, t.Received.Messages, t.Received.Bytes, posted, unexpected}
}

// Param returns the value that this rank has for an MCA parameter, in the form that sets it.
func (c *Comm) Param(name string) (string, error) {
	params := c.core().Instance().Params()
	for _, entry := range params.Entries() {
		if entry.Name == name {
			return params.Text(entry.Param), nil
		}
	}
	return "", c.wrap("Param", errs.New(errs.Arg, "there is no parameter %q; covey info --all lists them", name))
}
