// Package mapping decides which host each rank goes to and which processors it gets. It reads
// the forms in which users and schedulers name hosts, does no I/O, and imports only the base.
//
// Placement has three steps. --map-by chooses a host and an object, such as a package, for each process
// (slots.go), --rank-by numbers the processes (mapper.number), and --bind-to pins them (bind.go).
package mapping

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/covey-mpi/covey/internal/rte/hwtopo"
)

// Host is a host that a job can use. The first of a job's hosts is mpirun's own.
type Host struct {
	Name string
	hwtopo.Machine
}

// Allotment is the slots that one line of a hostfile, or one item of a list, gives on a host.
type Allotment struct {
	Host     int
	Slots    int    // 0 for one on each core
	MaxSlots int    // 0 for no limit
	Cores    string // a rankfile's slot, for the one rank that this allotment is for
}

// Pool is the slots that a hostfile, a list or an allocation gives. Programs may share one.
type Pool struct {
	Allotments []Allotment
	Strict     bool // taking more than the slots needs Policy.Oversubscribe
}

// App is one program of a job.
type App struct {
	Ranks int // 0 to fill the pool
	Pool  *Pool
}

// Rank is where a rank runs.
type Rank struct {
	Host, App int
	CPUs      []int // nil if it is not bound

	object int // the index of its object in host.objects
	turn   int // how many ranks were put in that object before it
}

// Layout is a mapped job.
type Layout struct {
	Ranks          []Rank
	Oversubscribed []bool // by host: it has more ranks than it can run at once
	Slots          int    // in all pools
	HostSlots      []int  // the same, by host
}

type mapper struct {
	Policy
	Layout
	hosts      []*host
	capacities map[*Pool][]*capacity
	next       map[*Pool]int // how far placeInOrder or placeInTurns has come
}

type host struct {
	Host
	objects []hwtopo.Set // the packages, say, that ranks are distributed over; by default the whole host
	ranks   []int        // how many ranks each object has
	total   int
}

// Map lays a job out.
func Map(hosts []Host, apps []App, policy Policy) (Layout, error) {
	if !policy.mapped && policy.bind && policy.bindLevel > hwtopo.Core && policy.cores == 0 {
		policy.spread, policy.level = true, policy.bindLevel // or the first package would get all of a few ranks
	}
	m := &mapper{Policy: policy, capacities: map[*Pool][]*capacity{}, next: map[*Pool]int{}}
	m.HostSlots = make([]int, len(hosts))
	for _, h := range hosts {
		m.hosts = append(m.hosts, &host{Host: h})
	}
	for i, app := range apps {
		if err := m.place(i, app); err != nil {
			return Layout{}, err
		}
	}
	if err := m.bindAll(); err != nil {
		return Layout{}, err
	}
	return m.Layout, nil
}

func (m *mapper) place(index int, app App) error {
	capacities, err := m.capacitiesOf(app.Pool)
	if err != nil {
		return err
	}
	if m.Rankfile || m.order == bySequence {
		return m.placeInOrder(index, app)
	}
	if m.InTurns && !m.Strict && app.Ranks != 0 && m.order == bySlot && m.rankBy == "" {
		return m.placeInTurns(index, app, capacities)
	}
	counts, err := m.distribute(app, capacities)
	if err != nil {
		return err
	}
	total := len(m.Ranks)
	for _, n := range counts {
		total += n
	}
	if total > MaxRanks {
		return ErrTooManyRanks
	}
	first, position := len(m.Ranks), map[int]int{}
	for i, c := range capacities {
		position[c.Host] = i
		c.used += counts[i]
		for range counts[i] {
			if err := m.add(c.Host, index); err != nil {
				return err
			}
		}
	}
	m.number(m.Ranks[first:], position)
	return nil
}

