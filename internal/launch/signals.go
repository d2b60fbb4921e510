package launch

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/launch/daemon"
)

const (
	statusTimeout = 110 // ETIMEDOUT, as with Open MPI
	// lastWait is how long, after the grace period, a job that was told to end may wait for silent
	// hosts or a blocked output.
	lastWait = 5 * time.Second
	// moment is a short pause, in which the last messages can leave.
	moment = 100 * time.Millisecond
	// Signals closer than repeatWindow count as one: timeout(1) signals its child and then its group.
	repeatWindow = 100 * time.Millisecond
	// killSignal tells the launcher of a spawned job to kill its ranks at once. It is a real-time
	// signal that no C library keeps for itself.
	killSignal = syscall.Signal(60)
)

// SIGPROF and SIGURG, which Open MPI forwards too, belong to Go's runtime.
var (
	endingSignals    = []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT}
	forwardedSignals = []os.Signal{
		syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGTSTP, syscall.SIGCONT, syscall.SIGALRM, syscall.SIGVTALRM,
		syscall.SIGABRT, syscall.SIGTRAP, syscall.SIGSYS, syscall.SIGXCPU, syscall.SIGXFSZ, syscall.SIGPWR,
	}
)

// parseSignals returns the signals to forward, given ess_base_forward_signals, and those that cannot be.
func parseSignals(text string) (forwarded []os.Signal, refused []string, err error) {
	if strings.EqualFold(text, "none") {
		return nil, nil, nil
	}
	forwarded = slices.Clone(forwardedSignals)
	for _, name := range param.List(strings.ToUpper(text)) {
		s := unix.SignalNum("SIG" + strings.TrimPrefix(name, "SIG"))
		if number, err := strconv.ParseUint(name, 10, 8); err == nil && number <= 64 {
			s = syscall.Signal(number)
		}
		switch s {
		case syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT: // ending the job passes on SIGTERM
		case syscall.SIGKILL, syscall.SIGSTOP, syscall.SIGPIPE, syscall.SIGCHLD, syscall.SIGPROF, syscall.SIGURG, killSignal:
			refused = append(refused, name)
		case 0:
			if name != "ALL" {
				return nil, nil, fmt.Errorf("%q is not a signal's name or number", name)
			}
		default:
			forwarded = append(forwarded, s)
		}
	}
	return forwarded, refused, nil
}

func (h *head) catchSignals() {
	var refused []string
	h.forwarded, refused, _ = parseSignals(h.mca.Text(forwardSignals)) // Load has checked it
	for _, name := range refused {
		h.warning("%s: mpirun cannot forward %s", forwardSignals.Name, name)
	}
	h.signals = make(chan os.Signal, 32)
	for _, s := range slices.Concat(endingSignals, h.forwarded) {
		if !signal.Ignored(s) { // as under nohup
			signal.Notify(h.signals, s)
		}
	}
}

// watch acts on signals, the time limit and the end of a parent job, from a goroutine of its own.
// Abandon makes mpirun stop waiting for hosts and output.
func (h *head) watch(abandon func()) {
	var timeout <-chan time.Time
	if h.timeout > 0 {
		timeout = time.After(time.Duration(h.timeout) * time.Second)
	}
	end := func(status int, reason string) {
		h.root.Do(func() { h.fail(daemon.Failure{Status: status, Reason: reason}) })
		time.AfterFunc(h.setup.Grace+lastWait, abandon)
	}
	var first time.Time // when the first signal that ends the job came
	for {
		select {
		case <-timeout:
			end(statusTimeout, h.timeUp())
		case <-h.orphaned:
			end(128+int(syscall.SIGHUP), "ended with the job that spawned it")
		case caught := <-h.signals:
			switch s := caught.(syscall.Signal); {
			case s == syscall.SIGTSTP:
				h.tell(daemon.Everyone, daemon.Signal{Signal: s})
				h.root.Do(h.suspend)
			case slices.Contains(h.forwarded, caught):
				h.root.Do(func() { h.spawner.signal(s) })
				h.tell(daemon.Everyone, daemon.Signal{Signal: s})
			default:
				end(128+int(s), "ended the job on "+daemon.Describe(s))
				if first.IsZero() {
					first = time.Now()
				}
				if s == killSignal || time.Since(first) > repeatWindow {
					h.root.Do(func() { h.kill(abandon) })
				}
			}
		}
	}
}

// kill cuts the grace period short, and stops waiting for hosts and output.
func (h *head) kill(abandon func()) {
	h.spawner.signal(killSignal)
	h.tell(daemon.Everyone, daemon.Stop{Kill: true})
	time.AfterFunc(5*moment, abandon)
}

// suspend stops mpirun itself, after the ranks.
func (h *head) suspend() {
	time.Sleep(moment)
	_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) // a process may always signal itself
}
