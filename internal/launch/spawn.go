package launch

import (
	"cmp"
	"errors"
	"os"
	"slices"

	"github.com/covey-mpi/covey/internal/launch/daemon"
	"github.com/covey-mpi/covey/internal/launch/mapping"
	"github.com/covey-mpi/covey/internal/rte/ports"
)

// family is what a head keeps for its ranks' commands. Each job that they spawn has a launcher of
// its own, a child of this one (spawned.go).
type family struct {
	covey          string // this program
	parent         string // the port of the job that spawned this one
	universe       universe
	oversubscribed bool // other jobs of the family have taken the slots
	names          ports.Names

	launchers     map[*ports.Launcher]bool
	spawned       int
	spawnedStatus int // of the first spawned job to fail
}

// universe is the hosts that spawned jobs go to, unless they name their own.
type universe struct {
	Size  int
	Rooms []room
}

// room is a host, with the slots that no job has. They are negative if it has too many ranks.
type room struct {
	Name, User string
	Free       int
}

// takeStock adds the job's hosts to the universe, unless that came with them.
func (h *head) takeStock(layout *mapping.Layout) {
	u, inherited := &h.universe, len(h.universe.Rooms) > 0
	u.Size = cmp.Or(u.Size, max(layout.Slots, len(layout.Ranks)))
	free := slices.Clone(layout.HostSlots)
	for _, r := range layout.Ranks {
		free[r.Host]--
	}
	for i, host := range h.setup.Hosts {
		known := func(r room) bool { return sameName(r.Name, host.Name) }
		if layout.HostSlots[i] > 0 && (!inherited || !slices.ContainsFunc(u.Rooms, known)) {
			u.Rooms = append(u.Rooms, room{host.Name, host.User, free[i]})
		}
		layout.Oversubscribed[i] = layout.Oversubscribed[i] || h.oversubscribed
	}
}

// checkSize refuses apps that are too large for a job, or for the hosts that deal would give them.
func (u *universe) checkSize(apps []ports.App) error {
	var total, dealt int64
	for _, app := range apps {
		total += int64(app.Ranks)
		if app.Hosts == "" && app.Hostfile == "" {
			dealt += int64(app.Ranks)
		}
	}
	if total > mapping.MaxRanks {
		return mapping.ErrTooManyRanks
	}
	return mapping.CheckHosts(len(u.Rooms), dealt)
}

// deal gives hosts to the apps that name none: free slots in order, and then the least loaded.
// It returns those of each app, and a function that gives them back.
func (u *universe) deal(apps []ports.App) (hosts [][]mapping.Entry, giveBack func()) {
	hosts = make([][]mapping.Entry, len(apps))
	taken := make([]int, len(u.Rooms))
	for i, app := range apps {
		if app.Hosts != "" || app.Hostfile != "" {
			continue
		}
		counts := make([]int, len(u.Rooms))
		for range app.Ranks {
			best := 0
			for at, r := range u.Rooms {
				if min(r.Free, 1) > min(u.Rooms[best].Free, 1) {
					best = at
				}
			}
			u.Rooms[best].Free--
			counts[best]++
			taken[best]++
		}
		for at, r := range u.Rooms {
			if counts[at] > 0 {
				hosts[i] = append(hosts[i], mapping.Entry{Name: r.Name, User: r.User, Slots: counts[at]})
			}
		}
	}
	return hosts, func() {
		for at, n := range taken {
			u.Rooms[at].Free += n
		}
	}
}

func (h *head) runCommand(host int, request daemon.Command) {
	answer := func(value string, err error) {
		outcome := daemon.Outcome{ID: request.ID, Value: value}
		if err != nil {
			outcome.Reason = err.Error()
		}
		h.tell(host, outcome)
	}
	var command ports.Command
	err := ports.Decode(request.Data, &command)
	switch {
	case err != nil:
	case command.Op != ports.Spawn:
		go func() { answer(h.names.Do(command)) }()
	case h.failure != nil:
		err = errors.New("the job is ending")
	default:
		err = h.spawn(command, func(err error) { answer("", err) })
	}
	if err != nil {
		answer("", err)
	}
}

func (h *head) spawn(command ports.Command, ended func(error)) error {
	if err := h.universe.checkSize(command.Apps); err != nil {
		return err
	}
	hosts, giveBack := h.universe.deal(command.Apps)
	order := ports.SpawnRequest{Command: command, Legacy: ports.Encode(h.bequeath(hosts))}
	launcher, err := ports.Start(h.covey, slices.Concat(os.Environ(), h.env.local, h.root.CollectorEnv()), order)
	if err != nil {
		giveBack()
		return err
	}
	if h.launchers == nil {
		h.launchers = map[*ports.Launcher]bool{}
	}
	h.launchers[launcher] = true
	h.root.Aside(func() func() {
		verdict := launcher.Wait()
		return func() {
			delete(h.launchers, launcher)
			giveBack()
			if verdict.Started {
				h.spawnedStatus = cmp.Or(h.spawnedStatus, verdict.Status)
			}
			ended(verdict.Err())
		}
	})
	return nil
}

func (f *family) stopSpawned() {
	for launcher := range f.launchers {
		launcher.Stop()
	}
}

func (f *family) signalSpawned(s os.Signal) {
	for launcher := range f.launchers {
		launcher.Signal(s)
	}
}
