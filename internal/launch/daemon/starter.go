package daemon

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Starter is a scheduler's command that starts daemons. Such a command cannot carry a link as ssh does:
// it may serve many hosts at once, pass whole lines only, or pass no input. So each daemon opens a port
// and prints its name (port.go), and the tree is built once mpirun has all the names.
type Starter struct {
	Argv, Env []string
	Hosts     []int
	Queues    bool // the scheduler may hold it back until other commands have ended

	pid    int           // until it is reaped
	stderr <-chan string // yields its last errors
}

// runStarters runs the starters of the root daemon.
func (d *Daemon) runStarters() {
	d.setup.Hosts = slices.Clone(d.setup.Hosts) // mpirun reads its own copy meanwhile
	d.unannounced = len(d.setup.Hosts) - 1
	for _, s := range d.Starters {
		if err := d.runStarter(s); err != nil {
			d.starterFailed(s, err.Error())
			return
		}
	}
	d.limitStart(max(startTime, d.setup.Silence))
}

// limitStart fails the job unless all daemons announce themselves in time. Time in the scheduler's queue does not count.
func (d *Daemon) limitStart(limit time.Duration) {
	queued := slices.ContainsFunc(d.Starters, func(s *Starter) bool { return s.Queues && len(d.awaited(s)) == len(s.Hosts) })
	d.after(limit, func() {
		for _, s := range d.Starters {
			switch {
			case d.awaited(s) == nil:
			case queued && s.pid != 0:
				d.limitStart(limit)
				return
			default:
				s.signal(syscall.SIGTERM) // its errors come as it ends
				d.explain(s, "no answer in "+limit.String())
				return
			}
		}
	})
}

func (d *Daemon) runStarter(s *Starter) error {
	command := exec.Command(s.Argv[0], s.Argv[1:]...)
	command.Env, command.SysProcAttr = s.Env, &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
	stdout, err1 := command.StdoutPipe()
	stderr, err2 := command.StderrPipe()
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	if err := command.Start(); err != nil {
		return err
	}
	s.pid, s.stderr = command.Process.Pid, lastLines(stderr)
	d.onExit[s.pid] = func(syscall.WaitStatus) { s.pid = 0 }
	go func() {
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			if _, rest, ours := strings.Cut(lines.Text(), announcement); ours {
				port, node, _ := strings.Cut(strings.TrimSpace(rest), " ")
				d.Do(func() { d.announced(s, port, node) })
			}
		}
		_, _ = io.Copy(io.Discard, stdout) // what follows a line that is too long
		d.Do(func() { d.explain(s, s.Argv[0]+" ended") })
	}()
	return nil
}

// announced takes the name of a daemon's port. Node is Slurm's name for its host.
func (d *Daemon) announced(s *Starter, port, node string) {
	for _, number := range s.Hosts {
		host := &d.setup.Hosts[number]
		if host.Link != "" || len(s.Hosts) > 1 && host.Name != node {
			continue
		}
		host.Link = port
		d.unannounced--
		if d.unannounced == 0 && !d.stopping {
			d.startChildren()
		}
	}
}

// awaited returns the hosts of a starter whose daemons have not announced themselves.
func (d *Daemon) awaited(s *Starter) (names []string) {
	for _, host := range s.Hosts {
		if d.setup.Hosts[host].Link == "" {
			names = append(names, d.setup.Hosts[host].Name)
		}
	}
	return names
}

// explain fails the job if a daemon of s is still awaited, with the starter's own errors if it has any.
func (d *Daemon) explain(s *Starter, otherwise string) {
	if d.awaited(s) == nil || s.stderr == nil {
		return
	}
	stderr := s.stderr
	s.stderr = nil
	d.Background(func() func() {
		text := ""
		select {
		case text = <-stderr:
		case <-time.After(exitTime):
		}
		return func() { d.starterFailed(s, cmp.Or(text, otherwise)) }
	})
}

func (d *Daemon) starterFailed(s *Starter, reason string) {
	d.fail(1, "cannot start a daemon on %.200s: %s", strings.Join(d.awaited(s), ", "), reason)
}

// startersEnded follows the end of the tree, and reports whether the starters have exited. They do so
// by themselves, unless some daemon was never reached.
func (d *Daemon) startersEnded() bool {
	if d.Starters != nil && !d.endingStarters {
		d.endingStarters = true
		wait := exitTime
		if !d.launched {
			wait = 0
		}
		for _, s := range d.Starters {
			d.after(wait, func() { s.signal(syscall.SIGTERM) })
			d.after(wait+exitTime, func() { s.signal(syscall.SIGKILL) })
		}
	}
	return !slices.ContainsFunc(d.Starters, func(s *Starter) bool { return s.pid != 0 })
}

func (s *Starter) signal(signal syscall.Signal) {
	if s.pid != 0 {
		_ = syscall.Kill(-s.pid, signal) // it may have ended already
	}
}
