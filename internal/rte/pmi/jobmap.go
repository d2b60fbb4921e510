package pmi

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"io"
	"maps"
	"slices"

	"github.com/covey-mpi/covey/internal/rte/hwtopo"
)

// Other launchers describe a job in different ways, and none gives a secret. So each rank publishes a
// span of itself. The first of every spanRadix spans reads the others and publishes them as one, until
// rank 0 has the whole job and publishes a jobMap. Each level takes a fence, which is why the radix is high.
const spanRadix = 256

type (
	// span describes consecutive ranks.
	span struct {
		Dialect   string
		Session   bool `json:",omitempty"` // a rank has taken its job's ID from the launcher's name for it
		Size      int
		Hosts     []hostInfo
		Placement Placement `json:",omitempty"` // of the ranks on Hosts
	}
	hostInfo struct {
		ID           uint64 // the same for ranks that can reach each other's local sockets
		CPUs         string
		Ranks, Quota int
	}
	jobMap struct {
		Job Job
		// Oversubscribed gives 1 in place of a host for each host that is, and else 0.
		Oversubscribed Placement
	}
)

func (c *external) exchangeJobMap() error {
	machine, err := hwtopo.Discover()
	if err != nil {
		return err
	}
	id := fnv.New64a()
	_, _ = io.WriteString(id, HostIdentity()) // it never fails
	return c.mapJob(hostInfo{id.Sum64(), hwtopo.FormatList(machine.CPUs.IDs()), 1, machine.Quota})
}

// mapJob sets c.job, with the help of all other ranks.
func (c *external) mapJob(host hostInfo) (err error) {
	rank, mine := int(c.self.Rank), span{Dialect: Dialect(), Session: c.session, Size: 1, Hosts: []hostInfo{host}}
	for width := 1; width < c.size && err == nil; width *= spanRadix {
		key := fmt.Sprint("span", width)
		if rank%width == 0 {
			err = c.publish(key, mine)
		} else {
			err = c.Fence()
		}
		if err == nil && rank%(width*spanRadix) == 0 {
			mine, err = c.joinSpans(mine, key, width)
		}
	}
	var m jobMap
	switch {
	case err != nil:
	case rank == 0:
		m = c.mapOf(mine)
		err = c.publish("job", m)
	default:
		err = c.Fence()
		if err == nil {
			err = c.read(0, "job", &m)
		}
	}
	if err != nil {
		return err
	}
	c.job = m.Job
	c.job.Oversubscribed = m.Oversubscribed.HostOf(c.job.HostOf(rank)) == 1
	return nil
}

// publish puts a value and passes the fence that makes it visible.
func (c *external) publish(key string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if err := c.Put(key, string(text)); err != nil {
		return err
	}
	return c.Fence()
}

func (c *external) read(rank int, key string, value any) error {
	text, err := c.service.Get(rank, key)
	if err == nil && json.Unmarshal([]byte(text), value) != nil {
		return fmt.Errorf("rank %d does not run on this version of Covey", rank)
	}
	return err
}

// joinSpans returns this rank's span joined with those that follow it, each of width ranks.
func (c *external) joinSpans(mine span, key string, width int) (span, error) {
	first, all := int(c.self.Rank), span{Dialect: mine.Dialect}
	var hostOf []int
	var cpus []map[int]bool // by host
	numbers := map[uint64]int{}
	for rank := first; rank < min(first+width*spanRadix, c.size); rank += width {
		theirs := mine
		if rank != first {
			theirs = span{}
			if err := c.read(rank, key, &theirs); err != nil {
				return span{}, err
			}
		}
		if err := CheckDialects(first, mine.Dialect, rank, theirs.Dialect); err != nil {
			return span{}, err
		}
		all.Session = all.Session || theirs.Session
		for _, h := range theirs.Hosts {
			if _, known := numbers[h.ID]; !known {
				numbers[h.ID] = len(all.Hosts)
				all.Hosts, cpus = append(all.Hosts, hostInfo{ID: h.ID, Quota: h.Quota}), append(cpus, map[int]bool{})
			}
			all.Hosts[numbers[h.ID]].Ranks += h.Ranks
			ids, _ := hwtopo.ParseList(h.CPUs) // FormatList wrote it
			for _, id := range ids {
				cpus[numbers[h.ID]][id] = true
			}
		}
		for place := range theirs.Size {
			hostOf = append(hostOf, numbers[theirs.Hosts[theirs.Placement.HostOf(place)].ID])
		}
	}
	for i := range all.Hosts {
		all.Hosts[i].CPUs = hwtopo.FormatList(slices.Sorted(maps.Keys(cpus[i])))
	}
	all.Size, all.Placement = len(hostOf), Place(hostOf)
	return all, nil
}

// mapOf is given the span of the whole job.
func (c *external) mapOf(all span) jobMap {
	job, oversubscribed := NewJob(c.size, false), make([]int, len(all.Hosts))
	job.Placement = all.Placement
	if all.Session {
		job.ID = c.namedID()
	}
	for i, h := range all.Hosts {
		if cpus, _ := hwtopo.ParseList(h.CPUs); h.Ranks > min(len(cpus), h.Quota) {
			oversubscribed[i], job.AnyOversubscribed = 1, true
		}
	}
	return jobMap{job, Place(oversubscribed)}
}
