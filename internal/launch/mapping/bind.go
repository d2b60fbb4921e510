package mapping

import (
	"fmt"
	"slices"

	"github.com/covey-mpi/covey/internal/rte/hwtopo"
)

// bindAll gives each rank its processors, and finds the oversubscribed hosts.
func (m *mapper) bindAll() error {
	byHost := make([][]*Rank, len(m.hosts))
	for i := range m.Ranks {
		r := &m.Ranks[i]
		byHost[r.Host] = append(byHost[r.Host], r)
	}
	m.Oversubscribed = make([]bool, len(m.hosts))
	for i, h := range m.hosts {
		var cores [][]hwtopo.Set
		for _, object := range h.objects {
			cores = append(cores, object.Split(m.unit()))
		}
		inUse := map[int]bool{}
		for local, r := range byHost[i] {
			if r.CPUs == nil {
				cpus, err := m.cpus(h, r, local, cores[r.object])
				if err != nil {
					return err
				}
				r.CPUs = cpus.IDs()
			}
			for _, id := range r.CPUs {
				inUse[id] = true
			}
			if len(r.CPUs) == len(h.CPUs) && m.CPUList == nil {
				r.CPUs = nil
			}
		}
		m.Oversubscribed[i] = h.total > min(len(inUse), h.Quota)
	}
	return nil
}

// cpus returns the processors of a rank, given the cores of its object. By default a rank gets
// all of its share, since Go and OpenMP ranks have threads.
func (m *mapper) cpus(h *host, r *Rank, local int, cores []hwtopo.Set) (hwtopo.Set, error) {
	ranks, each := h.ranks[r.object], max(m.cores, 1)
	switch {
	case m.byID:
		return m.cpusByID(h, local)
	case m.unbound:
		return h.CPUs, nil
	case m.cores > 0 && ranks*each > len(cores) && !m.Oversubscribe:
		where := h.Name
		if m.spread && m.level != hwtopo.Host {
			where = fmt.Sprintf("a %v of %s", m.level, h.Name)
		}
		return nil, fmt.Errorf("%d ranks with pe=%d need %d cores, and %s has %d", ranks, each, ranks*each, where, len(cores))
	case m.cores > 0:
		var cpus hwtopo.Set
		for i := range min(each, len(cores)) {
			cpus = append(cpus, cores[(r.turn*each+i)%len(cores)]...)
		}
		return cpus, nil
	case m.bind:
		turn := r.turn * max(m.stride, 1)
		core := cores[turn%len(cores)]
		return h.CPUs.Around(core[turn/len(cores)%len(core)], m.bindLevel), nil
	case ranks > len(cores):
		return h.objects[r.object], nil
	}
	return slices.Concat(cores[r.turn*len(cores)/ranks : (r.turn+1)*len(cores)/ranks]...), nil
}

// cpusByID returns the processors that Hydra's rr or user: give to a rank, from its place on its host.
func (m *mapper) cpusByID(h *host, local int) (cpus hwtopo.Set, err error) {
	ids := h.CPUs.IDs()[local%len(h.CPUs):][:1]
	if m.userCPUs != nil {
		ids = m.userCPUs[local%len(m.userCPUs)]
	}
	for _, id := range ids {
		i := slices.IndexFunc(h.CPUs, func(cpu hwtopo.CPU) bool { return cpu[hwtopo.Thread] == id })
		if i < 0 {
			return nil, fmt.Errorf("--bind-to: on %s the job has processors %s, and not %d", h.Name, hwtopo.FormatList(h.CPUs.IDs()), id)
		}
		cpus = append(cpus, h.CPUs[i])
	}
	return cpus, nil
}
