package profile

import (
	"math"
	"slices"
	"sort"

	"github.com/covey-mpi/covey/internal/tools/trace"
)

// hostClock relates a host's clock to mpirun's. The zero value is mpirun's own.
type hostClock struct {
	skews   []trace.Skew
	differs bool  // some skew rules out that it is the same clock, as it is in a container
	shift   int64 // a correction to the skews, so that no message arrives before it leaves
}

func (c *hostClock) add(s trace.Skew) {
	c.skews = append(c.skews, s)
	c.differs = c.differs || s.Least > 0 || s.Most < 0
}

func middle(s trace.Skew) int64 { return s.Least + (s.Most-s.Least)/2 }

// convert returns mpirun's time for a reading. It interpolates between the two nearest skews.
func (c *hostClock) convert(reading int64) int64 {
	if !c.differs {
		return reading + c.shift
	}
	i := sort.Search(len(c.skews), func(i int) bool { return c.skews[i].At > reading })
	before, after := c.skews[max(i-1, 0)], c.skews[min(i, len(c.skews)-1)]
	skew := middle(before)
	if after.At > before.At {
		skew += int64(float64(middle(after)-skew) * float64(reading-before.At) / float64(after.At-before.At))
	}
	return reading + skew + c.shift
}

// sampledArrows is about how many arrows between hosts are kept in memory to check the clocks.
const sampledArrows = 1 << 18

// respectCausality shifts the hosts' clocks as little as it takes for messages to arrive after
// they leave. The skews are measured over the launcher's links, whose two directions can differ
// by more than a fast network's latency.
func (p *Profile) respectCausality() error {
	if !slices.ContainsFunc(p.clocks, func(c hostClock) bool { return c.differs }) {
		return nil
	}
	if settled, err := p.shiftClocks(); settled || err != nil {
		return err
	}
	// What looked like drift may have been a busy link.
	measured := slices.Clone(p.clocks)
	for host := range p.clocks {
		p.clocks[host].removeDrift()
	}
	settled, err := p.shiftClocks()
	if !settled {
		p.clocks = measured
	}
	return err
}

// removeDrift replaces the skews with one constant skew, if one fits them all.
func (c *hostClock) removeDrift() {
	all := trace.Skew{Least: math.MinInt64, Most: math.MaxInt64}
	for _, s := range c.skews {
		all.Least, all.Most = max(all.Least, s.Least), min(all.Most, s.Most)
	}
	if c.differs && all.Least <= all.Most {
		c.skews = []trace.Skew{all}
	}
}

// shiftClocks is Bellman and Ford's relaxation. It settles within a round for each host, unless
// no shifts will do.
func (p *Profile) shiftClocks() (settled bool, err error) {
	quickest, err := p.quickestTrips()
	shifts := make([]int64, len(p.clocks))
	for round := 0; round <= len(shifts) && !settled; round++ {
		settled = true
		for hosts, trip := range quickest {
			if need := shifts[hosts[0]] - trip; shifts[hosts[1]] < need {
				shifts[hosts[1]], settled = need, false
			}
		}
	}
	for host := 0; host < len(shifts) && settled; host++ {
		p.clocks[host].shift = shifts[host]
	}
	return settled, err
}

// quickestTrips returns the least time that a message seems to take from one host to another.
func (p *Profile) quickestTrips() (map[[2]int]int64, error) {
	type sighting struct {
		host int
		time int64
	}
	oneIn := uint64(p.spooled/trace.RecordSize/sampledArrows) + 1
	seen, quickest := map[uint64]sighting{}, map[[2]int]int64{}
	for _, r := range p.processes {
		err := p.walk(r, func(*trace.Record, []trace.Record) {}, func(e arrowEnd) {
			if e.id%oneIn != 0 {
				return
			}
			from, to := seen[e.id], sighting{r.host, p.clocks[r.host].convert(e.time)}
			if _, paired := seen[e.id]; !paired {
				seen[e.id] = to
				return
			}
			delete(seen, e.id)
			if !e.head {
				from, to = to, from
			}
			hosts := [2]int{from.host, to.host}
			if trip, known := quickest[hosts]; from.host != to.host && (!known || to.time-from.time-1 < trip) {
				quickest[hosts] = to.time - from.time - 1
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return quickest, nil
}
