package tuned

import (
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/mca/coll/algorithm"
)

// rule gives the algorithm for calls of up to so many ranks and bytes. Zero means any number.
type rule struct {
	ranks     int
	bytes     int64
	algorithm coll.Algorithm
}

func firstFit(rules []rule, ranks int, bytes int64) coll.Algorithm {
	for _, r := range rules {
		if (r.ranks == 0 || ranks <= r.ranks) && (r.bytes == 0 || bytes <= r.bytes) {
			return r.algorithm
		}
	}
	return nil
}

// segment is the size of the pieces of a large message: a few of them fit in a core's own cache.
const segment = 128 << 10

// fewRanksRules are for fewer ranks than the table of package rules has, and for the operations that it
// lacks. Those of an operation whose sizes only one rank knows must not name bytes.
var fewRanksRules = [coll.Operations][]rule{
	coll.Barrier: {{0, 0, algorithm.BarrierBruck}},
	coll.Bcast:   {{0, 0, algorithm.Bcast(algorithm.Flat, 0)}},
	coll.Reduce: {
		{2, 0, algorithm.Reduce(algorithm.Flat, segment)},
		{0, 64 << 10, algorithm.Reduce(algorithm.Binomial, 0)},
		{0, 4 << 20, algorithm.ReduceRabenseifner},
		{0, 0, algorithm.Reduce(algorithm.Binary, segment)},
	},
	coll.Allreduce: {
		{0, 8 << 10, algorithm.AllreduceRecursiveDoubling},
		{2, 0, algorithm.AllreduceSegmented(algorithm.AllreduceRabenseifner, 2*segment)},
		{0, 512 << 10, algorithm.AllreduceRabenseifner},
		{0, 0, algorithm.AllreduceSegmented(algorithm.AllreduceRing, segment)},
	},
	coll.Scan:               {{0, 0, algorithm.ScanRecursiveDoubling}},
	coll.Exscan:             {{0, 0, algorithm.ScanRecursiveDoubling}},
	coll.ReduceScatterBlock: {{0, 0, algorithm.ReduceScatterPairwise}},
	coll.ReduceScatter:      {{0, 0, algorithm.ReduceScatterPairwise}},
	coll.Gather:             {{0, 0, algorithm.GatherLinear}},
	coll.Gatherv:            {{0, 0, algorithm.GatherLinear}},
	coll.Scatter:            {{0, 0, algorithm.ScatterLinear}},
	coll.Scatterv:           {{0, 0, algorithm.ScatterLinear}},
	coll.Allgather:          {{0, 0, algorithm.AllgatherDirect}},
	coll.Allgatherv:         {{0, 0, algorithm.AllgatherDirect}},
	coll.Alltoall:           {{0, 256 << 10, algorithm.Alltoall(algorithm.Window)}, {0, 0, algorithm.Alltoall(1)}},
	coll.Alltoallv:          {{0, 0, algorithm.Alltoall(algorithm.Window)}},
}

// oversubscribedRules come first where ranks take turns on their cores. Each round of messages then costs
// a pass of the scheduler and little runs in parallel, so few rounds and few messages win.
var oversubscribedRules = [coll.Operations][]rule{
	coll.Barrier: {{2, 0, algorithm.BarrierBruck}, {0, 0, algorithm.AllreduceTree(wide)}},
	coll.Bcast:   {{0, 0, algorithm.Bcast(wide, 0)}},
	coll.Reduce:  {{0, 0, algorithm.Reduce(wide, 0)}},
	coll.Allreduce: {
		{2, 8 << 10, algorithm.AllreduceRecursiveDoubling},
		{0, 64 << 10, algorithm.AllreduceTree(wide)},
		{0, 0, algorithm.AllreduceRabenseifner},
	},
	coll.ReduceScatterBlock: {{0, 4 << 10, algorithm.ReduceScatterNonoverlapping}},
	coll.ReduceScatter:      {{0, 4 << 10, algorithm.ReduceScatterNonoverlapping}},
	coll.Gather:             {{64, 0, algorithm.GatherLinear}},
	coll.Scatter:            {{64, 0, algorithm.ScatterLinear}},
	coll.Allgather:          {{2, 0, algorithm.AllgatherDirect}, {64, 1 << 10, algorithm.AllgatherLinear}, {64, 0, algorithm.AllgatherDirect}},
	coll.Allgatherv:         {{64, 1 << 10, algorithm.AllgathervPacked(nil)}, {64, 0, algorithm.AllgatherDirect}},
	coll.Alltoall:           {{32, 0, algorithm.Alltoall(algorithm.Window)}},
}

var wide = algorithm.Knomial(32)
