package coll

import (
	"math/bits"
	"slices"

	"github.com/covey-mpi/covey/internal/base/goruntime"
)

// Most algorithms move and combine whole blocks, so their steps for one size are those for another in
// proportion. Such a schedule is kept with its spans counted in blocks, and serves every size in its
// class. A call whose length is new then builds nothing.

// The classes double from the first to the last, as the limits in the tables of algorithms do.
const (
	leastClassBytes = 8
	lastClassBytes  = 128 << 10
)

// firstClassBytes is small for an operation that has a block for each rank, since short blocks add up.
func (s *Shape) firstClassBytes() int64 {
	if s.Operation >= ReduceScatterBlock && !s.Operation.Neighborly() {
		return leastClassBytes
	}
	return 256
}

// cache holds a communicator's schedules. A shape's hash chooses a set, in which a new schedule
// replaces the oldest. The zero cache is empty.
type cache struct{ *cacheTables }

// cacheTables is made at a communicator's first call, since many never make one.
type cacheTables struct {
	latest [Operations]*Schedule // the last that each operation has found in a set, or nil
	sets   []cacheSet
	// cutting has a bit for each operation and class whose algorithm was found to cut blocks.
	cutting [Operations]uint16
}

type cacheSet struct {
	schedules [4]*Schedule
	oldest    int
}

// A large communicator has fewer sets, since the schedule of an irregular call has a size for every rank.
const (
	cacheSets      = 16
	largeCacheSets = 4
	largeSize      = 1024
)

// setOf takes the Bytes of the schedule, which are not the call's if it scales.
func (c *cache) setOf(s *Shape, bytes int64) *cacheSet {
	key := uint64(bytes)<<24 + uint64(s.Root)<<5 + uint64(s.Operation)
	return &c.sets[key*0x9e3779b97f4a7c15>>60&uint64(len(c.sets)-1)]
}

// classBytes returns the largest size in the class of s, or 0 if no schedule that scales can serve s.
func (s *Shape) classBytes() int64 {
	if uint64(s.Bytes-1) >= lastClassBytes || s.Excess != 0 || s.Split != 0 ||
		s.Operation == ReduceScatter || s.Operation.Irregular() && s.Operation != Allgatherv {
		return 0
	}
	return max(int64(1)<<bits.Len64(uint64(s.Bytes-1)), s.firstClassBytes())
}

// Class returns the least and the most Bytes that one schedule may serve, along with those of s.
func (s *Shape) Class() (least, most int64) {
	most = s.classBytes()
	switch most {
	case 0:
		return s.Bytes, s.Bytes
	case s.firstClassBytes():
		return 1, most
	}
	return most/2 + 1, most
}

// serves compares the shapes field by field. A wider read of fields that have just been written would stall.
func (p *Schedule) serves(call *Call) bool {
	return p != nil && p.Operation == call.Operation && p.Root == call.Root && call.Bytes <= p.Bytes && call.Bytes >= p.leastBytes &&
		p.InPlace == call.InPlace && p.Excess == call.Excess && p.Commutes == call.Commutes && p.Split == call.Split &&
		p.CallsBack == call.CallsBack && (p.scales || p.Unit == call.Unit && (call.Blocks == nil || call.hasSizes(p.sizes)))
}

// hasSizes reports whether sizes is what appendSizes would give.
func (call *Call) hasSizes(sizes []int64) bool {
	if call.Operation != Allgatherv {
		return call.Operation != ReduceScatter || slices.Equal(sizes, call.Blocks.Sizes)
	}
	for i := range call.Blocks.Recv {
		if call.Blocks.Recv[i].Size() != sizes[i] {
			return false
		}
	}
	return true
}

// appendSizes appends the sizes of the call's schedule.
func (call *Call) appendSizes(sizes []int64) []int64 {
	if call.Operation == Allgatherv {
		for _, block := range call.Blocks.Recv {
			sizes = append(sizes, block.Size())
		}
		return sizes
	}
	if call.Operation == ReduceScatter {
		return append(sizes, call.Blocks.Sizes...)
	}
	return nil
}

