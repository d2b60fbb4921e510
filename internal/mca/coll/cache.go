package coll

import "slices"

// cache holds a communicator's schedules. A shape's hash chooses a set, in which a new schedule
// replaces the oldest. The zero cache is empty.
type cache struct {
	latest *Schedule // that of the last call through Start
	sets   []cacheSet
}

type cacheSet struct {
	schedules [4]*Schedule
	oldest    int
}

// A large communicator has fewer sets, since a schedule may have steps for every rank.
const (
	cacheSets      = 16
	largeCacheSets = 4
	largeSize      = 1024
)

func (c *cache) setOf(s *Shape) *cacheSet {
	key := uint64(s.Bytes)<<24 + uint64(s.Root)<<5 + uint64(s.Operation)
	return &c.sets[key*0x9e3779b97f4a7c15>>60&uint64(len(c.sets)-1)]
}

// serves compares the shapes field by field. A wider read of fields that have just been written would stall.
func (p *Schedule) serves(call *Call) bool {
	return p != nil && p.Bytes == call.Bytes && p.Operation == call.Operation && p.Root == call.Root && p.Unit == call.Unit &&
		p.InPlace == call.InPlace && p.Excess == call.Excess && p.Commutes == call.Commutes && p.Split == call.Split &&
		p.CallsBack == call.CallsBack && (call.Blocks == nil || slices.Equal(p.Sizes, call.Blocks.Sizes))
}

// find returns the schedule of a call, or nil.
func (c *cache) find(call *Call) *Schedule {
	if c.latest.serves(call) {
		return c.latest
	}
	if c.sets == nil {
		return nil
	}
	for _, p := range &c.setOf(&call.Shape).schedules {
		if p.serves(call) {
			return p
		}
	}
	return nil
}

// replace returns where a new schedule goes, and leaves it to the caller to fill that in. The
// memory is that of the schedule that it replaces, unless a call still uses that one.
func (c *cache) replace(s *Shape, ranks int) *Schedule {
	if c.sets == nil && ranks > largeSize {
		c.sets = make([]cacheSet, largeCacheSets)
	} else if c.sets == nil {
		c.sets = make([]cacheSet, cacheSets)
	}
	set := c.setOf(s)
	slot := &set.schedules[set.oldest]
	set.oldest = (set.oldest + 1) % len(set.schedules)
	if *slot == nil || (*slot).users > 0 {
		*slot = &Schedule{}
	}
	return *slot
}
