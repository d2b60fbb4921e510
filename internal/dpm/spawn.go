package dpm

import (
	"cmp"
	"context"
	"errors"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/covey-mpi/covey/internal/base/errs"
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/rte/ports"
)

// Spawn starts a job, and returns an intercommunicator with it. Only the root's context and programs
// matter, and its own error, which is what the API found wrong with its arguments. Count is how
// many processes the root asked for, or 0 if its arguments were wrong.
func Spawn(ctx context.Context, c *core.Comm, root int, apps []ports.App, own error) (fresh *core.Comm, count int, err error) {
	r := Of(c.Instance())
	if err := r.checkCollective(c, root); err != nil {
		return nil, 0, err
	}
	var total int64
	if c.Rank() != root {
		own = nil
	} else if own == nil {
		total, own = checkApps(apps)
	}
	total, err = core.Combine(c, total, func(a, b int64) int64 { return a + b }, own, "spawn")
	if err != nil {
		return nil, 0, err
	}
	fresh, err = r.intercomm(ctx, c, root, errs.Spawn, func(ctx context.Context) (*ports.Conn, error) { return r.launch(ctx, apps) })
	return fresh, int(total), err
}

func checkApps(apps []ports.App) (total int64, err error) {
	for _, app := range apps {
		if app.Ranks < 0 || int64(app.Ranks) > math.MaxInt32-total {
			return 0, errs.New(errs.Arg, "the number of processes for %s is %d, which is negative or too many", app.Argv[0], app.Ranks)
		}
		if app.Argv[0] == "" {
			return 0, errs.New(errs.Arg, "a command is empty")
		}
		total += int64(app.Ranks)
	}
	if total == 0 {
		return 0, errs.New(errs.Arg, "there are no processes to spawn")
	}
	return total, nil
}

// launch returns the connection to a new job, which dials a port that is open just for that.
func (r *Rank) launch(ctx context.Context, apps []ports.App) (*ports.Conn, error) {
	port, err := r.openPort(slices.ContainsFunc(apps, r.mayLeaveHost))
	if err != nil {
		return nil, err
	}
	defer port.Close()
	command := ports.Command{Op: ports.Spawn, Port: port.Name, Apps: apps}
	command.Dir, _ = os.Getwd() // if it has gone, the launcher's serves
	ctx, ended := context.WithCancelCause(ctx)
	go func() { ended(r.runJob(command)) }()
	return port.Accept(ctx)
}

// mayLeaveHost reports whether a process of app may be put on another host than this rank's.
func (r *Rank) mayLeaveHost(app ports.App) bool {
	if app.Hosts == "" || app.Hostfile != "" {
		return r.in.Job().ManyHosts || app.Hostfile != ""
	}
	own, _ := os.Hostname() // without it, every name is another host's
	return slices.ContainsFunc(param.List(app.Hosts), func(entry string) bool {
		name, _, _ := strings.Cut(entry, ":")
		return name != own && (name != "localhost" || !r.besideLauncher())
	})
}

// besideLauncher reports whether localhost means this rank's host to the launcher of a spawned job.
func (r *Rank) besideLauncher() bool {
	_, underMpirun := r.in.Launcher().(pmi.Mpirun)
	return !underMpirun || r.in.Job().HostOf(int(r.in.Proc().Rank)) == 0
}

// runJob returns when a spawned job has ended, with the error of a spawn that still waits for it.
func (r *Rank) runJob(command ports.Command) error {
	if mpirun, ok := r.in.Launcher().(pmi.Mpirun); ok {
		_, err := mpirun.Command(ports.Encode(command))
		return err
	}
	environ := slices.Concat(os.Environ(), r.environ)
	covey, err := findLauncher(environ)
	if err != nil {
		return err
	}
	launcher, err := ports.Start(covey, environ, ports.SpawnRequest{Command: command})
	if err != nil {
		return err
	}
	r.mu.Lock()
	r.launchers[launcher] = true
	if r.finalized {
		launcher.Detach()
	}
	r.mu.Unlock()
	defer context.AfterFunc(r.alive, launcher.Stop)()
	result := launcher.Wait(func(ports.Loss) {}) // this job has no launcher to tell
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.launchers, launcher)
	return result.Err()
}

// detachSpawned runs as the rank finalizes, and lets the jobs that it has spawned outlive it.
func (r *Rank) detachSpawned() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.finalized = true
	for launcher := range r.launchers {
		launcher.Detach()
	}
}

func findLauncher(environ []string) (string, error) {
	var installed string
	if prefix := param.Getenv(environ, param.EnvInstallPrefix); prefix != "" {
		installed, _ = exec.LookPath(filepath.Join(prefix, "bin", "covey"))
	}
	onPath, _ := exec.LookPath("covey")
	if found := cmp.Or(installed, onPath); found != "" {
		return found, nil
	}
	return "", errors.New("a program that mpirun did not start needs the covey program on its PATH in order to spawn")
}

// Start connects a spawned job to the one that spawned it.
func (r *Rank) Start() (err error) {
	if port := r.in.Job().Parent; port != "" {
		r.parent, err = Connect(context.Background(), r.in.World(), port, 0)
	}
	if err != nil {
		r.in.Quit(1, "could not join the job that spawned it: "+err.Error())
	}
	return err
}

// Parent returns the intercommunicator with the job that spawned this one, until that is freed, or nil.
func (r *Rank) Parent() *core.Comm {
	r.in.Engine().Lock()
	defer r.in.Engine().Unlock()
	if r.parent == nil || r.parent.FreedLocked() {
		return nil
	}
	return r.parent
}
