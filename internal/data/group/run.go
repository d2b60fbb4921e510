package group

import (
	"slices"

	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// The functions here take no time per member, if the groups consist of a few runs.

// maxRuns bounds the time of Group.Proc. A group of more runs lists its members.
const maxRuns = 8

// Run is evenly spaced ranks of one job. It has no pointer, so it can be sent as it lies in memory.
type Run struct {
	First  pmi.Proc
	Stride int32 // it means nothing if Size is 1
	Size   int32
}

// Proc returns the member with an index.
func (r Run) Proc(index int) pmi.Proc {
	return pmi.Proc{Job: r.First.Job, Rank: r.First.Rank + uint32(index)*uint32(r.Stride)}
}

// Index returns that of p, or -1 if it is no member.
func (r Run) Index(p pmi.Proc) int {
	index := int64(p.Rank) - int64(r.First.Rank)
	if r.Size > 1 {
		index /= int64(r.Stride)
	}
	if index < 0 || index >= int64(r.Size) || r.Proc(int(index)) != p {
		return -1
	}
	return int(index)
}

// Bounds returns the lowest and the highest rank in the job that members have.
func (r Run) Bounds() (low, high int) {
	first, last := int(r.First.Rank), int(r.Proc(int(r.Size)-1).Rank)
	return min(first, last), max(first, last)
}

// covers reports true only if r has every member of other.
func (r Run) covers(other Run) bool {
	return r.Index(other.First) >= 0 && r.Index(other.Proc(int(other.Size)-1)) >= 0 && (other.Size == 1 || other.Stride%r.Stride == 0)
}

// avoids reports true only if the runs share no member.
func (r Run) avoids(other Run) bool {
	low, high := r.Bounds()
	otherLow, otherHigh := other.Bounds()
	interleaved := r.Size > 1 && other.Stride%r.Stride == 0 && (otherLow-low)%int(r.Stride) != 0
	return r.First.Job != other.First.Job || high < otherLow || otherHigh < low || interleaved
}

// head returns the first run of a group that has no list.
func (g *Group) head() Run {
	size := g.size
	if g.rest != nil {
		size -= g.rest.size
	}
	return Run{g.first, int32(g.stride), int32(size)}
}

// appendRun adds r to runs. It lengthens the last one instead if r continues that.
func appendRun(runs []Run, r Run) []Run {
	if len(runs) == 0 {
		return append(runs, r)
	}
	joined := runs[len(runs)-1]
	if joined.Size == 1 {
		joined.Stride = int32(r.First.Rank - joined.First.Rank)
	}
	if joined.Proc(int(joined.Size)) != r.First || r.Size > 1 && r.Stride != joined.Stride {
		return append(runs, r)
	}
	joined.Size += r.Size
	return append(runs[:len(runs)-1], joined)
}

// Runs returns the members in order, in a new slice.
func (g *Group) Runs() (runs []Run) {
	for _, p := range g.procs {
		runs = appendRun(runs, Run{First: p, Size: 1})
	}
	for part := g; g.procs == nil && part != nil && part.size > 0; part = part.rest {
		runs = append(runs, part.head())
	}
	return runs
}

// FromRuns is the inverse of Runs.
func FromRuns(runs []Run) (g Group) {
	if len(runs) > maxRuns {
		for _, r := range runs {
			for i := range int(r.Size) {
				g.procs = append(g.procs, r.Proc(i))
			}
		}
		return Of(g.procs)
	}
	for _, r := range slices.Backward(runs) {
		longer := Group{first: r.First, stride: uint32(r.Stride), size: int(r.Size) + g.size}
		if g.size > 0 {
			longer.rest = new(g)
		}
		g = longer
	}
	return g
}

// Concat is Union for groups that share no member.
func (g *Group) Concat(other *Group) Group {
	runs := g.Runs()
	for _, r := range other.Runs() {
		runs = appendRun(runs, r)
	}
	return FromRuns(runs)
}

// Contains reports whether every member of other is in g.
func (g *Group) Contains(other *Group) bool {
	if g.size < other.size {
		return false
	}
	_, lacks := g.find(other, false)
	return !lacks
}

// Shared returns a process that is in both groups, if there is one.
func (g *Group) Shared(other *Group) (pmi.Proc, bool) { return g.find(other, true) }

// find returns the first member of other that is in g, or the first that is not.
func (g *Group) find(other *Group, inside bool) (pmi.Proc, bool) {
	rankOf := g.Index()
	for _, r := range other.Runs() {
		covered, avoided := false, g.procs == nil
		for part := g; g.procs == nil && part != nil; part = part.rest {
			covered, avoided = covered || part.head().covers(r), avoided && part.head().avoids(r)
		}
		if inside && avoided || !inside && covered {
			continue
		}
		for i := range int(r.Size) {
			if rankOf(r.Proc(i)) >= 0 == inside {
				return r.Proc(i), true
			}
		}
	}
	return pmi.Proc{}, false
}
