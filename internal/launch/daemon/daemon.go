// Package daemon is what runs a job on each host: it starts the ranks, serves them, forwards
// their output and ends them. Daemons form a tree, whose links are the standard streams of ssh,
// or under a scheduler connections to ports. The root lives inside mpirun and serves its host.
// The package imports only the base.
package daemon

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/rte/hwtopo"
	"github.com/covey-mpi/covey/internal/tools/deadlock"
)

// Daemon serves one host. One goroutine runs its methods, and others hand that one events.
type Daemon struct {
	// Starters, if mpirun sets them before Run, start all other daemons in place of Setup.Agent.
	Starters       []*Starter
	unannounced    int // the daemons that they have yet to bring up
	endingStarters bool

	pieces [][]byte // of the files of the Launch that is to come

	setup     Setup
	self      int
	up        func(Message) // takes the messages for the parent, or for mpirun
	events    *queue[func()]
	onExit    map[int]func(syscall.WaitStatus) // by process id
	children  map[int]*child                   // by host
	machine   hwtopo.Machine
	heartbeat *exec.Cmd // nil but in a root that has children

	// These are the state of what the tree combines.
	fence    fence
	gets     gets
	snapshot snapshot

	run        func(*job) // serves and starts the ranks; a simulation replaces it
	job        *job       // nil unless this host has ranks
	tolerant   bool       // the job goes on when it loses a host
	launched   bool
	stopping   bool
	background int // calls of Background that have yet to end
	collection
}

// New returns the daemon of a host. It calls up with each message for its parent, or for mpirun.
func New(setup Setup, host int, up func(Message)) *Daemon {
	setup.Count = max(setup.Count, len(setup.Hosts))
	return &Daemon{
		run: (*job).serveAndStart, gets: gets{pending: map[int]pendingGet{}},
		setup: setup, self: host, up: up, events: newQueue[func()](),
		onExit: map[int]func(syscall.WaitStatus){}, children: map[int]*child{},
	}
}

// Do has the daemon's goroutine call f. It never waits.
func (d *Daemon) Do(f func()) { d.events.put(f) }

// Post sends a message on its way. It never waits.
func (d *Daemon) Post(m Message) { d.Do(func() { d.route(m) }) }

// Background runs work on a goroutine of its own. The daemon's goroutine then runs the function
// that work returns. Run does not return in between.
func (d *Daemon) Background(work func() (then func())) {
	d.background++
	go func() {
		then := work()
		d.Do(func() {
			d.background--
			then()
		})
	}()
}

func (d *Daemon) after(delay time.Duration, f func()) { time.AfterFunc(delay, func() { d.Do(f) }) }

// report sends mpirun a message from this host.
func (d *Daemon) report(body any) { d.Post(Message{From: d.self, To: Head, Body: body}) }

func (d *Daemon) fail(status int, format string, args ...any) {
	d.up(Message{From: d.self, To: Head, Body: Failure{Status: status, Reason: fmt.Sprintf(format, args...)}})
}

// Run returns when the job has ended on this host and all below it. If ctx ends first, it kills
// what it has started.
func (d *Daemon) Run(ctx context.Context) {
	// The kernel kills a child when the thread that started it ends, so this one must stay.
	runtime.LockOSThread()
	// The children of a wrapper script that has ended become the daemon's, so it can wait for them.
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) // only emulators refuse
	exits := make(chan os.Signal, 1)
	signal.Notify(exits, syscall.SIGCHLD)
	d.begin()
	for !d.finished() && ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-exits:
			d.reap()
		case <-d.events.ready:
			d.runEvents()
		}
		if d.job != nil {
			d.job.drainIfDone()
		}
	}
	if d.job != nil {
		d.job.close(d.stopping || ctx.Err() != nil)
	}
	for _, c := range d.children {
		c.kill()
	}
	for _, s := range d.Starters {
		s.signal(syscall.SIGTERM)
	}
	if d.heartbeat != nil {
		_ = d.heartbeat.Process.Kill() // it may have ended
		_ = d.heartbeat.Wait()
	}
}

