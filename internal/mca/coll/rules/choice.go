// Package rules says which algorithm a collective call gets. It has Open MPI's names and numbers for
// the algorithms (choice.go), the built-in table (table.go), and Open MPI's rule files (file.go).
// The components share it. It imports coll and its algorithms.
package rules

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/mca/coll/algorithm"
)

// Choice is an algorithm of some operation, and its settings. A setting of 0 leaves it to the algorithm.
type Choice struct {
	Number  int   // from 1, or 0 for none
	Segment int64 // in bytes
	Fanout  int   // the number of chains
	Window  int   // the peers in flight
}

// segment is the usual size of the pieces of a large message: a few of them fit in a core's own cache.
const segment = 128 << 10

// named is an algorithm under Open MPI's name for it.
type named struct {
	name string
	make func(Choice) coll.Algorithm
	// kin says that this stands in for an algorithm that Covey lacks, or has under another name too.
	kin bool
	// serial says that the data of a bcast or a reduction passes through the ranks one after another.
	serial bool
	// segments are the sizes that are worth trying, beside the algorithm's own.
	segments []int64
}

func plain(name string, a coll.Algorithm) named {
	return named{name: name, make: func(Choice) coll.Algorithm { return a }}
}

func kin(n named) named {
	n.kin = true
	return n
}

func serial(n named) named {
	n.serial = true
	return n
}

// overTree names a bcast or a reduce. Its segments have the given size unless they are chosen.
func overTree(name string, over func(algorithm.Tree, int64) coll.Algorithm, tree algorithm.Tree, size int64, others ...int64) named {
	return named{name: name, segments: others, make: func(c Choice) coll.Algorithm { return over(tree, cmp.Or(c.Segment, size)) }}
}

func chains(over func(algorithm.Tree, int64) coll.Algorithm) named {
	return named{name: "chain", serial: true, make: func(c Choice) coll.Algorithm {
		return over(algorithm.Chains(cmp.Or(c.Fanout, 4)), cmp.Or(c.Segment, segment))
	}}
}

func segmented(name string, allreduce coll.Algorithm, size int64, others ...int64) named {
	return named{name: name, segments: others, make: func(c Choice) coll.Algorithm {
		return algorithm.AllreduceSegmented(allreduce, cmp.Or(c.Segment, size))
	}}
}

var scans = []named{plain("linear", algorithm.ScanLinear), plain("recursive_doubling", algorithm.ScanRecursiveDoubling)}

