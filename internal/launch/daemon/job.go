package daemon

import (
	"context"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// job is the part of a job that is on this host.
type job struct {
	*Daemon
	Launch
	store  *pmi.Store
	server *pmi.Server
	output output
	input  chan []byte
	joins  map[Joined]bool // the kinds that have been reported, with no rank

	processes          map[int]*process // by rank
	groups             []*process       // those, and other process groups that end with the job
	running            int
	absence            bool // one has been reported
	failed             bool // known here before mpirun answers with a Stop
	terminated, killed bool // the groups have been sent SIGTERM, and SIGKILL
	draining, drained  bool

	released chan struct{}
	asked    map[int]chan string
	commands map[int]chan Outcome
	lastID   int
}

func (d *Daemon) launch(l Launch) {
	j := &job{
		Daemon: d, Launch: l, joins: map[Joined]bool{}, processes: map[int]*process{},
		released: make(chan struct{}, 1), asked: map[int]chan string{}, commands: map[int]chan Outcome{},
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
	case Written:
		<-j.output.window
	case Input:
		if j.input != nil {
			j.input <- body.Data
		}
	case Release:
		j.released <- struct{}{}
	case question:
		j.route(Message{From: j.self, To: m.From, Body: answer{body.ID, j.store.Value(body.Peer, body.Key)}})
	case answer:
		j.asked[body.ID] <- body.Value
		delete(j.asked, body.ID)
	case Survey:
		j.survey(body)
	case Outcome:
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
	case stage == pmi.Outside && !j.absence:
		j.absence = true
		j.rankFailed(rank, Failure{Status: 1, Reason: "exited without calling MPI_Init, where other ranks wait for it", Absent: true})
	}
	j.processes[rank].exited = true
	j.processes[rank].sweep()
	j.running--
	if stage == pmi.Outside || stage == pmi.Idle {
		go j.store.NoteExit(rank) // it may wait for a fence of all hosts
	}
	if j.running == 0 && stage != pmi.Joined { // the daemon may leave before the store says so
		j.route(Message{From: j.self, To: Head, Body: Excused{true}})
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

func (j *job) drainIfDone() {
	if j.running == 0 && !j.draining && !j.inGrace() {
		j.draining = true
		go func() {
			j.output.drain()
			j.Do(func() { j.drained = true })
		}()
	}
}

// relay joins the host's store to the rest of the job. Its methods run on the server's goroutines.
type relay struct{ *job }

func (r relay) Fence() {
	r.report(Arrived{})
	<-r.released
}

func (r relay) Excuse(excused bool) { r.report(Excused{excused}) }

func (r relay) Get(peer pmi.Proc, key string) string {
	value := make(chan string, 1)
	r.Do(func() {
		r.lastID++
		r.asked[r.lastID] = value
		r.route(Message{From: r.self, To: r.Job.HostOf(int(peer.Rank)), Body: question{r.lastID, peer, key}})
	})
	return <-value
}

// afterExit answers for a host whose daemon has left.
func (q question) afterExit() answer {
	if q.Key == pmi.StartKey {
		return answer{q.ID, pmi.Exited}
	}
	return answer{q.ID, ""}
}
