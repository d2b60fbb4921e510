// Package loggp times the real schedules of a collective call on a simulated cluster. The model is LogGP
// with an overhead for each byte, as in LogGOPSim, and with links that the ranks of a package or a host share.
package loggp

import (
	"math"

	"github.com/covey-mpi/covey/internal/mca/coll"
)

// Link is a way between two ranks. All times are in nanoseconds.
type Link struct {
	Latency float64 // L
	// A message takes the processor at each end for Overhead, and OverheadPerByte for each byte.
	Overhead, OverheadPerByte float64 // o, O
	// It takes the port at each end, which ranks share, for Gap, and GapPerByte for each byte.
	Gap, GapPerByte float64 // g, G
}

// The kinds of link. Each package has a port of the first two, and each host one of the third.
const (
	WithinPackage = iota
	BetweenPackages
	BetweenHosts
	linkKinds
)

// Costs are the parameters of the model.
type Costs struct {
	Links [linkKinds]Link
	// A message of more than Eager bytes starts a round trip later, and its send lasts until it is received.
	Eager float64
	// A copy or a reduction takes Step, and so much for each byte. That doubles above Cache bytes.
	Step, CopyPerByte, CombinePerByte, Cache float64
}

// Typical has round figures for a server with two packages on a 200 Gb/s network with RDMA.
var Typical = Costs{
	Links: [linkKinds]Link{
		WithinPackage:   {Latency: 60, Overhead: 40, OverheadPerByte: 0.05, GapPerByte: 0.005},
		BetweenPackages: {Latency: 150, Overhead: 40, OverheadPerByte: 0.05, Gap: 2, GapPerByte: 0.02},
		BetweenHosts:    {Latency: 1000, Overhead: 150, Gap: 20, GapPerByte: 0.04},
	},
	Eager: 32 << 10, Step: 5, CopyPerByte: 0.03, CombinePerByte: 0.04, Cache: 512 << 10,
}

// Cluster is hosts that are all alike, and are filled with ranks one after another.
type Cluster struct {
	Hosts, PerHost int
	// Packages divides the ranks of a host among at most two.
	Packages *coll.Partition
}

// Participants describes all the ranks.
func (c Cluster) Participants() coll.Participants {
	size := c.Hosts * c.PerHost
	return coll.Participants{Size: size, Hosts: coll.Blocked(size, c.PerHost, 0), Domains: c.Packages}
}

func (c Cluster) link(a, b int) uint8 {
	switch {
	case a/c.PerHost != b/c.PerHost:
		return BetweenHosts
	case c.Packages.Of(a%c.PerHost) != c.Packages.Of(b%c.PerHost):
		return BetweenPackages
	}
	return WithinPackage
}

// Call is a collective call on a cluster. All ranks enter it at time 0.
type Call struct {
	Costs
	Cluster
	// Schedule builds that of a rank. It may put the steps in the memory of spare.
	Schedule func(rank int, spare []coll.Step) *coll.Schedule
	// Exact rules out the two shortcuts of Time.
	Exact bool
}

// Time returns when the last rank leaves the call, or infinity if that is later than a limit.
//
// Two shortcuts keep calls with billions of messages within reach. If all hosts act alike, one of them is
// simulated, and receives what it sends. And if loops are long, their first turns are simulated, and then
// twice as many, which gives the time of a further turn.
func (c *Call) Time(limit float64) float64 {
	ends := []*coll.Schedule{c.Schedule(0, nil), c.Schedule(c.Hosts*c.PerHost-1, nil)}
	least := max(c.lowerBound(ends[0]), c.lowerBound(ends[1]))
	if least > limit {
		return math.Inf(1)
	}
	if c.hostsActAlike(ends[0]) {
		if time, ok := c.extrapolate(ends, true, limit); ok {
			return max(time, least)
		}
	}
	time, ok := c.extrapolate(ends, false, limit)
	if !ok {
		panic("the schedules do not fit together")
	}
	return max(time, least)
}

