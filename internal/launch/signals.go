package launch

import (
	"os"
	"os/signal"
	"syscall"
	"time"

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
	// killSignal tells the launcher of a spawned job to kill its ranks at once.
	killSignal = syscall.SIGABRT
)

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
			switch s := caught.(syscall.Signal); s {
			case syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGCONT:
				h.root.Do(func() { h.spawner.signal(s) })
				h.tell(daemon.Everyone, daemon.Signal{Signal: s})
			case syscall.SIGTSTP:
				h.tell(daemon.Everyone, daemon.Signal{Signal: s})
				h.root.Do(h.suspend)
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
