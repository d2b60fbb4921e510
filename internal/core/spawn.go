package core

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
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/rte/ports"
)

// Spawn starts a job, and returns an intercommunicator with it. Only the root's programs matter,
// and its refusal: what the API found wrong. Count is how many processes it asked for, if it did.
func (c *Comm) Spawn(ctx context.Context, root int, apps []ports.App, refusal error) (fresh *Comm, count int, err error) {
	if err := c.checkMeeting(root); err != nil {
		return nil, 0, err
	}
	var total int64
	if c.Rank() != root {
		refusal = nil
	} else if refusal == nil {
		total, refusal = checkApps(apps)
	}
	if err := c.lock(); err != nil {
		return nil, 0, err
	}
	body, err := c.announce(root, encode(total), refusal)
	if c.unlock(); err != nil {
		return nil, 0, err
	}
	fresh, err = c.meet(ctx, root, errs.Spawn, func(ctx context.Context) (*ports.Line, error) { return c.instance.launch(ctx, apps) })
	return fresh, int(decode[int64](body)[0]), err
}

func checkApps(apps []ports.App) (total int64, err error) {
	for _, app := range apps {
		if app.Ranks < 0 || int64(app.Ranks) > math.MaxInt32-total {
			return 0, errs.New(errs.Arg, "the number of processes for %s is %d, which is negative or too many", app.Argv[0], app.Ranks)
		}
		if total += int64(app.Ranks); app.Argv[0] == "" {
			return 0, errs.New(errs.Arg, "a command is empty")
		}
	}
	if total == 0 {
		return 0, errs.New(errs.Arg, "there are no processes to spawn")
	}
	return total, nil
}

// launch returns the line to a new job, which calls at a port that is open just for that.
func (in *Instance) launch(ctx context.Context, apps []ports.App) (*ports.Line, error) {
	port, err := in.openPort(slices.ContainsFunc(apps, in.mayLeaveHost))
	if err != nil {
		return nil, err
	}
	defer port.Close()
	command := ports.Command{Op: ports.Spawn, Port: port.Name, Apps: apps}
	command.Dir, _ = os.Getwd() // if it has gone, the launcher's serves
	ctx, ended := context.WithCancelCause(ctx)
	go func() { ended(in.runJob(command)) }()
	return port.Accept(ctx)
}

func (in *Instance) mayLeaveHost(app ports.App) bool {
	if app.Hosts == "" || app.Hostfile != "" {
		return in.Job().ManyHosts || app.Hostfile != ""
	}
	own, _ := os.Hostname() // without it, every name is another host's
	return slices.ContainsFunc(param.List(app.Hosts), func(entry string) bool {
		name, _, _ := strings.Cut(entry, ":")
		return name != own && (name != "localhost" || !in.besideLauncher())
	})
}

// besideLauncher reports whether localhost means this rank's host to the launcher of a spawned job.
func (in *Instance) besideLauncher() bool {
	_, underMpirun := in.pmi.(pmi.Mpirun)
	return !underMpirun || in.Job().HostOf(int(in.Proc().Rank)) == 0
}

// runJob returns when a spawned job has ended, with the error of a spawn that still waits for it.
func (in *Instance) runJob(command ports.Command) error {
	if mpirun, ok := in.pmi.(pmi.Mpirun); ok {
		_, err := mpirun.Command(ports.Encode(command))
		return err
	}
	environ := slices.Concat(os.Environ(), in.abroad.environ)
	covey, err := findLauncher(environ)
	if err != nil {
		return err
	}
	launcher, err := ports.Start(covey, environ, ports.Order{Command: command})
	if err != nil {
		return err
	}
	in.engine.Lock()
	if in.abroad.launchers[launcher] = true; in.abroad.left {
		launcher.Spare()
	}
	in.engine.Unlock()
	defer context.AfterFunc(in.abroad.alive, launcher.Stop)()
	verdict := launcher.Wait()
	in.engine.Lock()
	defer in.engine.Unlock()
	delete(in.abroad.launchers, launcher)
	return verdict.Err()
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

// meetParent connects a spawned job to the one that spawned it.
func (in *Instance) meetParent() (err error) {
	if in.Job().Parent == "" {
		return nil
	}
	in.abroad.parent, err = in.world.Connect(context.Background(), in.Job().Parent, 0)
	return err
}

// Parent returns the intercommunicator with the job that spawned this one, until that is freed, or nil.
func (in *Instance) Parent() *Comm {
	in.engine.Lock()
	defer in.engine.Unlock()
	if parent := in.abroad.parent; parent != nil && !parent.disowned {
		return parent
	}
	return nil
}