// algorithms are in the order of Open MPI's numbers. Those that it lacks come last.
var algorithms = [coll.Operations][]named{
	coll.Barrier: {
		plain("linear", algorithm.AllreduceTree(algorithm.Flat)),
		plain("double_ring", algorithm.BarrierDoubleRing),
		plain("recursive_doubling", algorithm.AllreduceRecursiveDoubling),
		plain("bruck", algorithm.BarrierBruck),
		kin(plain("two_proc", algorithm.BarrierBruck)),
		plain("tree", algorithm.AllreduceTree(algorithm.Binomial)),
	},
	coll.Bcast: {
		overTree("basic_linear", func(tree algorithm.Tree, _ int64) coll.Algorithm { return algorithm.Bcast(tree, 0) }, algorithm.Flat, 0),
		chains(algorithm.Bcast),
		serial(overTree("pipeline", algorithm.Bcast, algorithm.Chains(1), segment, 16<<10)),
		kin(overTree("split_binary_tree", algorithm.Bcast, algorithm.Binary, segment)),
		overTree("binary_tree", algorithm.Bcast, algorithm.Binary, 0, 16<<10, segment),
		overTree("binomial", algorithm.Bcast, algorithm.Binomial, 0),
		overTree("knomial", algorithm.Bcast, algorithm.Knomial(4), 0),
		plain("scatter_allgather", algorithm.BcastScatterAllgather(algorithm.AllgatherRecursiveDoubling)),
		serial(plain("scatter_allgather_ring", algorithm.BcastScatterAllgather(algorithm.AllgatherRing))),
	},
	coll.Reduce: {
		overTree("linear", func(tree algorithm.Tree, _ int64) coll.Algorithm { return algorithm.Reduce(tree, 0) }, algorithm.Flat, 0),
		chains(algorithm.Reduce),
		serial(overTree("pipeline", algorithm.Reduce, algorithm.Chains(1), segment, 16<<10)),
		overTree("binary", algorithm.Reduce, algorithm.Binary, 0, 16<<10, segment),
		overTree("binomial", algorithm.Reduce, algorithm.Binomial, 0),
		kin(overTree("in-order_binary", algorithm.Reduce, algorithm.Binary, 0)),
		plain("rabenseifner", algorithm.ReduceRabenseifner),
		overTree("knomial", algorithm.Reduce, algorithm.Knomial(4), 0),
	},
	coll.Allreduce: {
		plain("basic_linear", algorithm.AllreduceTree(algorithm.Flat)),
		plain("nonoverlapping", algorithm.AllreduceTree(algorithm.Binomial)),
		plain("recursive_doubling", algorithm.AllreduceRecursiveDoubling),
		serial(plain("ring", algorithm.AllreduceRing)),
		serial(segmented("segmented_ring", algorithm.AllreduceRing, segment)),
		segmented("rabenseifner", algorithm.AllreduceRabenseifner, 0, segment),
		kin(plain("allgather_reduce", algorithm.AllreduceRecursiveDoubling)),
		plain("circulant", algorithm.AllreduceCirculant),
	},
	coll.Scan:   scans,
	coll.Exscan: scans,
	coll.ReduceScatterBlock: {
		plain("basic_linear", algorithm.ReduceScatterNonoverlapping),
		kin(plain("recursive_doubling", algorithm.ReduceScatterButterfly)),
		plain("recursive_halving", algorithm.ReduceScatterRecursiveHalving),
		plain("butterfly", algorithm.ReduceScatterButterfly),
		plain("circulant", algorithm.ReduceScatterCirculant),
		plain("ring", algorithm.ReduceScatterRing),
		plain("pairwise", algorithm.ReduceScatterPairwise),
	},
	coll.ReduceScatter: {
		plain("non-overlapping", algorithm.ReduceScatterNonoverlapping),
		plain("recursive_halving", algorithm.ReduceScatterRecursiveHalving),
		plain("ring", algorithm.ReduceScatterRing),
		plain("butterfly", algorithm.ReduceScatterButterfly),
		plain("circulant", algorithm.ReduceScatterCirculant),
		plain("pairwise", algorithm.ReduceScatterPairwise),
	},
	coll.Gather: {
		plain("basic_linear", algorithm.GatherLinear),
		plain("binomial", algorithm.GatherBinomial),
		kin(plain("linear_sync", algorithm.GatherLinear)),
	},
	coll.Scatter: {
		plain("basic_linear", algorithm.ScatterLinear),
		plain("binomial", algorithm.ScatterBinomial),
		kin(plain("linear_nb", algorithm.ScatterLinear)),
	},
	coll.Allgather: {
		plain("linear", algorithm.AllgatherLinear),
		plain("bruck", algorithm.AllgatherBruck),
		plain("recursive_doubling", algorithm.AllgatherRecursiveDoubling),
		plain("ring", algorithm.AllgatherRing),
		kin(plain("neighbor", algorithm.AllgatherRing)),
		kin(plain("two_proc", algorithm.AllgatherDirect)),
		kin(plain("sparbit", algorithm.AllgatherBruck)),
		plain("direct-messaging", algorithm.AllgatherDirect),
	},
	coll.Allgatherv: {
		plain("default", algorithm.AllgathervPacked(algorithm.AllgatherLinear)),
		plain("bruck", algorithm.AllgathervPacked(algorithm.AllgatherBruck)),
		plain("ring", algorithm.AllgatherRing),
		kin(plain("neighbor", algorithm.AllgatherRing)),
		plain("two_proc", algorithm.AllgatherDirect),
		kin(plain("sparbit", algorithm.AllgathervPacked(algorithm.AllgatherBruck))),
	},
	coll.Alltoall: {
		plain("linear", algorithm.Alltoall(algorithm.Window)),
		plain("pairwise", algorithm.Alltoall(1)),
		plain("modified_bruck", algorithm.AlltoallBruck),
		{name: "linear_sync", make: func(c Choice) coll.Algorithm { return algorithm.Alltoall(cmp.Or(c.Window, 8)) }},
		kin(plain("two_proc", algorithm.Alltoall(algorithm.Window))),
	},
	coll.Alltoallv: {plain("basic_linear", algorithm.Alltoall(algorithm.Window)), plain("pairwise", algorithm.Alltoall(1))},
}

// Names returns those of an operation's algorithms, from number 1. It returns none if there is no choice.
func Names(o coll.Operation) (names []string) {
	for _, n := range algorithms[o] {
		names = append(names, n.name)
	}
	return names
}

// numberOf returns 0 for an unknown name.
func numberOf(o coll.Operation, name string) int {
	return slices.IndexFunc(algorithms[o], func(n named) bool { return n.name == name }) + 1
}

// Candidates returns the choices that differ from each other, for a search for the fastest.
func Candidates(o coll.Operation) (choices []Choice) {
	for i, n := range algorithms[o] {
		if !n.kin {
			choices = append(choices, Choice{Number: i + 1})
		}
		for _, size := range n.segments {
			choices = append(choices, Choice{Number: i + 1, Segment: size})
		}
	}
	return choices
}

// Algorithm returns that of an operation, or nil if c is none.
func (c Choice) Algorithm(o coll.Operation) coll.Algorithm {
	if c.Number == 0 {
		return nil
	}
	return algorithms[o][c.Number-1].make(c)
}

// Name returns the algorithm's name, followed by a slash and the segment size if there is one.
func (c Choice) Name(o coll.Operation) string {
	name := algorithms[o][c.Number-1].name
	if c.Segment != 0 {
		name += "/" + strconv.FormatInt(c.Segment, 10)
	}
	return name
}
