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
	ranks    []Rank
	holders  []*holder // none unless the ranks need more descriptors than the daemon may have
	server   *pmi.Server
	output   output
	inputs   []*queue[[]byte] // one for each rank that is sent standard input
	unpacked []string         // folders to remove at the end

	// These belong to the present round (rounds.go).
	round          int
	roundEnded     bool
	store          *pmi.Store
	joins          map[Joined]bool         // the kinds of Joined that mpirun has been sent; their Rank is 0
	absentReported bool                    // mpirun has been told of a rank that exited without starting MPI
	waiting        map[int]chan *pmi.Store // the ranks that wait for the next round

	processes          map[int]*process // by rank
	groups             []*process       // the ranks, and other process groups that end with the job
	running            int
	failed             bool // a rank here has failed, though mpirun may not have sent its Stop yet
	terminated, killed bool // the groups have been sent SIGTERM, and SIGKILL
	draining, drained  bool // the last output is being forwarded, and has been

	// The relay waits on these.
	released chan struct{}              // gets a value at the end of a fence
	commands map[int]chan CommandResult // by ID
	lastID   int
}

func (d *Daemon) launch(l Launch, ranks []Rank) {
	j := &job{
		Daemon: d, Launch: l, ranks: ranks, processes: map[int]*process{}, waiting: map[int]chan *pmi.Store{},
		commands: map[int]chan CommandResult{},
		output:   output{send: d.report, window: make(chan struct{}, Window)},
	}
	j.output.wanted, j.output.discard = context.WithCancel(context.Background())
	j.Job.Launcher = os.Getpid()
	j.beginRound(NextRound{0, j.Job.ID, j.Job.Secret})
	d.run(j)
}

func (j *job) serveAndStart() {
	d := j.Daemon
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
	if err := j.startHolders(); err != nil {
		cannotServe(err)
		return
	}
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
		for _, input := range j.inputs {
			input.put(body.Data)
		}
	case NextRound:
		j.beginRound(body)
	case Lost:
		for _, proc := range body.Procs {
			j.store.Lose(proc)
		}
	case deadlock.Request:
		for rank, p := range j.processes {
			body.Forward(j.server, rank, j.store.Stage(rank), p.exited, func(r deadlock.Reply) { j.addReplies(Replies{r}) })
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

func (j *job) joined(rank int, dialect string, session bool) {
	if kind := (Joined{Dialect: dialect, Session: session}); !j.joins[kind] {
		j.joins[kind] = true
		j.route(Message{From: j.self, To: Head, Body: Joined{rank, dialect, session}})
	}
}

// exited judges the end of a rank's process.
func (j *job) exited(rank int, status syscall.WaitStatus) {
	stage, code := j.store.Stage(rank), status.ExitStatus()
	if j.waiting[rank] != nil || j.store.Failed(rank) { // the first is in the MPI_Init of its next program
		stage = pmi.Joined
		delete(j.waiting, rank)
	}
	if j.ReportExits {
		j.route(Message{From: j.self, To: Head, Body: Exited{rank, status}})
	}
	late := stage == pmi.Finalized || stage == pmi.Idle || stage == pmi.Outside && j.KeepGoing
	fail := func(f Failure) {
		if j.Job.FaultTolerant && (!late || f.Absent) {
			f.Lost = []int{rank}
		}
		f.Late = late && !f.Absent
		j.rankFailed(rank, f)
	}
	switch {
	case status.Signaled():
		fail(Failure{Status: 128 + int(status.Signal()), Reason: "was killed by " + Describe(status.Signal())})
	case code > 128 && unix.SignalName(syscall.Signal(code-128)) != "":
		reason := fmt.Sprintf("exited with status %d, which from a shell means %s", code, Describe(syscall.Signal(code-128)))
		fail(Failure{Status: code, Reason: reason})
	case code != 0:
		fail(Failure{Status: code, Reason: fmt.Sprintf("exited with status %d", code), Exit: true})
	case stage == pmi.Joined:
		fail(Failure{Status: 1, Reason: "exited without calling MPI_Finalize"})
	}
	if stage == pmi.Outside && (code == 0 || late) && !j.absentReported {
		j.absentReported = !j.Job.FaultTolerant // each loss is reported
		fail(Failure{Status: 1, Reason: "exited without calling MPI_Init, where other ranks wait for it", Absent: true})
	}
	j.processes[rank].exited = true
	j.processes[rank].removeFabricFile()
	j.running--
	if j.Job.FaultTolerant && stage != pmi.Finalized {
		j.lose(rank, stage)
	} else if stage == pmi.Outside || stage == pmi.Idle {
		go j.store.NoteExit(rank) // it may wait for a fence of all hosts
	}
	if j.running == 0 && (stage != pmi.Joined || j.Job.FaultTolerant) { // the daemon may leave before the store says so
		j.setFinalized(j.round, true)
	}
	j.endRoundIfOver()
}

// Describe names a signal for a user.
func Describe(s syscall.Signal) string {
	return fmt.Sprintf("signal %d (%s, %v)", s, unix.SignalName(s), s)
}

func (j *job) describe(rank int, event string) string {
	return fmt.Sprintf("rank %d (pid %d on %s) %s", rank, j.processes[rank].pid, j.name(), event)
}

func (j *job) rankFailed(rank int, f Failure) {
	if j.processes[rank] != nil {
		f.Reason = j.describe(rank, f.Reason)
		j.failed = j.failed || !f.Absent && !f.Late && f.Lost == nil
		j.route(Message{From: j.self, To: Head, Body: f})
	}
}

// drainIfDone forwards the rest of the output once no rank is left.
func (j *job) drainIfDone() {
	if j.running == 0 && !j.draining && !j.inGrace() {
		j.draining = true
		for _, h := range j.holders {
			h.send(drainOutput{})
		}
		go func() {
			j.output.drain(drainLimit)
			j.Do(func() { j.drained = true })
		}()
	}
}

// heard passes on a rank's report, from a goroutine of the server's.
func (j *job) heard(rank int, topic, text string) {
	if topic != pmi.SnapshotTopic {
		j.report(Report{rank, topic, text})
	} else if reply, ok := deadlock.ParseReply(rank, text); ok {
		j.Do(func() { j.addReplies(Replies{reply}) })
	}
}
