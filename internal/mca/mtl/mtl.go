// Package mtl is the framework of matching transport layers: network libraries that match
// messages with receives by a 64-bit tag. It and its components know nothing of MPI, and import
// only the base. Every call is made with the engine's lock held.
package mtl

import (
	"errors"
	"path/filepath"
	"slices"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// ID names an operation in flight. IDs are small numbers, which the caller picks and reuses.
type ID uint32

// Pattern matches the tags that equal Tag in every bit that is not in Ignore.
type Pattern struct{ Tag, Ignore uint64 }

// Overlaps reports whether some tag matches both patterns.
func (p Pattern) Overlaps(q Pattern) bool { return (p.Tag^q.Tag)&^(p.Ignore|q.Ignore) == 0 }

// Matches reports whether a tag matches.
func (p Pattern) Matches(tag uint64) bool { return p.Overlaps(Pattern{Tag: tag}) }

// Outcome is how an operation ended. A negative one is a library's error code.
type Outcome int32

// The outcomes that every library has.
const (
	Done Outcome = iota
	Cancelled
	Truncated
)

// Event is the end of an operation.
type Event struct {
	Tag     uint64 // of a received message
	Size    int64  // bytes that a receive stored, or that a peek found
	ID      ID
	Outcome Outcome
}

// ErrAgain says that an operation has not started, for lack of room. Poll, and try again.
var ErrAgain = errors.New("the network has no room")

// Properties describe an open module.
type Properties struct {
	Name       string // all ranks must have the same
	Address    []byte // what peers need to reach this rank
	TagBits    int    // how many of a tag's low bits count
	MaxInject  int64
	MaxMessage int64
	Descriptor int // readable after Arm when there is work; -1 if there is none
	// Start, unless it is nil, is called on every rank once all have published their addresses, and
	// before any operation. It may wait for the other ranks.
	Start func() error
	// SendSynchronous, unless it is nil, is a Send whose event comes only once a receive has matched.
	SendSynchronous func(rank int, tag uint64, data []byte, id ID) error
}

// Module is an open library. Messages from one peer are matched in the order that they were sent.
// An operation that starts ends with one event, and the caller holds on to its data until then.
type Module interface {
	Properties() Properties
	// Connect must have succeeded before a send to that rank.
	Connect(rank int) error

	// Inject reports whether it could send at once, with no event. If not, it has done nothing.
	Inject(rank int, tag uint64, data []byte) bool
	Send(rank int, tag uint64, data []byte, id ID) error
	Receive(p Pattern, data []byte, id ID) error
	// Cancel withdraws a receive unless it has matched. Its event comes either way.
	Cancel(id ID)

	// Peek describes the first message that matches p and no receive. It gives no event.
	// With claim, the message leaves matching and belongs to id.
	Peek(p Pattern, claim bool, id ID) (message Event, found bool, err error)
	// Take starts to receive the message that id has claimed.
	Take(data []byte, id ID) error

	// Poll makes progress, and returns how many events it has stored.
	Poll(events []Event) (int, error)
	// Explain returns the error of a negative outcome.
	Explain(Outcome) error
	// Arm prepares the descriptor for a sleep. It reports false if there is work already.
	Arm() bool
	Close()
}

// Direct is the framework's optional interface: a Module that serves direct calls (package goruntime).
type Direct interface {
	// InjectDirect is Inject.
	InjectDirect(rank int, tag uint64, data []byte) bool
	// ReceiveDirect is Receive. It reports false for any error, which Receive will then meet again.
	ReceiveDirect(p Pattern, data []byte, id ID) bool
	// NextDirect returns the event that Poll would give first, or nil. With progress, it may call the
	// library for one. If that fails, the event has a negative outcome and no ID.
	NextDirect(progress bool) *Event
	// PopDirect takes away that event.
	PopDirect()
}

// Env is what a component is given.
type Env struct {
	Params *param.Registry
	Job    pmi.Job
	Rank   int
	// Asked says that the user wants this component, so it opens even without its hardware.
	Asked bool
	// Address returns a peer's Properties.Address. It works once the job has started.
	Address func(rank int) ([]byte, error)
}

// Component is a library that can be opened.
type Component struct {
	param.Component
	// Open returns a module and its priority, or the reason to decline.
	Open func(Env) (param.Offer[Module], error)
}

// Name is the framework's name.
const Name = "mtl"

// NewComponent describes a component, which ompi_info checks by opening it for a job of one rank.
func NewComponent(name string, open func(Env) (param.Offer[Module], error), params ...*param.Param) *Component {
	check := func(r *param.Registry) error {
		offer, err := open(Env{Params: r, Job: pmi.NewJob(1, false), Asked: r.Names(Name, name)})
		if err == nil {
			offer.Module.Close()
		}
		return err
	}
	return &Component{param.Component{Name: name, Params: params, Check: check}, open}
}

// Present reports whether any file matches one of the patterns. Components look for their
// devices this way, since loading a library takes longer than all the rest of a rank's start.
func Present(patterns ...string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		files, _ := filepath.Glob(pattern)
		return len(files) > 0
	})
}
