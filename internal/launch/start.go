package launch

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/covey-mpi/covey/internal/launch/daemon"
	"github.com/covey-mpi/covey/internal/launch/mapping"
	"github.com/covey-mpi/covey/internal/rte/hwtopo"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// layOut maps the job, and shows the result if that was asked for.
func (h *head) layOut() (mapping.Layout, error) {
	layout, err := mapping.Map(h.hosts, h.pools, h.policy)
	if err != nil {
		return layout, err
	}
	for i, host := range h.hosts {
		if slots := layout.HostSlots[i]; h.displayAllocation && slots > 0 {
			fmt.Fprintf(stdout, "%s: slots=%d\n", host.Name, slots)
		}
		if cpus := host.CPUs; h.displayTopology && layout.HostSlots[i] > 0 {
			for n, pack := range cpus.Split(hwtopo.Package) {
				fmt.Fprintf(stdout, "%s: package %d has %d cores, with processors %s\n", host.Name, n, len(pack.Split(hwtopo.Core)), hwtopo.FormatList(pack.IDs()))
			}
		}
	}
	if h.reader >= len(layout.Ranks) {
		return layout, fmt.Errorf("--stdin: there is no rank %d in a job of %d", h.reader, len(layout.Ranks))
	}
	for rank, r := range layout.Ranks {
		binding := "not bound"
		if r.CPUs != nil {
			binding = "bound to processors " + hwtopo.FormatList(r.CPUs)
		}
		if h.displayMap {
			fmt.Fprintf(stdout, "rank %d: %s on %s, %s\n", rank, h.apps[r.App].argv[0], h.hosts[r.Host].Name, binding)
		}
		if h.reportBindings {
			fmt.Fprintf(stderr, "[%s] Rank %d %s\n", h.hosts[r.Host].Name, rank, binding)
		}
	}
	return layout, nil
}

// mapOnly maps the job as if every host were like this one.
func (h *head) mapOnly() error {
	machine, err := hwtopo.Discover()
	if err != nil {
		return err
	}
	for _, host := range h.setup.Hosts {
		h.hosts = append(h.hosts, mapping.Host{Name: host.Name, Machine: machine})
	}
	_, err = h.layOut()
	return err
}

// appVariables returns the variables that list each app's first rank and number of ranks.
func appVariables(ranks []mapping.Rank) []string {
	var firsts, counts []string
	for first, end := 0, 0; first < len(ranks); first = end {
		for end < len(ranks) && ranks[end].App == ranks[first].App {
			end++
		}
		firsts, counts = append(firsts, strconv.Itoa(first)), append(counts, strconv.Itoa(end-first))
	}
	return []string{"OMPI_FIRST_RANKS=" + strings.Join(firsts, " "), "OMPI_APP_CTX_NUM_PROCS=" + strings.Join(counts, " ")}
}

// launch starts the ranks, once every host has described itself.
func (h *head) launch() error {
	layout, err := h.layOut()
	if err != nil {
		return err
	}
	h.spawner.universe.Size = cmp.Or(h.spawner.universe.Size, h.universeSize)
	h.spawner.universe.add(h.setup.Hosts, &layout)
	for host := range h.hosts {
		layout.Oversubscribed[host] = layout.Oversubscribed[host] || h.oversubscribed
	}
	ranks, hostOf := make([][]daemon.Rank, len(h.hosts)), make([]int, len(layout.Ranks))
	for rank, r := range layout.Ranks {
		ranks[r.Host], hostOf[rank] = append(ranks[r.Host], daemon.Rank{Rank: rank, App: r.App, CPUs: r.CPUs}), r.Host
	}
	h.hostOf, h.exits = hostOf, make([]syscall.WaitStatus, len(hostOf))
	if !h.dryRun {
		h.printer.emptyOldFiles(hostOf)
	}
	l := daemon.Launch{
		Job:         pmi.NewJob(len(hostOf), slices.Contains(layout.Oversubscribed, true)),
		MergeStderr: h.mergeStderr, Wrapper: h.wrapper, GPUsPerRank: h.gpusPerRank, KeepGoing: h.keepGoing, ReportExits: h.exitCodes,
	}
	l.Job.Placement, l.Job.Parent, l.Job.ManyHosts = pmi.Place(hostOf), h.parentPort, len(h.spawner.universe.Hosts) > 1
	if domains := layout.Domains(h.hosts); domains != nil {
		l.Job.Domains = pmi.Place(domains)
	}
	if h.losses.tolerated {
		l.Job.FaultTolerant, l.Job.LossTimeout, h.losses.job = true, max(2*h.setup.Silence, time.Minute), l.Job.ID
	}
	if h.profile != nil {
		h.profile.Launched(l.Job)
	}
	l.Dir, _ = os.Getwd() // if it has gone, ranks start where their daemon is
	h.chooseInput(&l)
	sizes := append(appVariables(layout.Ranks), "OMPI_UNIVERSE_SIZE="+strconv.Itoa(h.spawner.universe.Size))
	remote := l
	remote.Apps, remote.Env, remote.Prefix, remote.Files = h.programs, slices.Concat(h.env.remote, sizes), h.prefix, h.files
	remote.Shares = map[int]daemon.Share{}
	for host := range h.hosts {
		remote.Shares[host] = daemon.Share{Ranks: ranks[host], Oversubscribed: layout.Oversubscribed[host]}
		h.round.hosts += min(len(ranks[host]), 1)
	}
	l.Apps, l.Env, l.Shares = h.programsFor(0), slices.Concat(h.env.local, sizes), map[int]daemon.Share{0: remote.Shares[0]}
	delete(remote.Shares, 0)
	h.tell(0, remote)
	h.tell(0, l)
	h.startDetector(l.Job)
	h.inputWindow = make(chan struct{}, daemon.Window)
	if l.Reader == daemon.AllRanks {
		go h.forwardInput(daemon.Everyone)
	} else if l.Reader >= 0 && !l.Direct {
		go h.forwardInput(hostOf[l.Reader])
	}
	return nil
}
