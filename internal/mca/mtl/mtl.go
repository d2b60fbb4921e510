// Package mtl is the framework of matching transport layers: network libraries that match
// messages with receives by a 64-bit tag. It and its components know nothing of MPI, and import
// only the base, accelerator and rcache. Every call is made with the engine's lock held.
package mtl

import (
	"errors"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/mca/accelerator"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// ID names an operation in flight. IDs are small numbers, which the caller picks and reuses.
type ID uint32

// Sender is a rank of the job plus one. A pattern names one only if the module is Directed.
type Sender uint32

// Anyone is the Sender that names no rank.
const Anyone Sender = 0

// SenderOf returns the Sender that names a rank.
func SenderOf(rank int) Sender { return Sender(rank + 1) }

// Rank undoes SenderOf.
func (s Sender) Rank() int { return int(s) - 1 }

// Pattern matches the messages from a sender whose tags equal Tag in every bit that is not in Ignore.
type Pattern struct {
	Tag, Ignore uint64
	From        Sender
}

// Overlaps reports whether some message matches both patterns.
func (p Pattern) Overlaps(q Pattern) bool {
	return (p.Tag^q.Tag)&^(p.Ignore|q.Ignore) == 0 && (p.From == q.From || p.From == Anyone || q.From == Anyone)
}

// Matches reports whether a tag matches, whoever sent it.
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
	From    Sender // of a received message, if the module is Directed or the message has a mark
	Mark    uint32 // what SendMarked gave it, or 0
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

	// Directed says that the library matches by sender, and tells who sent a message.
	Directed bool
	// SendMarked is a Send that also carries a number of MarkBits bits, which plays no part in
	// matching. It is nil if MarkBits is 0.
	SendMarked func(rank int, tag uint64, mark uint32, data []byte, id ID) error
	MarkBits   int

	// UseGPU, unless it is nil, readies an allocation on a GPU for operations. It returns nil if the library refuses it.
	UseGPU func(accelerator.Place) GPUMemory
	// UseStream, unless it is nil, readies one operation whose data the library reads or writes in parts. Until
	// its release, no method of Direct may be called.
	UseStream func(Stream) GPUMemory

	// RDMA is nil if the library has none, or would serve it no sooner than a message. Atomics says that it has every Access.
	RDMA    RDMA
	Atomics bool
}

// Stream is the data of an operation. Its parts mostly come in order, from within any call of the module.
type Stream interface {
	Read(part []byte, offset int64)
	Write(part []byte, offset int64)
}

// GPUMemory is an allocation on a GPU that a library can use, or a Stream.
type GPUMemory interface {
	// HoldsNext says that the data of the next send or receive lies in it. That slice then holds
	// a device's addresses, which the processor must not touch.
	HoldsNext()
	// Release undoes UseGPU or UseStream, once those operations have ended.
	Release()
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
	// PeekDirect is Peek with no claim. The message is nil if there is none, and valid until the next call.
	PeekDirect(p Pattern, id ID) (message *Event, ok bool)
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
	// OneHost says that the job needs no network.
	OneHost bool
	// CProgram says that the program gets and frees its memory through the C library, as one in Go does not.
	CProgram bool
	// GPUs says that buffers may be in the memory of a GPU.
	GPUs bool
	// RDMA says that the caller would like Properties.RDMA.
	RDMA bool
	// TagBits is how many the caller would like. A module that has fewer is Directed if it can be.
	TagBits int
	// Root is the directory that holds sys and dev. Empty means /.
	Root string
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

// UnusableError is the reason to decline of a component whose device is present, or that the user
// has asked for. The user is warned of it.
type UnusableError struct{ Err error }

func (e UnusableError) Error() string { return e.Err.Error() }
func (e UnusableError) Unwrap() error { return e.Err }

// Decline returns the reason of a component that cannot open, as an UnusableError if it was expected to.
func Decline(reason error, expected bool) error {
	if expected {
		return UnusableError{reason}
	}
	return reason
}

// ErrOneHost is why a component that nobody asked for declines a job on one host.
var ErrOneHost = errors.New("every rank is on one host, where ob1 has shared memory")
