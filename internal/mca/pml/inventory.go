package pml

import (
	"github.com/covey-mpi/covey/internal/base/request"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// Inventoried is a Module that can list what it holds. With any other a job is never found stuck.
type Inventoried interface {
	Inventory() Inventory
}

// Inventory is what a messaging layer holds.
type Inventory struct {
	Sends, Receives []Pending
	Messages        []Pending // that have arrived and match no receive
	// Busy says that a matched message is still moving, or that a packet waits for its transport.
	Busy bool
	// Sent and Received are equal over a whole job if nothing is on its way.
	Sent, Received uint64
	// Opaque says that a library keeps the unmatched messages, so they seem to be on their way.
	Opaque bool
	// Throttling says that a sender waits because the rank has reached UnexpectedLimit.
	Throttling bool
}

// Pending is an operation or a message, with the envelope that its receiver matches.
type Pending struct {
	Request     *request.Request // nil for a message
	Context     Context
	Source, Tag int
	To          pmi.Proc // of a send
}
