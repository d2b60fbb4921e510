package launch

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync/atomic"
	"syscall"

	"github.com/covey-mpi/covey/internal/launch/daemon"
	"github.com/covey-mpi/covey/internal/launch/mapping"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/tools/check/finding"
	"github.com/covey-mpi/covey/internal/tools/trace/profile"
)

// head makes the decisions that concern the whole job. Once that runs, only the goroutine of the
// root daemon calls its methods.
type head struct {
	*options
	family
	setup    daemon.Setup
	env      environment
	pools    []mapping.App
	programs []daemon.App
	signals  chan os.Signal
	orphaned chan struct{} // gets a value when the job that spawned this one ends

	root    *daemon.Daemon
	printer *printer
	profile *profile.Profile // nil unless the job is recorded
	taken   chan struct{}    // holds a token for each piece of input on its way

	onDeadlock int // a value of survey.Action
	checking   bool
	surveyor   atomic.Pointer[surveyor] // nil until the launch

	hosts    []mapping.Host
	ready    int
	members  int          // hosts that have ranks
	excused  map[int]bool // those that no fence waits for
	needsAll bool         // a rank waits for all others to start MPI
	arrived  []int        // those at the current fence
	joined   *daemon.Joined
	absent   *daemon.Failure
	failure  *daemon.Failure // the one that ended the job
	late     *daemon.Failure // the first of a rank that had finalized, which does not end it
	deadlock *daemon.Failure // set while interrupted ranks have time to report their own errors

	findings finding.Ledger
}

func (h *head) run() (status int, err error) {
	ctx, abandon := context.WithCancel(context.Background())
	defer abandon()
	h.hosts = make([]mapping.Host, len(h.setup.Hosts))
	h.excused = map[int]bool{}
	h.root = daemon.New(h.setup, 0, h.receive)
	h.printer = newPrinter(h.style, len(h.hosts), h.root.Post, func(err error) {
		h.root.Do(func() { h.fail(outputFailure(err)) })
	})
	go h.watch(abandon)
	h.root.Run(ctx)
	if err := h.printer.finish(ctx); err != nil {
		h.fail(outputFailure(err))
	}
	f := h.outcome()
	if f.Reason == "" || f.Exit && h.quiet {
		return f.Status, nil
	}
	return f.Status, errors.New(f.Reason)
}

// outputFailure says nothing of a reader that has gone, like any program that is piped to head(1).
func outputFailure(err error) daemon.Failure {
	if errors.Is(err, syscall.EPIPE) {
		return daemon.Failure{Status: 128 + int(syscall.SIGPIPE)}
	}
	return daemon.Failure{Status: 1, Reason: err.Error()}
}

// outcome returns the status and the message of a job that has ended.
func (h *head) outcome() daemon.Failure {
	f := *cmp.Or(h.failure, h.late, &daemon.Failure{Status: h.spawnedStatus})
	if h.late != nil && f != *h.late && f.Reason != "" {
		f.Reason, f.Exit = h.late.Reason+"\nmpirun: "+f.Reason, f.Exit && h.late.Exit
	}
	return f
}

func (h *head) tell(host int, body any) {
	h.root.Post(daemon.Message{From: daemon.Head, To: host, Body: body})
}

func (h *head) receive(m daemon.Message) {
	h.record(m)
	switch body := m.Body.(type) {
	case daemon.Ready:
		h.hosts[m.From] = mapping.Host{Name: h.setup.Hosts[m.From].Name, Machine: body.Machine}
		if h.ready++; h.ready == len(h.hosts) && h.failure == nil {
			h.failOn(h.launch())
		}
	case daemon.Joined:
		if h.joined == nil {
			h.joined = &body
		}
		h.needsAll = h.needsAll || !body.Session
		h.failOn(pmi.CheckFormats(h.joined.Rank, h.joined.Format, body.Rank, body.Format))
	case daemon.Arrived:
		h.arrived = append(h.arrived, m.From)
	case daemon.Excused:
		if body.Excused {
			h.excused[m.From] = true
		} else {
			delete(h.excused, m.From)
		}
	case daemon.Output:
		h.printer.pieces <- m
	case daemon.Report:
		if body.Topic == finding.Topic {
			h.noteFinding(body.Text)
		}
	case daemon.Answer:
		h.surveyor.Load().answered(body)
	case daemon.Command:
		h.runCommand(m.From, body)
	case daemon.Taken:
		<-h.taken
	case daemon.Failure:
		switch {
		case body.Absent:
			h.absent = cmp.Or(h.absent, &body)
		case !body.Late:
			h.fail(body)
		case h.failure == nil:
			h.late = cmp.Or(h.late, &body)
		}
	}
	if h.needsAll && h.absent != nil {
		h.fail(*h.absent)
	}
	if h.fenceComplete() { // also in the grace period, when ranks may finalize
		for _, host := range h.arrived {
			h.tell(host, daemon.Release{})
		}
		h.arrived = nil
	}
}

// fenceComplete allows for a host whose ranks have exited since it arrived.
func (h *head) fenceComplete() bool {
	missing := h.members - len(h.excused)
	if len(h.arrived) < missing {
		return false
	}
	for _, host := range h.arrived {
		if !h.excused[host] {
			missing--
		}
	}
	return missing == 0
}

// fail ends the job. Only the first failure counts: the others tend to follow from it.
func (h *head) fail(f daemon.Failure) {
	if h.deadlock != nil && f.Exit { // a rank has exited because it was interrupted
		f = *h.deadlock
	}
	if h.failure == nil {
		h.failure = &f
		h.stopSpawned()
		h.tell(daemon.Everyone, daemon.Stop{})
	}
}

func (h *head) failOn(err error) {
	if err != nil {
		h.fail(daemon.Failure{Status: 1, Reason: err.Error()})
	}
}
