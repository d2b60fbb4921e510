// Package mtl is the interface of a matching transport layer: a network that matches messages with
// receives by a tag, and knows nothing of MPI. Covey packs the communicator, the source and MPI's
// tag into that tag. It adds synchronous and cancelled sends, derived types and flow control.
//
// All ranks of a job use the one mtl of highest priority, if that is above 20, the priority of
// pml ob1 with its btls. UCX has 51 and libfabric 25. A job on one host opens an mtl only if the
// user names it or pml cm.
package mtl

import (
	"errors"

	"github.com/covey-mpi/covey/internal/components/registry"
	"github.com/covey-mpi/covey/mpi/mca"
)

// Component is a network that can be opened.
type Component struct {
	mca.Info
	// Open returns a module, or the reason to decline. One process may hold several ranks, each
	// with a module of its own.
	Open func(env mca.Env) (Module, error)
}

// Register adds a network to those that this program's ranks choose from. It panics if it is
// called twice with one name.
func Register(c Component) { registry.Add("mtl", c.Name, c) }

// Module is one rank's end of a network. Covey calls one method at a time, and none may wait for
// another rank.
//
// A message matches a receive if their tags are equal in every bit that the receive does not
// ignore. It goes to the oldest such receive, or else waits for one. Messages from one rank match in
// the order that they were sent. They may be empty, and may come from a rank that this one has not
// connected to.
//
// Send, Receive and Take start an operation, unless they return an error. Each operation ends with
// one event, and its data is the module's until then.
type Module interface {
	// Properties is called once, after Open.
	Properties() Properties
	// Connect comes once before the first send to a rank, which may be this one, and gives its address.
	Connect(rank int, address []byte) error

	// Inject sends at once and with no event, and the message then arrives with no further calls.
	// It reports false if it has done nothing, which it may always do.
	Inject(rank int, tag uint64, data []byte) bool
	// Send's event says that the data may be reused, and that the message needs no more polls by
	// this rank. It may wait for the receive only if the message is long.
	Send(rank int, tag uint64, data []byte, id ID) error
	Receive(tag, ignore uint64, data []byte, id ID) error
	// Cancel withdraws a receive, unless that has matched. Its event comes either way.
	Cancel(id ID)

	// Probe gives the Tag and the whole Size of the oldest waiting message that matches. With claim,
	// the message leaves matching, and belongs to id.
	Probe(tag, ignore uint64, claim bool, id ID) (message Event, found bool)
	// Take starts to receive the message that id has claimed.
	Take(data []byte, id ID) error

	// Poll makes progress, and returns how many events it has stored. An error ends the job.
	Poll(events []Event) (int, error)
	// Arm comes before the rank sleeps, and reports false if Poll has work.
	Arm() bool
	// Close frees everything, and abandons the operations that have not ended.
	Close()
}

// Properties describe an open module.
type Properties struct {
	// Address is what peers need to reach this rank, in up to [mca.MaxAddress] bytes.
	Address []byte
	// TagBits is how many of a tag's low bits count. A job of 2^n ranks needs 42+n.
	TagBits int
	// Descriptor, if it is above 0, is readable after Arm as soon as Poll has work. Without one,
	// a rank sleeps for at most a millisecond at a time.
	Descriptor int
}

// ID names an operation. IDs are small numbers that suit an array, and are reused after their events.
type ID uint32

// ErrAgain says that an operation has not started, for lack of room. Covey polls and tries again.
var ErrAgain = errors.New("the network has no room")

// Event is the end of an operation.
type Event struct {
	ID        ID
	Tag       uint64 // of the message that a receive has matched
	Size      int64  // the bytes that it has stored
	Truncated bool   // the message was longer than its buffer
	Cancelled bool
	Err       error // the operation has failed
}
