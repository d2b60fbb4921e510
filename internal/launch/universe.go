package launch

import (
	"cmp"
	"slices"

	"github.com/covey-mpi/covey/internal/launch/daemon"
	"github.com/covey-mpi/covey/internal/launch/mapping"
	"github.com/covey-mpi/covey/internal/rte/ports"
)

// universe is the hosts that spawned jobs go to, unless they name their own.
type universe struct {
	Size  int // MPI_UNIVERSE_SIZE
	Hosts []universeHost
}

type universeHost struct {
	daemon.Host
	Free int // the slots that no job is using; negative if the host is oversubscribed
	Lost bool
}

// add adds the hosts of a job that is about to start, except those that it has inherited.
func (u *universe) add(hosts []daemon.Host, layout *mapping.Layout) {
	inherited := len(u.Hosts) > 0
	u.Size = cmp.Or(u.Size, max(layout.Slots, len(layout.Ranks)))
	free := slices.Clone(layout.HostSlots)
	for _, r := range layout.Ranks {
		free[r.Host]--
	}
	for i, host := range hosts {
		known := func(h universeHost) bool { return sameName(h.Name, host.Name) }
		if layout.HostSlots[i] > 0 && (!inherited || !slices.ContainsFunc(u.Hosts, known)) {
			u.Hosts = append(u.Hosts, universeHost{Host: host, Free: free[i]})
		}
	}
}

// lose keeps new jobs off a host.
func (u *universe) lose(name string) {
	for i := range u.Hosts {
		u.Hosts[i].Lost = u.Hosts[i].Lost || sameName(u.Hosts[i].Name, name)
	}
}

// checkSize refuses apps that are too large for a job, or for the hosts that allocate would give them.
func (u *universe) checkSize(apps []ports.App) error {
	var total, unplaced int64
	for _, app := range apps {
		total += int64(app.Ranks)
		if app.Hosts == "" && app.Hostfile == "" {
			unplaced += int64(app.Ranks)
		}
	}
	if total > mapping.MaxRanks {
		return mapping.ErrTooManyRanks
	}
	return mapping.CheckHosts(len(u.Hosts), unplaced)
}

// allocate gives slots to the apps that name no hosts: first the free ones in order, and then more
// on the least loaded hosts. It returns the hosts of each app, and a function that frees the slots.
func (u *universe) allocate(apps []ports.App) (hosts [][]mapping.Entry, free func()) {
	hosts = make([][]mapping.Entry, len(apps))
	taken := make([]int, len(u.Hosts))
	for i, app := range apps {
		if app.Hosts != "" || app.Hostfile != "" {
			continue
		}
		counts := make([]int, len(u.Hosts))
		for range app.Ranks {
			best := 0
			for at, host := range u.Hosts {
				if !host.Lost && (u.Hosts[best].Lost || min(host.Free, 1) > min(u.Hosts[best].Free, 1)) {
					best = at
				}
			}
			u.Hosts[best].Free--
			counts[best]++
			taken[best]++
		}
		for at, host := range u.Hosts {
			if counts[at] > 0 {
				hosts[i] = append(hosts[i], mapping.Entry{Name: host.Name, User: host.User, Port: host.Port, Slots: counts[at]})
			}
		}
	}
	return hosts, func() {
		for at, n := range taken {
			u.Hosts[at].Free += n
		}
	}
}
