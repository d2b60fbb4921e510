package mapping

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/covey-mpi/covey/internal/rte/hwtopo"
)

// capacity is the sum of a pool's allotments on one host.
type capacity struct {
	Allotment
	used int
}

func (m *mapper) capacitiesOf(pool *Pool) ([]*capacity, error) {
	if capacities, ok := m.capacities[pool]; ok {
		return capacities, nil
	}
	var capacities []*capacity
	byHost := map[int]*capacity{}
	for _, allotment := range pool.Allotments {
		h := m.hosts[allotment.Host]
		if err := m.open(h); err != nil {
			return nil, err
		}
		if m.NoLocal && allotment.Host == 0 {
			continue
		}
		c := byHost[allotment.Host]
		if c == nil {
			c = &capacity{Allotment: Allotment{Host: allotment.Host}}
			byHost[allotment.Host], capacities = c, append(capacities, c)
		}
		slots := allotment.Slots
		if slots == 0 {
			slots = max(min(len(h.CPUs.Split(m.unit())), h.Quota)/max(m.cores, 1), 1)
			slots = min(slots, cmp.Or(allotment.MaxSlots, slots))
		}
		c.Slots += slots
		c.MaxSlots += allotment.MaxSlots
		m.Slots += slots
		m.HostSlots[allotment.Host] += slots
	}
	if len(capacities) == 0 {
		return nil, errors.New("nolocal leaves no host to run on")
	}
	m.capacities[pool] = capacities
	return capacities, nil
}

// distribute returns how many of an app's ranks go to each of the pool's hosts.
func (m *mapper) distribute(app App, capacities []*capacity) ([]int, error) {
	d := distribution{counts: make([]int, len(capacities)), left: cmp.Or(app.Ranks, MaxRanks+1)} // one too many is refused
	free := func(i int) int { return capacities[i].Slots - capacities[i].used }
	allowed := func(i int) int { return cmp.Or(capacities[i].MaxSlots, MaxLocal) - capacities[i].used }
	objects := func(i int) int { return len(m.hosts[capacities[i].Host].objects) }
	one := func(int) int { return 1 }
	strict := (app.Pool.Strict && !m.InTurns || m.Strict) && !m.Oversubscribe
	switch {
	case m.order == byPattern || m.PerHost > 0:
		each, level := m.perObject, m.level
		if m.PerHost > 0 {
			each, level, objects = m.PerHost, hwtopo.Host, one
		}
		pattern := func(i int) int { return each*objects(i) - capacities[i].used }
		d.rounds(pattern, pattern)
		if app.Ranks != 0 && d.left > 0 {
			return nil, fmt.Errorf("%d ranks do not fit %d to each %v, which has room for %d", app.Ranks, each, level, app.Ranks-d.left)
		}
		for i, n := range d.counts {
			if limit := allowed(i); n > limit || strict && n > free(i) {
				return nil, fmt.Errorf("%d ranks are too many for %s, which has %d slots%s",
					n, m.hosts[capacities[i].Host].Name, capacities[i].Slots, hint(n <= limit))
			}
		}
		return d.counts, nil
	case m.order == byNode:
		d.rounds(one, free)
	case m.order == bySpan:
		d.rounds(objects, free)
	default:
		d.rounds(free, free)
	}
	if app.Ranks == 0 {
		return d.counts, nil
	}
	if !strict {
		d.rounds(one, allowed)
	}
	if d.left > 0 {
		return nil, fmt.Errorf("%d ranks are too many for the hosts, which have room for %d%s", app.Ranks, app.Ranks-d.left, hint(strict))
	}
	return d.counts, nil
}

func hint(oversubscribingHelps bool) string {
	if oversubscribingHelps {
		return "; give them more slots, or add --oversubscribe"
	}
	return ""
}

// distribution is how many ranks each host has been given, and how many are left to give.
type distribution struct {
	counts []int
	left   int
}

// rounds visits the hosts round-robin and gives each step more ranks, until no rank is left or every
// host is at its limit.
func (d *distribution) rounds(step, limit func(i int) int) {
	for before := -1; d.left != before; {
		before = d.left
		for i := range d.counts {
			n := max(min(step(i), limit(i)-d.counts[i], d.left), 0)
			d.counts[i] += n
			d.left -= n
		}
	}
}