// find returns the schedule of a call, or nil.
func (c *cache) find(call *Call) *Schedule {
	if c.cacheTables == nil {
		return nil
	}
	if p := c.latest[call.Operation]; p.serves(call) {
		return p
	}
	return c.search(call)
}

func (c *cache) search(call *Call) (p *Schedule) {
	if bytes := call.classBytes(); bytes != 0 {
		p = c.setOf(&call.Shape, bytes).find(call)
	}
	if p == nil {
		p = c.setOf(&call.Shape, call.Bytes).find(call)
	}
	goruntime.StoreRooted(&c.latest[call.Operation], p) // a set holds it, as it did the last until replace
	return p
}

func (set *cacheSet) find(call *Call) *Schedule {
	for _, p := range &set.schedules {
		if p.serves(call) {
			return p
		}
	}
	return nil
}

// add builds the schedule of a call, which is one that scales if its algorithm allows that.
func (c *cache) add(m Modules, ranks Participants, rank int, call *Call) *Schedule {
	if c.cacheTables == nil && ranks.Size > largeSize {
		c.cacheTables = &cacheTables{sets: make([]cacheSet, largeCacheSets)}
	} else if c.cacheTables == nil {
		c.cacheTables = &cacheTables{sets: make([]cacheSet, cacheSets)}
	}
	build := func(shape Shape) *Schedule {
		p := c.replace(&shape)
		p.rebuild(m, nil, ranks, rank, shape, call.appendSizes(p.sizes[:0]))
		return p
	}
	bytes := call.classBytes()
	if class := uint16(bytes / leastClassBytes); class&^c.cutting[call.Operation] != 0 {
		largest := call.Shape
		largest.Bytes, largest.Unit = bytes, min(call.Unit, 1)
		p := build(largest)
		if p.countInBlocks() {
			return p
		}
		p.leastBytes = bytes + 1 // so that it serves no call
		c.cutting[call.Operation] |= class
	}
	return build(call.Shape)
}

// countInBlocks makes p, which is for the largest size of a class, serve the whole class. It reports false
// unless that gives each size the messages that its own schedule has, which other ranks may be using.
func (p *Schedule) countInBlocks() bool {
	cut := func(s Span) bool {
		return s.Size > 0 && (p.Operation.Irregular() || s.Offset%p.Bytes != 0 || s.Size%p.Bytes != 0)
	}
	if p.err != nil || p.exact || slices.ContainsFunc(p.Steps, func(s Step) bool { return cut(s.Dst) || cut(s.A) || cut(s.B) }) {
		return false
	}
	for i := range p.Steps {
		for _, s := range [...]*Span{&p.Steps[i].Dst, &p.Steps[i].A, &p.Steps[i].B} {
			if s.Size >= 0 {
				s.Offset, s.Size = s.Offset/p.Bytes, s.Size/p.Bytes
			}
		}
	}
	p.scales, p.ScratchSize, p.sizes, p.Uneven = true, (p.ScratchSize+p.Bytes-1)/p.Bytes, nil, nil
	p.leastBytes, _ = p.Class()
	return true
}

// scale returns the factor that turns the spans and the ScratchSize of p into bytes, in a call with these Bytes.
func (p *Schedule) scale(bytes int64) int64 {
	if p.scales {
		return bytes
	}
	return 1
}

// replace returns where a new schedule goes, and leaves it to the caller to fill that in. The
// memory is that of the schedule that it replaces, unless a call still uses that one.
func (c *cache) replace(s *Shape) *Schedule {
	set := c.setOf(s, s.Bytes)
	slot := &set.schedules[set.oldest]
	set.oldest = (set.oldest + 1) % len(set.schedules)
	if *slot != nil {
		c.latest[(*slot).Operation] = nil
	}
	if *slot == nil || (*slot).users > 0 {
		*slot = &Schedule{}
	}
	return *slot
}
