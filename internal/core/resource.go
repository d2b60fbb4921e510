package core

import (
	"cmp"
	"slices"
	"strings"

	"github.com/covey-mpi/covey/internal/data/group"
	"github.com/covey-mpi/covey/internal/rte/hwtopo"
)

// host returns a number that the ranks of c on this host share. It leaves the low 16 bits clear.
func (c *Comm) host() int64 {
	if c.p.Spans {
		return int64(c.instance.peers.Locality() >> 17 << 16)
	}
	return int64(c.instance.Job().HostOf(int(c.instance.Proc().Rank))) << 16
}

// SplitByHost is Split with a color for each host.
func (c *Comm) SplitByHost(key int) (*Comm, error) {
	return c.splitWithin(true, c.host(), key, c.Inter())
}

// SplitByGroup is Split with a color for each first member of a group.
func (c *Comm) SplitByGroup(g *group.Group, key int) (*Comm, error) {
	return c.split(int64(g.Proc(0).Job)<<32|int64(g.Proc(0).Rank), key, c.Inter())
}

// SplitByResource is Split with a color for each instance of a type of hardware, by hwloc's name.
// It returns nil to a rank that is not confined to one, and for an unknown type.
func (c *Comm) SplitByResource(kind string, key int) (*Comm, error) {
	return c.splitByResource(kind, key, Undefined)
}

// SplitByResourceOrAlone is SplitByResource, but a rank that is not confined gets a color of its own.
func (c *Comm) SplitByResourceOrAlone(kind string, key int) (*Comm, error) {
	const pastAnyIndex = 1 << 15
	return c.splitByResource(kind, key, int64(c.Rank())<<16|pastAnyIndex)
}

func (c *Comm) splitByResource(kind string, key int, color int64) (*Comm, error) {
	if strings.EqualFold(kind, "Machine") {
		return c.SplitByHost(key)
	}
	resources, err := hwtopo.Confinement()
	for _, r := range resources {
		if strings.EqualFold(kind, r.Type) && r.Index >= 0 {
			color = c.host() | int64(r.Index)
		}
	}
	fresh, splitErr := c.splitWithin(true, color, key, c.Inter())
	return fresh, cmp.Or(err, splitErr)
}

// SplitByHardware splits by the widest type of hardware that divides c, and names it. It returns
// nil if there is none, or if this rank is not confined to one instance of it.
func (c *Comm) SplitByHardware(key int) (fresh *Comm, kind string, err error) {
	host, err := c.SplitByHost(key)
	if host == nil || host.whole().Size() < c.whole().Size() {
		return host, "Machine", err
	}
	defer func() { err = cmp.Or(err, host.Free()) }()
	resources, err := hwtopo.Confinement()
	var mine [16]int32
	for level, r := range resources {
		mine[level] = int32(r.Index)
	}
	c.instance.engine.Lock()
	all, shareErr := shareLocked(host, mine)
	c.unlock()
	if err = cmp.Or(err, shareErr); err != nil {
		return nil, "", err
	}
	for level, r := range resources {
		if slices.ContainsFunc(all, func(theirs [16]int32) bool { return theirs[level] != mine[level] }) {
			fresh, err = host.SplitByResource(r.Type, 0)
			return fresh, r.Type, err
		}
	}
	return nil, "", nil
}