// begin starts the daemons below this one, and describes the host to mpirun.
func (d *Daemon) begin() {
	var err error
	d.machine, err = hwtopo.Discover()
	switch {
	case err != nil:
		d.fail(1, "%s: %v", d.name(), err)
		return
	case d.Starters != nil:
		d.runStarters()
	default:
		d.startChildren()
	}
	d.up(Message{From: d.self, To: Head, Body: Ready{d.machine}})
}

func (d *Daemon) name() string { return d.host(d.self).Name }

func (d *Daemon) finished() bool {
	for _, c := range d.children {
		if !c.ended || c.agent != 0 {
			return false
		}
	}
	return d.background == 0 && (d.launched || d.stopping) && (d.job == nil || d.job.drained && !d.job.inGrace()) &&
		d.collected() && d.startersEnded()
}

func (d *Daemon) runEvents() {
	for _, event := range d.events.take() {
		event()
	}
}

func (d *Daemon) reap() {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if err != nil || pid <= 0 {
			return
		}
		d.runEvents() // what the process said before it exited comes first, such as why it aborts
		if exited := d.onExit[pid]; exited != nil {
			delete(d.onExit, pid)
			exited(status)
		}
	}
}

// route handles a message, or passes it on to the child or the parent that leads to its host.
func (d *Daemon) route(m Message) {
	switch c := d.towards(m.To); {
	case m.To == Everyone:
		for _, c := range d.children {
			c.send(m)
		}
		d.handle(m)
	case m.To == d.self:
		d.handle(m)
	case c != nil:
		c.send(m)
	default:
		d.up(m)
	}
}

func (c *child) send(m Message) {
	if !c.ended {
		c.outbox.put(m)
	}
}

func (d *Daemon) handle(m Message) {
	switch body := m.Body.(type) {
	case filesPiece:
		d.pieces = append(d.pieces, body.Data)
	case Launch:
		whole, err := joinFiles(body, d.pieces)
		if err != nil {
			d.fail(1, "the programs did not reach %s: %v", d.name(), err)
		}
		d.pieces = nil
		d.distribute(whole)
	case NextRound:
		d.beginFences(body.Number)
	case fenceReport:
		d.children[m.From].fence = body
		d.updateFence()
	case release:
		d.release(body)
	case getRequest:
		d.fetch(body.Query, func(values hostValues) { d.route(Message{From: d.self, To: m.From, Body: getReply{body.ID, values}}) })
	case getReply:
		d.answerGet(body)
	case deadlock.Request:
		d.snapshot.begin(body)
	case Replies:
		d.addReplies(body)
	case Stop:
		d.stopping = true
		for _, c := range d.children {
			if !c.greeted {
				c.end(context.Canceled)
			}
		}
	}
	d.collect(m.Body)
	if d.job != nil {
		d.job.handle(m)
	}
}

// distribute sends each child the shares of its subtree, and starts this host's.
func (d *Daemon) distribute(l Launch) {
	d.tolerant = l.Job.FaultTolerant
	split := sync.OnceValues(func() (Launch, [][]byte) { return splitFiles(l) })
	for _, c := range d.children {
		if _, included := l.Shares[c.host]; !included {
			continue
		}
		theirs, pieces := split()
		ranks := 0
		theirs.Shares = map[int]Share{}
		for host := range d.subtree(c.host) {
			theirs.Shares[host], ranks = l.Shares[host], ranks+len(l.Shares[host].Ranks)
		}
		if ranks == 0 {
			theirs.Apps, theirs.Env, pieces = nil, nil, nil
		}
		for _, piece := range pieces {
			c.send(Message{From: d.self, To: c.host, Body: filesPiece{piece}})
		}
		d.snapshot.ranks += ranks
		c.send(Message{From: d.self, To: c.host, Body: theirs})
	}
	own, included := l.Shares[d.self]
	if !included {
		return
	}
	d.launched, d.fence.finalized = true, len(own.Ranks) == 0
	d.snapshot.ranks += len(own.Ranks)
	if len(own.Ranks) > 0 && !d.stopping {
		l.Shares, l.Job.Oversubscribed = nil, own.Oversubscribed
		d.launch(l, own.Ranks)
	}
	d.updateFence()
}
