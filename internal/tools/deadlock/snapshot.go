package deadlock

import (
	"slices"
	"time"

	"github.com/covey-mpi/covey/internal/base/callsite"
)

// Request is mpirun's request for a snapshot. Its JSON, and that of a State, are part of the protocol of package pmi.
type Request struct {
	Round   int           // numbers the request, so that a late reply is not taken for one to the next
	Rank    int           // the one rank that is asked, or AllRanks
	Timeout time.Duration `json:"Patience"` // how long mpirun waits for the replies
	// Full has a rank wake its waiters, dump its queues and look at its other threads. Otherwise it
	// gives only its Phase and Activity, and disturbs nobody.
	Full bool `json:"Thorough,omitempty"`
	// Spin asks for Polls too, and with Full for the call in which the rank spins.
	Spin bool `json:",omitempty"`
	// Interrupt says that the job is deadlocked, so a rank whose last State was Deferred is to fail its calls.
	Interrupt bool `json:",omitempty"`
}

// AllRanks is the Rank of a Request that goes to the whole job.
const AllRanks = -1

// Reply is one rank's part of a snapshot, on its way from the rank's daemon to mpirun.
type Reply struct {
	Rank  int
	State State
}

// Snapshot has the state of each rank of a job, by rank.
type Snapshot []State

// AnyDeferred reports whether some rank waits in a deferred call.
func (job Snapshot) AnyDeferred() bool {
	return slices.ContainsFunc(job, func(s State) bool { return s.Deferred })
}

// AnyOutsideMPI reports whether some rank is blocked outside MPI.
func (job Snapshot) AnyOutsideMPI() bool {
	return slices.ContainsFunc(job, func(s State) bool { return s.OutsideMPI })
}

// Headline returns the first line of the report of a deadlock.
func (job Snapshot) Headline() string {
	if job.AnyOutsideMPI() {
		return "deadlock: every rank is blocked, in MPI or on Go's channels and locks\n"
	}
	return "deadlock: every rank is blocked in MPI, and no message is on its way\n"
}

// Phase is what a rank is doing, broadly.
type Phase int

// The phases.
const (
	Silent    Phase = iota // it has not replied
	Starting               // it has not finished MPI_Init
	Running                // no caller waits
	Busy                   // callers wait, but the rank has work in hand
	Blocked                // only a message would wake a caller, as far as MPI knows
	Finalized              // its process is still there, and could open a session
	Exited
)

// State is what a rank says of itself. Ranks in it are those of MPI_COMM_WORLD, unless it says otherwise.
type State struct {
	Round int // that of the Request
	Phase Phase
	// Activity changes whenever the rank calls on its transports or they do any work.
	Activity uint64 `json:",omitempty"`
	// Polls is nil unless the Request has Spin, and the rank can tell.
	Polls *Polls `json:",omitempty"`

	// The rest is only in a full snapshot.

	// MayWake says what might wake the rank, other than a message. It completes a sentence that
	// begins with the rank.
	MayWake string `json:"Doubt,omitempty"`
	// ThreadSwitches changes whenever a thread of a C program runs that is not in Waits.
	ThreadSwitches uint64 `json:"Stirring,omitempty"`
	// Sent and Received count the packets of transports that can have some on their way.
	Sent, Received uint64 `json:",omitempty"`
	// Opaque says that Received leaves out messages that have arrived and match no receive.
	Opaque bool `json:",omitempty"`
	// Throttling says that a sender waits because the rank holds all the unreceived messages that it may.
	Throttling bool `json:",omitempty"`
	// External says that something outside the job may end a wait, and that the counts need not balance.
	External bool `json:"Connected,omitempty"`
	// Deferred says that a Go program waits in a call that it has deferred, or that ends an object's
	// life. The rank may have an error that it can report only once that call returns.
	Deferred bool `json:",omitempty"`
	// OutsideMPI says that the rank is Blocked with no caller in MPI: all its goroutines wait for one another. It can
	// never finish, and takes in no packets, so the counts need not balance.
	OutsideMPI bool `json:",omitempty"`
	// Goroutines says where a Go program waits on channels and locks.
	Goroutines []string `json:",omitempty"`
	// Fences is how many of the launcher's fences the rank has passed.
	Fences int `json:",omitempty"`

	// These are the queue dump, and may be cut short.
	Waits     []Wait  `json:",omitempty"`
	Pending   []Entry `json:",omitempty"` // sends and receives that no caller waits for just now
	Unmatched []Entry `json:",omitempty"` // messages that have arrived and match no receive
	Comms     []Comm  `json:",omitempty"` // those that the entries name
}

func (s *State) inFence() bool {
	return slices.ContainsFunc(s.Waits, func(w Wait) bool { return w.Fence })
}

// Wait is a call in which one or more threads sleep.
type Wait struct {
	Call    string
	Where   callsite.Place
	From    []callsite.Place `json:",omitempty"`          // what led to a call from a library
	Spins   bool             `json:",omitempty"`          // it is a test or a probe that is made over and over
	Fence   bool             `json:",omitempty"`          // it waits for every rank to finalize
	Entries []Entry          `json:"Transfers,omitempty"` // what it waits for
}

// Entry is a send, a receive or a message in one of a rank's queues.
type Entry struct {
	Kind      Kind
	Peer, Tag int
	Local     int // the peer's rank in the communicator
	Comm      int // an index into State.Comms
}

// Kind is the kind of an Entry.
type Kind int

// The kinds.
const (
	Receive Kind = iota // or a probe
	Send
	Collective // a receive or a send that is part of one
	Internal   // any other of the library's own
	Message
)

// Peers that are not one rank of the job, and the wildcard tag.
const (
	AnySource = -1
	OtherJob  = -2 // a process of another job
	AnyTag    = -2
)

// Comm describes a communicator.
type Comm struct {
	Name   string
	Origin callsite.Place // where it was made, if that is to follow the name
	ID     string         // the same on all its ranks
	// Peers has the first and the last of each run of ranks that its messages can name, or of the
	// first few runs.
	Peers [][2]int
}

func (c *Comm) has(rank int) bool {
	return slices.ContainsFunc(c.Peers, func(run [2]int) bool { return run[0] <= rank && rank <= run[1] })
}