// lowerBound returns how long a rank keeps its processor busy, or its host's port with what it receives.
// The second turn of a loop stands for all turns but two.
func (c *Call) lowerBound(p *coll.Schedule) float64 {
	var processor, port float64
	add := func(t task, times float64) {
		switch link := &c.Links[t.link]; t.kind {
		case compute:
			processor += times * t.amount
		case send, receive:
			processor += times * (link.Overhead + t.amount*link.OverheadPerByte)
		}
		if t.kind == receive && t.link == BetweenHosts {
			port += times * t.amount * c.Links[BetweenHosts].GapPerByte
		}
	}
	for i := range p.Steps {
		step := &p.Steps[i]
		if step.Action != coll.RepeatStep {
			add(c.taskOf(p.Rank, step), 1)
			continue
		}
		second, third := p.Turn(step, 1, nil), p.Turn(step, 2, nil)
		for j := range second {
			t := c.taskOf(p.Rank, &second[j])
			if t.kind != compute && (len(third) != len(second) || third[j].Peer != second[j].Peer) { // other turns may have cheaper peers
				t.link, t.amount = WithinPackage, 0
			}
			add(t, float64(p.Turns(step)-2))
		}
	}
	return max(processor, port)
}

// hostsActAlike compares the number of messages on the first host, the last, and the one that would be simulated.
func (c *Call) hostsActAlike(first *coll.Schedule) bool {
	if c.Exact || c.Hosts < 8 || first.Operation.Rooted() || first.Operation == coll.Scan {
		return false
	}
	messages := func(rank int) (count int) {
		for _, s := range c.Schedule(rank, nil).Steps {
			if s.Action == coll.SendStep || s.Action == coll.RecvStep {
				count++
			}
		}
		return count
	}
	for _, i := range []int{0, c.PerHost - 1} {
		if own := messages(c.Hosts/4*c.PerHost + i); own != messages(i) || own != messages((c.Hosts-1)*c.PerHost+i) {
			return false
		}
	}
	return true
}

// mayShorten reports false for the loop in which a root serves one peer after another, since they do not loop.
func mayShorten(p *coll.Schedule, repeat *coll.Step) bool {
	second, third := p.Turn(repeat, 1, nil), p.Turn(repeat, 2, nil)
	return len(second) != 1 || len(third) != 1 || second[0].Peer == third[0].Peer
}

// A ring reaches its pace once data has passed through a whole host. On larger hosts than this, the link
// between them adds little to that pace.
const maxTurnsOfRing = 8

// extrapolate takes the schedules of the first and the last rank. It reports false if a message or a receive is left over.
func (c *Call) extrapolate(ends []*coll.Schedule, oneHost bool, limit float64) (float64, bool) {
	s := &simulation{Call: c, count: c.Hosts * c.PerHost}
	if oneHost {
		s.first, s.count = c.Hosts/4*c.PerHost, c.PerHost
	}
	// A pipeline repeats from its first turn. An all-to-all does so from window to window.
	budget, fewest := 300_000, 64
	if ends[0].Operation.Rooted() || s.count > 4096 {
		budget, fewest = 30_000, 2
	}
	turns := 0
	for _, p := range ends {
		for i := range p.Steps {
			if step := &p.Steps[i]; step.Action == coll.RepeatStep && !c.Exact && mayShorten(p, step) {
				turns = max(turns, p.Turns(step))
			}
		}
	}
	if turns >= s.count/2 && c.PerHost <= maxTurnsOfRing {
		fewest = max(fewest, c.PerHost)
	}
	divisor := 1
	for turns/divisor*s.count > budget && (turns+1)/(4*divisor) >= fewest {
		divisor *= 2
	}
	if divisor >= 4 {
		shortest := 2 * divisor * fewest
		half, ok := s.run(2*divisor, shortest, limit)
		if ok && math.IsInf(half, 1) {
			return half, true
		}
		if whole, alsoOK := s.run(divisor, shortest, math.Inf(1)); ok && alsoOK {
			return whole + (whole-half)*float64(2*divisor-2), true
		}
	}
	return s.run(1, 0, limit)
}
