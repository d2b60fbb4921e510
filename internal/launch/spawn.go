package launch

import (
	"cmp"
	"encoding/gob"
	"errors"
	"os"
	"slices"

	"github.com/covey-mpi/covey/internal/launch/daemon"
	"github.com/covey-mpi/covey/internal/rte/ports"
)

// spawner runs the commands of a job's ranks: it holds their published names, and starts the jobs
// that they spawn. Each such job has a launcher of its own, a child process of this one (spawned.go).
type spawner struct {
	covey     string // this program
	universe  universe
	names     ports.Names
	launchers map[*ports.Launcher]bool // those that are running
	count     int                      // of the jobs that it has spawned
	status    int                      // of the first of those to fail
	survived  bool                     // a rank of one of them was not lost
}

// runCommand answers a rank's command, for a spawn only once the new job has ended.
func (h *head) runCommand(host int, request daemon.Command) {
	answer := func(value string, err error) {
		result := daemon.CommandResult{ID: request.ID, Value: []byte(value)}
		if err != nil {
			result.Reason = err.Error()
		}
		h.tell(host, result)
	}
	var command ports.Command
	err := ports.Decode(request.Data, &command)
	switch {
	case err != nil:
	case command.Op != ports.Spawn:
		go func() { answer(h.spawner.names.Do(command)) }()
	case h.failure != nil:
		err = errors.New("the job is ending")
	default:
		err = h.spawn(command, func(err error) { answer("", err) })
	}
	if err != nil {
		answer("", err)
	}
}

// spawn starts the launcher of a new job. Unless it fails, it calls ended when that job has.
func (h *head) spawn(command ports.Command, ended func(error)) error {
	s := &h.spawner
	if err := s.universe.checkSize(command.Apps); err != nil {
		return err
	}
	hosts, free := s.universe.allocate(command.Apps)
	s.count++
	gob.Register(inheritedSettings{})
	request := ports.SpawnRequest{Command: command, Inherited: h.settingsForSpawned(command.Apps, hosts)}
	launcher, err := ports.Start(s.covey, slices.Concat(os.Environ(), h.env.local, h.root.CollectorEnv()), request)
	if err != nil {
		free()
		return err
	}
	if s.launchers == nil {
		s.launchers = map[*ports.Launcher]bool{}
	}
	s.launchers[launcher] = true
	h.root.Background(func() func() {
		result := launcher.Wait(func(loss ports.Loss) { h.root.Do(func() { h.spreadLoss(loss, launcher) }) })
		return func() {
			delete(s.launchers, launcher)
			free()
			if result.Started {
				s.status = cmp.Or(s.status, result.Status)
				s.survived = s.survived || result.Survived
			}
			ended(result.Err())
		}
	})
	return nil
}

// stop ends the spawned jobs.
func (s *spawner) stop() {
	for launcher := range s.launchers {
		launcher.Stop()
	}
}

func (s *spawner) signal(sig os.Signal) {
	for launcher := range s.launchers {
		launcher.Signal(sig)
	}
}