// placeInOrder gives one rank to each allotment in turn.
func (m *mapper) placeInOrder(index int, app App) error {
	allotments := app.Pool.Allotments[m.next[app.Pool]:]
	ranks := cmp.Or(app.Ranks, len(allotments))
	if ranks > len(allotments) {
		return fmt.Errorf("%d ranks need a line or an entry each, and there are %d", ranks, len(allotments))
	}
	m.next[app.Pool] += ranks
	for _, allotment := range allotments[:ranks] {
		if err := m.add(allotment.Host, index); err != nil {
			return err
		}
		if h, rank := m.hosts[allotment.Host], len(m.Ranks)-1; allotment.Cores != "" {
			cpus, err := slotCPUs(h.CPUs, allotment.Cores, m.unit())
			if err != nil {
				return fmt.Errorf("rank %d cannot have slot=%s on %s: %w", rank, allotment.Cores, h.Name, err)
			}
			m.Ranks[rank].CPUs = cpus.IDs()
		}
	}
	return nil
}

// placeInTurns places ranks as Policy.InTurns describes. A program goes on where the last one stopped.
func (m *mapper) placeInTurns(index int, app App, capacities []*capacity) error {
	var round []*capacity // the host of each rank in one pass over the list
	byHost := map[int]*capacity{}
	for _, c := range capacities {
		byHost[c.Host] = c
		round = append(round, slices.Repeat([]*capacity{c}, m.PerHost)...)
	}
	for _, allotment := range app.Pool.Allotments {
		if c := byHost[allotment.Host]; c != nil && m.PerHost == 0 {
			round = append(round, slices.Repeat([]*capacity{c}, max(allotment.Slots, 1))...)
		}
	}
	for left, passedOver := app.Ranks, 0; left > 0; m.next[app.Pool]++ {
		c := round[m.next[app.Pool]%len(round)]
		if c.MaxSlots == 0 || c.used < c.MaxSlots {
			if err := m.add(c.Host, index); err != nil {
				return err
			}
			c.used, left, passedOver = c.used+1, left-1, 0
			continue
		}
		passedOver++
		if passedOver == len(round) {
			return fmt.Errorf("%d ranks are too many for the hosts, which have room for %d", app.Ranks, app.Ranks-left)
		}
	}
	return nil
}

// add puts a rank in the next object of a host.
func (m *mapper) add(hostIndex, app int) error {
	h := m.hosts[hostIndex]
	if h.total == MaxLocal {
		return fmt.Errorf("%s would have more than the %d ranks that a host can", h.Name, MaxLocal)
	}
	object := h.total / max(m.perObject, 1) % len(h.objects)
	m.Ranks = append(m.Ranks, Rank{Host: hostIndex, App: app, object: object, turn: h.ranks[object]})
	h.ranks[object]++
	h.total++
	return nil
}

// number sorts ranks, which come host by host, into the order of their numbers.
func (m *mapper) number(ranks []Rank, position map[int]int) {
	switch m.ranking() {
	case "fill":
		slices.SortStableFunc(ranks, func(a, b Rank) int { return cmp.Or(position[a.Host]-position[b.Host], a.object-b.object) })
	case "span":
		slices.SortStableFunc(ranks, func(a, b Rank) int { return a.turn - b.turn })
	case "node":
		var rounds [][]Rank
		seen := map[int]int{}
		for _, r := range ranks {
			if seen[r.Host] == len(rounds) {
				rounds = append(rounds, nil)
			}
			rounds[seen[r.Host]] = append(rounds[seen[r.Host]], r)
			seen[r.Host]++
		}
		copy(ranks, slices.Concat(rounds...))
	}
}

// open narrows a host to the cores that the job may use, and finds its objects.
func (m *mapper) open(h *host) error {
	if h.objects != nil {
		return nil
	}
	cores, err := pick(h.CPUs, m.unit(), m.CPUList)
	if err != nil {
		return fmt.Errorf("--cpu-list: on %s %w", h.Name, err)
	}
	h.CPUs = slices.Concat(cores...)
	h.objects = []hwtopo.Set{h.CPUs}
	if m.spread {
		h.objects = h.CPUs.Split(m.level)
	}
	h.ranks = make([]int, len(h.objects))
	return nil
}
