package daemon

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// Main is a daemon that an agent has started, with its parent on the standard streams.
func Main() error { return serve(os.Stdin, os.Stdout) }

// serve is a daemon with its parent on two streams.
func serve(in io.Reader, out io.WriteCloser) error {
	// If a signal ended the daemon, the kernel would kill its ranks with no grace period.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	fmt.Fprintf(out, "\n%s\n", greeting)
	parent := newLink(&frameReader{in: in}, out)
	first := make(chan *Daemon, 1)
	var d *Daemon // only the reading goroutine uses this
	go parent.read(parent, func(m Message) {
		if setup, ok := m.Body.(Setup); ok {
			d = New(setup, m.To, parent.outbox.put)
			first <- d
			go parent.watch(setup.Silence)
		} else if d != nil {
			d.Post(m)
		}
	})
	select {
	case d := <-first:
		ctx, abandon := context.WithCancel(context.Background())
		defer abandon()
		d.reportSignals()
		context.AfterFunc(parent.alive, func() {
			d.Post(Message{From: d.self, To: Everyone, Body: Stop{Orphaned: true}})
			time.AfterFunc(d.setup.Grace, abandon)
		})
		d.Run(ctx)
	case <-parent.alive.Done():
	}
	if parent.alive.Err() != nil {
		return fmt.Errorf("lost contact with mpirun: %w", context.Cause(parent.alive))
	}
	// An agent can drop what it has not passed on when the daemon exits, so the parent hangs up first.
	parent.outbox.put(Message{Body: bye{}})
	<-parent.alive.Done()
	return nil
}

// reportSignals has mpirun end the job when the daemon is told to end, as by a scheduler that
// signals every process. A job that tolerates losses loses only this host's ranks.
func (d *Daemon) reportSignals() {
	if os.Getenv(EnvManyTasks) != "" {
		d.forwardUserSignals()
	}
	signals := make(chan os.Signal, 1)
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	go func() {
		s := (<-signals).(syscall.Signal)
		d.Do(func() {
			if d.job != nil && d.job.Job.FaultTolerant {
				d.up(Message{From: d.self, To: Head, Body: Retiring{}})
				d.job.stop(Stop{})
				return
			}
			d.fail(128+int(s), "the daemon on %s got %s", d.name(), Describe(s))
		})
	}()
}

// forwardUserSignals is for a task of srun. Slurm sends the signal of sbatch --signal to those, and not to mpirun.
func (d *Daemon) forwardUserSignals() {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGUSR1, syscall.SIGUSR2)
	go func() {
		for s := range signals {
			d.Post(Message{From: d.self, To: d.self, Body: Signal{s.(syscall.Signal)}})
		}
	}()
}
