package daemon

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	// startTime is the least that an agent gets to start a daemon.
	startTime = 30 * time.Second
	// Once its link has ended, an agent gets stderrTime to say why, and exitTime to exit.
	stderrTime = 250 * time.Millisecond
	exitTime   = 2 * time.Second
)

// child is a daemon that this one started, through an agent such as ssh.
type child struct {
	*link
	input   pipeName // the agent's standard input
	host    int
	agent   int  // the agent's process id, until it is reaped
	greeted bool // the daemon has sent its greeting
	ended   bool // its link has ended
	lost    bool // it has ended without finishing, and the job goes on

	fence    fenceReport // its latest
	releases int         // that it has been sent
}

// parentOf returns the parent of a host. The tree is numbered level by level.
func (d *Daemon) parentOf(host int) int { return (host - 1) / d.setup.Radix }

// towards returns the child that a host is at or below, or nil.
func (d *Daemon) towards(host int) *child {
	for ; host > d.self; host = d.parentOf(host) {
		if d.parentOf(host) == d.self {
			return d.children[host]
		}
	}
	return nil
}

// host returns this daemon's host, or one below it.
func (d *Daemon) host(number int) Host {
	if d.setup.Hosts != nil {
		return d.setup.Hosts[number]
	}
	return d.setup.Subtree[number]
}

// childrenOf returns the hosts whose parents are those from first up to end, in the same form.
func (d *Daemon) childrenOf(first, end int) (int, int) {
	below := func(host int) int { return int(min(int64(host)*int64(d.setup.Radix)+1, int64(d.setup.Count))) }
	return below(first), below(end)
}

// subtree yields a host and all below it.
func (d *Daemon) subtree(top int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for first, end := top, top+1; first < end; first, end = d.childrenOf(first, end) {
			for host := first; host < end; host++ {
				if !yield(host) {
					return
				}
			}
		}
	}
}

// addChild takes a new child into the tree, and sends it its Setup.
func (d *Daemon) addChild(c *child) {
	setup := d.setup
	setup.Hosts, setup.Subtree = nil, map[int]Host{}
	for host := range d.subtree(c.host) {
		setup.Subtree[host] = d.host(host)
	}
	d.children[c.host] = c
	c.outbox.put(Message{From: d.self, To: c.host, Body: setup})
}

func (d *Daemon) startChildren() {
	for host, end := d.childrenOf(d.self, d.self+1); host < end; host++ {
		if err := d.startChild(host); err != nil {
			d.fail(1, "cannot start a daemon on %s: %v", d.host(host).Name, err)
			return
		}
	}
	if d.self == 0 && len(d.children) > 0 {
		if err := d.startHeartbeat(); err != nil {
			d.fail(1, "cannot start a process for heartbeats: %v", err)
		}
	}
}

func (d *Daemon) agentFor(host Host) *exec.Cmd {
	if host.Link != "" {
		agent := thisProgram(ConnectFlag)
		agent.Env = append(os.Environ(), envPort+"="+host.Link)
		return agent
	}
	login := []string{strings.TrimPrefix(host.User+"@"+host.Name, "@")}
	if host.Port != 0 {
		login = slices.Insert(login, 0, "-p", strconv.Itoa(host.Port))
	}
	argv := slices.Clone(d.setup.Agent)
	if i := slices.Index(argv, LoginWord); i >= 0 {
		argv = slices.Replace(argv, i, i+1, login...)
	}
	return exec.Command(argv[0], argv[1:]...)
}

func thisProgram(flag string) *exec.Cmd {
	command := exec.Command("/proc/self/exe", flag)
	command.Args[0] = os.Args[0]
	return command
}

func (d *Daemon) startChild(host int) error {
	agent := d.agentFor(d.host(host))
	// Without a terminal, Ctrl-C does not reach ssh, and it fails where it would ask for a password.
	agent.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	stdin, err1 := agent.StdinPipe()
	stdout, err2 := agent.StdoutPipe()
	stderr, err3 := agent.StderrPipe()
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}
	if err := agent.Start(); err != nil {
		return err
	}
	c := &child{link: newLink(stdout, frameWriter{stdin}), input: nameOf(stdin.(syscall.Conn)), host: host, agent: agent.Process.Pid}
	d.addChild(c)
	d.onExit[c.agent] = func(syscall.WaitStatus) { c.agent = 0 }
	go d.follow(c, lastLines(stderr))
	return nil
}

// follow runs a child's link to its end. Stderr yields the agent's last errors.
func (d *Daemon) follow(c *child, stderr <-chan string) {
	limit := max(startTime, d.setup.Silence)
	timeout := time.AfterFunc(limit, func() { c.end(fmt.Errorf("no answer in %v", limit)) })
	go func() {
		in := bufio.NewReader(c.link)
		err := awaitGreeting(in)
		timeout.Stop()
		if err != nil {
			c.end(err)
			return
		}
		d.Do(func() { c.greeted = true })
		go c.watch(d.setup.Silence)
		c.read(in, d.Post)
	}()
	<-c.alive.Done()
	err := context.Cause(c.alive)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errors.New("the daemon or its connection ended")
		select {
		case text := <-stderr:
			if text != "" {
				err = errors.New(text)
			}
		case <-time.After(stderrTime):
		}
	}
	d.Do(func() { d.childEnded(c, err) })
}

func (d *Daemon) childEnded(c *child, err error) {
	c.ended, c.lost = true, d.tolerant && !errors.Is(err, errFinished)
	defer d.Do(func() { // after whatever mpirun makes of a loss
		d.answerGetsFor(c)
		d.updateFence()
	})
	event := "cannot start a daemon on"
	switch {
	case errors.Is(err, errFinished):
		d.after(exitTime, c.kill) // it normally exits at once
		return
	case c.greeted:
		event = "lost contact with"
	}
	d.up(Message{From: d.self, To: Head, Body: HostLost{c.host, fmt.Sprintf("%s %s: %v", event, d.host(c.host).Name, err)}})
	c.kill()
}

func (c *child) kill() {
	if c.agent != 0 {
		_ = syscall.Kill(-c.agent, syscall.SIGKILL) // it may have ended already
	}
}

// lastLines reads an agent's errors, and in the end yields the last two.
func lastLines(r io.Reader) <-chan string {
	result := make(chan string, 1)
	go func() {
		var last []string
		for in := bufio.NewReader(r); ; {
			line, err := in.ReadSlice('\n')
			if text := strings.TrimSpace(string(line)); text != "" {
				last = append(last[max(len(last)-1, 0):], text)
			}
			if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
				result <- strings.Join(last, "; ")
				return
			}
		}
	}()
	return result
}
