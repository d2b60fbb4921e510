package daemon

import (
	"context"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/tools/deadlock"
)

// job is the part of a job that is on this host. Only the daemon's goroutine changes it.
type job struct {
	*Daemon
	Launch
	store  *pmi.Store
	server *pmi.Server
	output output
	input  chan []byte
	joins  map[Joined]bool // the kinds of Joined that mpirun has been sent; their Rank is 0

	processes          map[int]*process // by rank
	groups             []*process       // the ranks, and other process groups that end with the job
	running            int
	absentReported     bool // mpirun has been told of a rank that exited without starting MPI
	failed             bool // a rank here has failed, though mpirun may not have sent its Stop yet
	terminated, killed bool // the groups have been sent SIGTERM, and SIGKILL
	draining, drained  bool // the last output is being forwarded, and has been

	// The relay waits on these.
	released chan struct{}              // gets a value at the end of a fence
	gets     map[int]chan string        // by ID
	commands map[int]chan CommandResult // by ID
	lastID   int
}

func (d *Daemon) launch(l Launch) {
	j := &job{
		Daemon: d, Launch: l, joins: map[Joined]bool{}, processes: map[int]*process{},
		released: make(chan struct{}, 1), gets: map[int]chan string{}, commands: map[int]chan CommandResult{},
		output: output{send: d.report, window: make(chan struct{}, Window)},
	}
	j.output.wanted, j.output.discard = context.WithCancel(context.Background())
	j.Job.Launcher = os.Getpid()
	j.store = pmi.NewStore(j.Job, func(rank, status int, reason string) {
		d.Do(func() { j.rankFailed(rank, Failure{Status: status, Reason: reason}) })
	})
	j.store.OnReport = j.heard
	j.store.Confine(d.self, len(l.Ranks), relay{j})
	cannotServe := func(err error) { d.fail(1, "cannot serve the ranks on %s: %v", d.name(), err) }
	var err error
	j.server, err = pmi.Serve(j.store,
		func(rank int, format string, session bool) { d.Do(func() { j.joined(rank, format, session) }) },
		func(err error) { d.Do(func() { cannotServe(err) }) })
	if err != nil {
		cannotServe(err)
		return
	}
	d.job = j
	if status, err := j.startAll(); err != nil {
		j.failed = true
		d.fail(status, "%v", err)
	}
}

func (j *job) handle(m Message) {
	switch body := m.Body.(type) {
	case OutputAck:
		<-j.output.window
	case Input:
		if j.input != nil {
			j.input <- body.Data
		}
	case Release:
		j.released <- struct{}{}
	case getRequest:
		j.route(Message{From: j.self, To: m.From, Body: getReply{body.ID, j.store.Value(body.Peer, body.Key)}})
	case getReply:
		j.gets[body.ID] <- body.Value
		delete(j.gets, body.ID)
	case deadlock.Request:
		for rank, p := range j.processes {
			body.Forward(j.server, rank, j.store.Stage(rank), p.exited, func(r deadlock.Reply) { j.report(r) })
		}
	case CommandResult:
		j.commands[body.ID] <- body
		delete(j.commands, body.ID)
	case Signal:
		j.signal(body.Signal)
	case Stop:
		j.stop(body)
	}
}

func (j *job) signal(s syscall.Signal) {
	for _, p := range j.processes {
		p.signal(s)
	}
}

func (j *job) joined(rank int, format string, session bool) {
	if kind := (Joined{Format: format, Session: session}); !j.joins[kind] {
		j.joins[kind] = true
		j.route(Message{From: j.self, To: Head, Body: Joined{rank, format, session}})
	}
}

// exited judges the end of a rank's process.
func (j *job) exited(rank int, status syscall.WaitStatus) {
	stage, code := j.store.Stage(rank), status.ExitStatus()
	late := stage == pmi.Finalized || stage == pmi.Idle
	switch {
	case status.Signaled():
		j.rankFailed(rank, Failure{Status: 128 + int(status.Signal()), Reason: "was killed by " + Describe(status.Signal()), Late: late})
	case code > 128 && unix.SignalName(syscall.Signal(code-128)) != "":
		reason := fmt.Sprintf("exited with status %d, which from a shell means %s", code, Describe(syscall.Signal(code-128)))
		j.rankFailed(rank, Failure{Status: code, Reason: reason, Late: late})
	case code != 0:
		j.rankFailed(rank, Failure{Status: code, Reason: fmt.Sprintf("exited with status %d", code), Exit: true, Late: late})
	case stage == pmi.Joined:
		j.rankFailed(rank, Failure{Status: 1, Reason: "exited without calling MPI_Finalize"})
	case stage == pmi.Outside && !j.absentReported:
		j.absentReported = true
		j.rankFailed(rank, Failure{Status: 1, Reason: "exited without calling MPI_Init, where other ranks wait for it", Absent: true})
	}
	j.processes[rank].exited = true
	j.processes[rank].removeFabricFile()
	j.running--
	if stage == pmi.Outside || stage == pmi.Idle {
		go j.store.NoteExit(rank) // it may wait for a fence of all hosts
	}
	if j.running == 0 && stage != pmi.Joined { // the daemon may leave before the store says so
		j.route(Message{From: j.self, To: Head, Body: Finalized{true}})
	}
}

// Describe names a signal for a user.
func Describe(s syscall.Signal) string {
	return fmt.Sprintf("signal %d (%s, %v)", s, unix.SignalName(s), s)
}

func (j *job) rankFailed(rank int, f Failure) {
	if p := j.processes[rank]; p != nil {
		f.Reason = fmt.Sprintf("rank %d (pid %d on %s) %s", rank, p.pid, j.name(), f.Reason)
		j.failed = j.failed || !f.Absent && !f.Late
		j.route(Message{From: j.self, To: Head, Body: f})
	}
}

// drainIfDone forwards the rest of the output once no rank is left.
func (j *job) drainIfDone() {
	if j.running == 0 && !j.draining && !j.inGrace() {
		j.draining = true
		go func() {
			j.output.drain()
			j.Do(func() { j.drained = true })
		}()
	}
}

// heard passes on a rank's report, from a goroutine of the server's.
func (j *job) heard(rank int, topic, text string) {
	if topic != pmi.SnapshotTopic {
		j.report(Report{rank, topic, text})
	} else if reply, ok := deadlock.ParseReply(rank, text); ok {
		j.report(reply)
	}
}
