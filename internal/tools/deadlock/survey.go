// Package deadlock holds what mpirun asks ranks about their waits, what they answer, and what follows
// from the answers: whether the job can still move, and the picture of it that a user reads. It is
// part of the base.
//
// Two surveys prove a deadlock if the second begins after the first has ended, no rank has done
// anything between its two answers, and in both nothing but a message could wake it. There is then
// an instant at which every rank slept, and the counts say whether a message was on its way.
package deadlock

import (
	"slices"
	"time"

	"github.com/covey-mpi/covey/internal/base/callsite"
	"github.com/covey-mpi/covey/internal/base/param"
)

// Action is the parameter that says what mpirun does about a deadlock.
var Action = &param.Param{
	Name: "mpi_deadlock", Type: param.Enum, Choices: []string{Ignore: "off", End: "abort", Warn: "warn"}, Default: "abort", Level: param.UserBasic,
	Help: "What mpirun does when no rank can ever move: end the job with a report, only warn, or not look at all.",
}

// The values of Action.
const (
	Ignore = iota
	End
	Warn
)

// Question is what mpirun asks.
type Question struct {
	Round    int
	Patience time.Duration // how long it waits for the answers
	// Thorough has the rank wake its waiters and look at its other threads. Otherwise it answers
	// with only its Phase and Activity, and disturbs none.
	Thorough bool `json:",omitempty"`
	// Interrupt says that the job is deadlocked, so a rank whose last answer was Deferred is to fail its calls.
	Interrupt bool `json:",omitempty"`
}

// Phase is what a rank is doing, broadly.
type Phase int

// The phases.
const (
	Silent    Phase = iota // it has not answered
	Starting               // it has not finished MPI_Init
	Running                // no caller waits
	Moving                 // callers wait, but the rank has work in hand
	Blocked                // only a message would wake a caller, as far as MPI knows
	Finalized              // it is still there, and could open a session
	Exited
)

// State is a rank's answer. Ranks in it are those of MPI_COMM_WORLD, unless it says otherwise.
type State struct {
	Round int
	Phase Phase
	// Activity changes whenever the rank calls on its transports or they do any work.
	Activity uint64 `json:",omitempty"`

	// Doubt says what else might wake the rank. It completes a sentence that begins with the rank.
	Doubt string `json:",omitempty"`
	// Stirring changes whenever a thread runs that is not in Waits.
	Stirring uint64 `json:",omitempty"`
	// Sent and Received count the packets of transports that can have some on their way.
	Sent, Received uint64 `json:",omitempty"`
	// Opaque says that Received leaves out messages that have arrived and match no receive.
	Opaque bool `json:",omitempty"`
	// Throttling says that a sender waits because the rank holds all the unreceived messages that it may.
	Throttling bool `json:",omitempty"`
	// Connected says that something outside the job may end a wait, and that the counts need not balance.
	Connected bool `json:",omitempty"`
	// Deferred says that a Go program waits in a call that it has deferred, or that ends an object's
	// life. The rank may have an error that it can report only once that call returns.
	Deferred bool `json:",omitempty"`
	// Fences is how many of the launcher's fences the rank has left.
	Fences int `json:",omitempty"`

	Waits []Wait `json:",omitempty"`
	// Pending has sends and receives that no caller waits for just now, and Unmatched messages
	// that have arrived. Both may be cut short.
	Pending, Unmatched []Transfer `json:",omitempty"`
	Comms              []Comm     `json:",omitempty"`
}

// Wait is a call in which a thread sleeps.
type Wait struct {
	Call      string
	Where     callsite.Place
	Fence     bool       `json:",omitempty"` // it waits for every rank to finalize
	Transfers []Transfer `json:",omitempty"`
}

// Kind is the kind of a Transfer.
type Kind int

// The kinds.
const (
	Receive Kind = iota // or a probe
	Send
	Collective // a receive or a send that is part of one
	Internal   // any other of the library's own
	Message
)

// Peers that are not one rank of the job, and the tag that is none.
const (
	Anyone   = -1
	Stranger = -2 // a process of another job, or one of a freed communicator
	AnyTag   = -2
)

// Transfer is a send, a receive or a message.
type Transfer struct {
	Kind      Kind
	Peer, Tag int
	Local     int // the peer's rank in the communicator
	Comm      int // an index into State.Comms
}

// Comm describes a communicator.
type Comm struct {
	Name   string
	Origin callsite.Place // if there is one, it follows the name
	ID     string         // the same on all its ranks
	// Peers has the first and the last of each run of ranks that its messages can name, or of the
	// first few runs.
	Peers [][2]int
}

func (c *Comm) has(rank int) bool {
	return slices.ContainsFunc(c.Peers, func(run [2]int) bool { return run[0] <= rank && rank <= run[1] })
}

// Resolve turns the places into text, which it can only on the rank's host.
func (s *State) Resolve() {
	for i := range s.Waits {
		s.Waits[i].Where = callsite.Place{Text: s.Waits[i].Where.String()}
	}
	for i := range s.Comms {
		if c := &s.Comms[i]; c.Origin != (callsite.Place{}) {
			c.Name, c.Origin = c.Name+" at "+c.Origin.String(), callsite.Place{}
		}
	}
}

// InterruptPatience is how long interrupted ranks have to report their own errors.
const InterruptPatience = 3 * time.Second

// AnyDeferred reports whether some rank waits in a deferred call.
func AnyDeferred(states []State) bool {
	return slices.ContainsFunc(states, func(s State) bool { return s.Deferred })
}

func (s *State) fencing() bool {
	return slices.ContainsFunc(s.Waits, func(w Wait) bool { return w.Fence })
}

// Still reports whether a rank has slept, or been gone, from one answer to the next.
func Still(before, after *State) bool {
	return (after.Phase == Blocked || after.Phase == Exited) && before.Phase == after.Phase && before.Activity == after.Activity
}

// Mover returns a rank that has not been still between two surveys, or -1.
func Mover(before, after []State) int {
	for rank := range after {
		if !Still(&before[rank], &after[rank]) {
			return rank
		}
	}
	return -1
}
