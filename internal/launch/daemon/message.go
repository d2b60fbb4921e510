package daemon

import (
	"encoding/gob"
	"sync"
	"syscall"
	"time"

	"github.com/covey-mpi/covey/internal/rte/hwtopo"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/tools/deadlock"
	"github.com/covey-mpi/covey/internal/tools/trace"
)

// Message travels the tree. Hosts are numbered from mpirun's own, which is 0.
type Message struct {
	From, To int
	Body     any
}

// Addresses that are not one host's.
const (
	Head     = -1 // mpirun
	Everyone = -2
)

// Window is how many pieces of a host's output, or of a rank's input, may be on their way. The
// queues have no limit of their own, so that no link ever waits for a slow reader.
const Window = 16

// What mpirun tells daemons.
type (
	// Setup is the first message to each.
	Setup struct {
		Hosts []Host // only the root has these
		// Any other daemon has its own host and those below it, by number, and how many the job has.
		Subtree map[int]Host
		Count   int
		Agent   []string // starts the daemon of a host that has no Link; LoginWord stands for [-p port] [user@]name
		Radix   int      // how many daemons each one starts
		Silence time.Duration
		Grace   time.Duration // between SIGTERM and SIGKILL
	}
	// Launch starts the ranks of some hosts. All but Shares crosses each link of the tree once.
	Launch struct {
		Job    pmi.Job
		Apps   []App
		Shares map[int]Share // by host
		Env    []string      // for every rank, on top of the daemon's own
		// Prefix is an installation to put first on the ranks' paths, or "".
		Prefix      string
		Dir         string // mpirun's folder
		Reader      int    // the rank that gets standard input, NoRank or AllRanks
		Direct      bool   // it reads the daemon's own, and not Input
		Prompter    int    // the rank whose unfinished lines are not held back, NoRank or AllRanks
		MergeStderr bool

		Files       map[string][]byte // to put in the ranks' folder, by name
		Wrapper     []string          // a command that runs each program
		GPUsPerRank int               // or 0 to leave CUDA_VISIBLE_DEVICES alone
		KeepGoing   bool              // a failure outside MPI does not end the job
		ReportExits bool              // mpirun wants an Exited for each rank
	}
	// NextRound begins a round (rounds.go).
	NextRound struct {
		Number int
		ID     uint32
		Secret []byte
	}
	// Input is a piece of standard input, or with no data its end.
	Input struct{ Data []byte }
	// Signal is for every rank.
	Signal struct{ Signal syscall.Signal }
	// Stop ends the job.
	Stop struct {
		Kill     bool // at once, with no grace period
		Orphaned bool // mpirun is out of reach, so output has nowhere to go
	}
	// CommandResult answers a Command.
	CommandResult struct {
		ID     int
		Value  []byte
		Reason string // why it failed, or ""
	}
	// OutputAck says that mpirun has written an Output.
	OutputAck struct{}
)

// Host is where a daemon runs.
type Host struct {
	Name, User string
	Port       int    // of its ssh server, or 0
	Link       string // the name of its daemon's port, if a Starter has started that
}

// LoginWord is the word of Setup.Agent that differs for each host.
const LoginWord = "\x00login"

// Values of Launch.Reader and Launch.Prompter that are not one rank.
const (
	NoRank   = -1
	AllRanks = -2
)

// App is one program of a job.
type App struct {
	Argv, Env []string
	Dir       string   // its own folder, or ""
	Path      []string // folders to look for it in, before those of PATH
	Edits     []Edit   // to its variables
	Image     []byte   // the program itself, if mpirun has built it or is to send it
	ImageName string
}

// Share is one host's part of a Launch.
type Share struct {
	Ranks          []Rank
	Oversubscribed bool
}

// Rank is a process to start.
type Rank struct {
	Rank, App int
	CPUs      []int // nil if it is not bound
}

// What daemons tell mpirun.
type (
	// Ready answers Setup.
	Ready struct{ Machine hwtopo.Machine }
	// Started lists the processes of a host's ranks, before any of them has reached a fence.
	Started struct {
		JobSize   int
		Processes []Process
	}
	// Process is one of them.
	Process struct {
		Rank, PID int
		Path      string
	}
	// Joined says that a rank has started MPI. A host sends one of each kind.
	Joined struct {
		Rank    int
		Dialect string
		Session bool // it can do without the ranks that never start MPI
	}
	// Replies are those of some ranks to the deadlock detector.
	Replies []deadlock.Reply
	// RoundEnded says that each of a host's ranks has exited, or waits for the next round.
	RoundEnded struct {
		Waiting bool   // some rank does wait
		Absent  string // why the next round lacks a rank, if one has exited
	}
	// Exited gives the end of a rank.
	Exited struct {
		Rank   int
		Status syscall.WaitStatus
	}
	// Output is whole lines from a rank, as a rule.
	Output struct {
		Rank, Stream int // 1 or 2, as descriptors go
		Data         []byte
		Notice       bool // it is the daemon's word about the rank, and is always shown
	}
	// Report is what a rank gave to pmi.Mpirun.Report.
	Report struct {
		Rank        int
		Topic, Text string
	}
	// Command is a rank's request to mpirun, as package ports encodes it.
	Command struct {
		ID   int
		Data []byte
	}
	// InputAck says how many pieces of Input a rank has been given.
	InputAck struct{ Pieces int }
	// Failure is a reason for the job to fail.
	Failure struct {
		Status int
		Reason string
		Exit   bool // it is no more than a rank's own exit status
		Late   bool // the rank had finalized, so the others can finish without it
		Absent bool // the rank never started MPI, which matters only if another needs all ranks
		// Lost lists the ranks that it has ended, in a job that goes on without them.
		Lost []int
	}
	// Lost names processes that will never act again. Mpirun passes it on to every daemon.
	Lost struct{ Procs []pmi.Proc }
	// Retiring says that a host is shutting down, and is ending its ranks.
	Retiring struct{}
	// HostLost says that a daemon has not started, or is out of reach.
	HostLost struct {
		Host   int
		Reason string
	}
)

// What daemons tell each other.
type (
	heartbeat struct{}
	bye       struct{} // the sender, and all below it, have finished
)

var registerBodies = sync.OnceFunc(func() {
	for _, body := range append([]any{
		Setup{}, Launch{}, Input{}, Signal{}, Stop{}, OutputAck{},
		Ready{}, Started{}, Joined{}, Output{}, InputAck{}, Failure{}, Report{}, deadlock.Request{}, Replies{},
		Command{}, CommandResult{}, NextRound{}, RoundEnded{}, Exited{}, Lost{}, Retiring{}, HostLost{}, getRequest{}, getReply{}, heartbeat{}, bye{},
		filesPiece{}, fenceReport{}, release{}, adopt{}, adoptGroup{}, streamData{}, drainOutput{}, cutDrain{}, outputDrained{}, detachGroups{},
	}, trace.Bodies()...) {
		gob.Register(body)
	}
})
