package launch

import (
	"context"
	"errors"
	"os"
	"sync/atomic"
	"syscall"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/launch/daemon"
	"github.com/covey-mpi/covey/internal/launch/mapping"
	"github.com/covey-mpi/covey/internal/rte/ports"
	"github.com/covey-mpi/covey/internal/tools/check/finding"
	"github.com/covey-mpi/covey/internal/tools/deadlock"
	"github.com/covey-mpi/covey/internal/tools/trace/profile"
)

// head makes the decisions that concern the whole job. Once that runs, only the goroutine of the
// root daemon calls its methods.
type head struct {
	*options
	setup     daemon.Setup
	starters  []*daemon.Starter
	env       environment
	pools     []mapping.App
	programs  []daemon.App
	files     map[string][]byte // of --preload-files
	signals   chan os.Signal
	forwarded []os.Signal // those that go on to the ranks

	// Only a spawned job has these (spawned.go).
	parentPort     string        // where its ranks connect to the job that spawned them
	oversubscribed bool          // other jobs of the same mpirun have taken the slots
	orphaned       chan struct{} // gets a value when the job that spawned it ends
	followParent   func()        // reads what that job's launcher says

	root        *daemon.Daemon
	printer     *printer
	profile     *profile.Profile // nil unless the job is recorded
	inputWindow chan struct{}    // holds a token for each piece of input on its way
	inputPieces int              // that the fastest reader has been given

	mca      *param.Registry
	detector atomic.Pointer[deadlock.Monitor] // nil until the launch

	hosts   []mapping.Host
	ready   int // hosts that have described themselves
	round   round
	hostOf  []int                // by rank
	exits   []syscall.WaitStatus // by rank, for -print-all-exitcodes
	spawner spawner

	// These decide how the job ends (failure.go).
	joined   *daemon.Joined  // the first rank to start MPI
	needsAll bool            // a rank waits for all others to start MPI
	absent   *daemon.Failure // the first rank to exit without starting MPI
	failure  *daemon.Failure // the one that ended the job
	late     *daemon.Failure // the first of a rank that had finalized, which does not end it
	deadlock *daemon.Failure // set while interrupted ranks have time to report their own errors

	losses    losses
	processes procTable
	findings  finding.Set
}

func (h *head) run() (status int, err error) {
	ctx, abandon := context.WithCancel(context.Background())
	defer abandon()
	h.hosts = make([]mapping.Host, len(h.setup.Hosts))
	h.root = daemon.New(h.setup, 0, h.receive)
	h.root.Starters = h.starters
	h.printer = newPrinter(h.style, h.setup.Hosts, h.root.Post, func(err error) {
		h.root.Do(func() { h.fail(outputFailure(err)) })
	})
	go h.watch(abandon)
	if h.followParent != nil {
		go h.followParent()
	}
	h.root.Run(ctx)
	if err := h.printer.finish(ctx); err != nil {
		h.fail(outputFailure(err))
	}
	h.printExitCodes()
	f := h.outcome()
	if f.Reason == "" || f.Exit && h.quiet {
		return f.Status, nil
	}
	return f.Status, errors.New(f.Reason)
}

// tell sends a message to the daemon of a host, or to daemon.Everyone. Any goroutine may call it.
func (h *head) tell(host int, body any) {
	h.root.Post(daemon.Message{From: daemon.Head, To: host, Body: body})
}

// receive handles each message that a daemon sends to mpirun.
func (h *head) receive(m daemon.Message) {
	h.record(m)
	switch body := m.Body.(type) {
	case daemon.Ready:
		h.hosts[m.From] = mapping.Host{Name: h.setup.Hosts[m.From].Name, Machine: body.Machine}
		h.ready++
		if h.ready == len(h.hosts) && h.failure == nil {
			h.failOn(h.launch())
		}
	case daemon.Started:
		h.processes.add(h.hosts[m.From].Name, body)
	case daemon.Joined:
		h.noteJoin(body)
	case daemon.RoundEnded:
		h.noteRoundEnded(body)
	case daemon.Exited:
		h.exits[body.Rank] = body.Status
	case daemon.Output:
		h.printer.pieces <- m
	case daemon.Report:
		if body.Topic == finding.Topic {
			h.failOn(h.findings.Receive(body.Text))
		}
	case daemon.Replies:
		for _, reply := range body {
			h.detector.Load().Receive(reply)
		}
	case daemon.Command:
		h.runCommand(m.From, body)
	case daemon.InputAck:
		for ; h.inputPieces < body.Pieces; h.inputPieces++ {
			<-h.inputWindow
		}
	case daemon.Lost:
		h.spreadLoss(ports.Loss{Procs: body.Procs}, nil)
	case daemon.Retiring:
		h.spreadLoss(ports.Loss{Host: h.hosts[m.From].Name}, nil)
	case daemon.HostLost:
		h.noteHostLost(body)
	case daemon.Failure:
		h.noteFailure(body)
	}
}
