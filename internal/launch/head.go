package launch

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/covey-mpi/covey/internal/finding"
	"github.com/covey-mpi/covey/internal/launch/daemon"
	"github.com/covey-mpi/covey/internal/launch/mapping"
	"github.com/covey-mpi/covey/internal/launch/profile"
	"github.com/covey-mpi/covey/internal/pmi"
)

const (
	statusTimeout = 110 // ETIMEDOUT, as with Open MPI
	// lastWait is how long a job that was told to end may wait for silent hosts or a blocked output.
	lastWait = 5 * time.Second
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

	root    *daemon.Daemon
	printer *printer
	profile *profile.Profile // nil unless the job is recorded
	taken   chan struct{}    // holds a token for each piece of input on its way

	onDeadlock int // a value of survey.Action
	checking   bool
	surveyor   atomic.Pointer[surveyor] // nil until the launch

	hosts    []mapping.Host
	ready    int
	members  int   // hosts that a fence waits for
	arrived  []int // those at the current fence
	joined   *daemon.Joined
	absent   *daemon.Failure
	failure  *daemon.Failure // the first; any failure ends the job
	deadlock *daemon.Failure // set while interrupted ranks have time to report their own errors

	findings finding.Ledger
}

func (h *head) run() (status int, err error) {
	ctx, abandon := context.WithCancel(context.Background())
	defer abandon()
	h.hosts = make([]mapping.Host, len(h.setup.Hosts))
	h.root = daemon.New(h.setup, 0, h.receive)
	h.printer = newPrinter(h.style, len(h.hosts), h.root.Post, func(err error) {
		h.root.Do(func() { h.failOn(err) })
	})
	go h.watch(abandon)
	h.root.Run(ctx)
	err = h.printer.finish(ctx)
	switch {
	case h.failure == nil && err != nil:
		return 1, err
	case h.failure == nil:
		return h.spawnedStatus, nil
	case h.failure.Exit && h.quiet:
		return h.failure.Status, nil
	}
	return h.failure.Status, errors.New(h.failure.Reason)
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
		h.failOn(pmi.CheckFormats(h.joined.Rank, h.joined.Format, body.Rank, body.Format))
	case daemon.Arrived:
		h.arrived = append(h.arrived, m.From)
	case daemon.Excused:
		if body.Excused {
			h.members--
		} else {
			h.members++
		}
	case daemon.Output:
		h.printer.pieces <- m
	case daemon.Report:
		if body.Topic == finding.Topic {
			h.noteFinding(body.Text)
		}
	case daemon.Answer:
		h.surveyor.Load().answered(body)
	case daemon.Errand:
		h.runErrand(m.From, body)
	case daemon.Taken:
		<-h.taken
	case daemon.Failure:
		if !body.Absent {
			h.fail(body)
		} else if h.absent == nil {
			h.absent = &body
		}
	}
	if h.joined != nil && h.absent != nil {
		h.fail(*h.absent)
	}
	if len(h.arrived) == h.members && h.failure == nil {
		for _, host := range h.arrived {
			h.tell(host, daemon.Release{})
		}
		h.arrived = nil
	}
}

// fail ends the job. Only the first failure counts: the others tend to follow from it.
func (h *head) fail(f daemon.Failure) {
	if h.deadlock != nil && f.Exit { // a rank has exited because it was interrupted
		f = *h.deadlock
	}
	if h.failure == nil {
		h.failure = &f
		h.stopSpawned()
		// After a late failure the others are past MPI too, and may be about to finish.
		h.tell(daemon.Everyone, daemon.Stop{Gentle: f.Late})
	}
}

func (h *head) failOn(err error) {
	if err != nil {
		h.fail(daemon.Failure{Status: 1, Reason: err.Error()})
	}
}

func catchSignals() chan os.Signal {
	signals := make(chan os.Signal, 8)
	for _, s := range []os.Signal{
		syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT,
		syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGTSTP, syscall.SIGCONT,
	} {
		if !signal.Ignored(s) { // as under nohup
			signal.Notify(signals, s)
		}
	}
	return signals
}

// watch acts on signals and the time limit, from a goroutine of its own.
func (h *head) watch(abandon func()) {
	var timeout <-chan time.Time
	if h.timeout > 0 {
		timeout = time.After(time.Duration(h.timeout) * time.Second)
	}
	wait := lastWait
	end := func(status int, reason string) {
		h.root.Do(func() { h.fail(daemon.Failure{Status: status, Reason: reason}) })
		time.AfterFunc(wait, abandon)
		wait = moment // the second time, the user has no patience left
	}
	for {
		select {
		case <-timeout:
			end(statusTimeout, h.timeUp())
		case caught := <-h.signals:
			switch s := caught.(syscall.Signal); s {
			case syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGCONT:
				h.root.Do(func() { h.signalSpawned(s) })
				h.tell(daemon.Everyone, daemon.Signal{Signal: s})
			case syscall.SIGTSTP:
				h.tell(daemon.Everyone, daemon.Signal{Signal: s})
				h.root.Do(h.suspend)
			default:
				end(128+int(s), "ended the job on "+daemon.Describe(s))
			}
		}
	}
}

// moment is enough for the last messages to leave.
const moment = 100 * time.Millisecond

func (h *head) suspend() {
	time.Sleep(moment)
	_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) // a process may always signal itself
}
