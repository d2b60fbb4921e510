package mapping

import (
	"cmp"
	"errors"
	"fmt"
)

// room is all that a pool offers on one host.
type room struct {
	Offer
	used int
}

func (m *mapper) roomsOf(pool *Pool) ([]*room, error) {
	if rooms, ok := m.rooms[pool]; ok {
		return rooms, nil
	}
	var rooms []*room
	byHost := map[int]*room{}
	for _, offer := range pool.Offers {
		h := m.hosts[offer.Host]
		if err := m.open(h); err != nil {
			return nil, err
		}
		if m.noLocal && offer.Host == 0 {
			continue
		}
		r := byHost[offer.Host]
		if r == nil {
			r = &room{Offer: Offer{Host: offer.Host}}
			byHost[offer.Host], rooms = r, append(rooms, r)
		}
		slots := offer.Slots
		if slots == 0 {
			slots = max(min(len(h.CPUs.Split(m.unit())), h.Quota)/max(m.cores, 1), 1)
			slots = min(slots, cmp.Or(offer.MaxSlots, slots))
		}
		r.Slots += slots
		r.MaxSlots += offer.MaxSlots
		m.Slots += slots
		m.HostSlots[offer.Host] += slots
	}
	if len(rooms) == 0 {
		return nil, errors.New("nolocal leaves no host to run on")
	}
	m.rooms[pool] = rooms
	return rooms, nil
}

// deal returns how many of an app's ranks go to each room.
func (m *mapper) deal(app App, rooms []*room) ([]int, error) {
	d := dealer{counts: make([]int, len(rooms)), left: cmp.Or(app.Ranks, MaxRanks+1)} // one too many is refused
	free := func(i int) int { return rooms[i].Slots - rooms[i].used }
	allowed := func(i int) int { return cmp.Or(rooms[i].MaxSlots, MaxLocal) - rooms[i].used }
	objects := func(i int) int { return len(m.hosts[rooms[i].Host].objects) }
	one := func(int) int { return 1 }
	strict := app.Pool.Strict && !m.Oversubscribe
	switch m.order {
	case byPattern:
		pattern := func(i int) int { return m.perObject*objects(i) - rooms[i].used }
		if d.rounds(pattern, pattern); app.Ranks != 0 && d.left > 0 {
			return nil, fmt.Errorf("%d ranks do not fit %d to each %v, which has room for %d", app.Ranks, m.perObject, m.level, app.Ranks-d.left)
		}
		for i, n := range d.counts {
			if limit := allowed(i); n > limit || strict && n > free(i) {
				return nil, fmt.Errorf("%d ranks are too many for %s, which has %d slots%s",
					n, m.hosts[rooms[i].Host].Name, rooms[i].Slots, hint(n <= limit))
			}
		}
		return d.counts, nil
	case byNode:
		d.rounds(one, free)
	case bySpan:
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

type dealer struct {
	counts []int
	left   int
}

// rounds goes round the rooms, giving each a step more, until it has none left or all are at their limit.
func (d *dealer) rounds(step, limit func(room int) int) {
	for before := -1; d.left != before; {
		before = d.left
		for i := range d.counts {
			n := max(min(step(i), limit(i)-d.counts[i], d.left), 0)
			d.counts[i] += n
			d.left -= n
		}
	}
}
