package pml

import (
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// QueueCounts are the lengths of a communicator's matching queues.
type QueueCounts struct {
	Posted     int // receives and probes that wait for a message
	Unexpected int // messages that wait for a receive
	// Posts is how many receives and probes have ever had to wait, on all of the rank's communicators.
	Posts uint64
}

// QueueDump is all that a messaging layer holds at one moment.
type QueueDump struct {
	Sends, Receives []Pending
	Messages        []Pending // those that have arrived and match no receive
	// Busy says that a matched message is still moving, or that a packet waits for its transport.
	Busy bool
	// Sent and Received count packets. Their sums over a job are equal if nothing is on its way.
	Sent, Received uint64
	// Opaque says that a library keeps the unmatched messages, so they seem to be on their way.
	Opaque bool
	// Throttling says that a sender waits because the rank has reached UnexpectedLimit.
	Throttling bool
}

// Pending is an operation or a message, with the envelope that its receiver matches.
type Pending struct {
	Request     *request.Request // nil for a message
	Context     Context          // under cm it has no generation, so compare only its Index
	Source, Tag int
	To          pmi.Proc // the destination of a send
}
