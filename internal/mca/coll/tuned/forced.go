package tuned

import (
	"cmp"
	"fmt"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/mca/coll/algorithm"
)

// choice is an algorithm under Open MPI's name for it or for its nearest kin.
type choice struct {
	name      string
	algorithm coll.Algorithm
}

// forcing is the parameters that force the algorithm of one operation.
type forcing struct {
	operation coll.Operation
	// choices returns the algorithms for a segment size, in Open MPI's order, from number 1.
	choices            func(size int64) []choice
	algorithm, segment *param.Param
}

var forcings = []forcing{
	force(coll.Barrier, []choice{
		{"linear", algorithm.AllreduceTree(algorithm.Flat)},
		{"double_ring", algorithm.BarrierDoubleRing},
		{"recursive_doubling", algorithm.AllreduceRecursiveDoubling},
		{"bruck", algorithm.BarrierBruck},
		{"two_proc", algorithm.BarrierBruck},
		{"tree", algorithm.AllreduceTree(algorithm.Binomial)},
	}),
	forceSegmented(coll.Bcast, func(size int64) []choice {
		return []choice{
			{"basic_linear", algorithm.Bcast(algorithm.Flat, 0)},
			{"chain", algorithm.Bcast(algorithm.Chains(4), cmp.Or(size, segment))},
			{"pipeline", algorithm.Bcast(algorithm.Chains(1), cmp.Or(size, segment))},
			{"split_binary_tree", algorithm.Bcast(algorithm.Binary, cmp.Or(size, segment))},
			{"binary_tree", algorithm.Bcast(algorithm.Binary, size)},
			{"binomial", algorithm.Bcast(algorithm.Binomial, size)},
			{"knomial", algorithm.Bcast(algorithm.Knomial(4), size)},
			{"scatter_allgather", algorithm.BcastScatterAllgather(algorithm.AllgatherRecursiveDoubling)},
			{"scatter_allgather_ring", algorithm.BcastScatterAllgather(algorithm.AllgatherRing)},
		}
	}),
	forceSegmented(coll.Reduce, func(size int64) []choice {
		return []choice{
			{"linear", algorithm.Reduce(algorithm.Flat, 0)},
			{"chain", algorithm.Reduce(algorithm.Chains(4), cmp.Or(size, segment))},
			{"pipeline", algorithm.Reduce(algorithm.Chains(1), cmp.Or(size, segment))},
			{"binary", algorithm.Reduce(algorithm.Binary, size)},
			{"binomial", algorithm.Reduce(algorithm.Binomial, size)},
			{"in-order_binary", algorithm.Reduce(algorithm.Binary, size)},
			{"rabenseifner", algorithm.ReduceRabenseifner},
		}
	}),
	forceSegmented(coll.Allreduce, func(size int64) []choice {
		return []choice{
			{"basic_linear", algorithm.AllreduceTree(algorithm.Flat)},
			{"nonoverlapping", algorithm.AllreduceTree(algorithm.Binomial)},
			{"recursive_doubling", algorithm.AllreduceRecursiveDoubling},
			{"ring", algorithm.AllreduceRing},
			{"segmented_ring", algorithm.AllreduceSegmented(algorithm.AllreduceRing, cmp.Or(size, segment))},
			{"rabenseifner", algorithm.AllreduceSegmented(algorithm.AllreduceRabenseifner, size)},
		}
	}),
	force(coll.Scan, scans),
	force(coll.Exscan, scans),
	force(coll.ReduceScatterBlock, []choice{
		{"basic_linear", algorithm.ReduceScatterNonoverlapping},
		{"recursive_doubling", algorithm.ReduceScatterButterfly},
		{"recursive_halving", algorithm.ReduceScatterRecursiveHalving},
		{"butterfly", algorithm.ReduceScatterButterfly},
		{"circulant", algorithm.ReduceScatterCirculant},
	}),
	force(coll.ReduceScatter, []choice{
		{"non-overlapping", algorithm.ReduceScatterNonoverlapping},
		{"recursive_halving", algorithm.ReduceScatterRecursiveHalving},
		{"ring", algorithm.ReduceScatterRing},
		{"butterfly", algorithm.ReduceScatterButterfly},
		{"circulant", algorithm.ReduceScatterCirculant},
	}),
	force(coll.Gather, []choice{
		{"basic_linear", algorithm.GatherLinear},
		{"binomial", algorithm.GatherBinomial},
		{"linear_sync", algorithm.GatherLinear},
	}),
	force(coll.Scatter, []choice{
		{"basic_linear", algorithm.ScatterLinear},
		{"binomial", algorithm.ScatterBinomial},
		{"linear_nb", algorithm.ScatterLinear},
	}),
	force(coll.Allgather, []choice{
		{"linear", algorithm.AllgatherLinear},
		{"bruck", algorithm.AllgatherBruck},
		{"recursive_doubling", algorithm.AllgatherRecursiveDoubling},
		{"ring", algorithm.AllgatherRing},
		{"neighbor", algorithm.AllgatherRing},
		{"two_proc", algorithm.AllgatherDirect},
		{"sparbit", algorithm.AllgatherBruck},
	}),
	force(coll.Allgatherv, []choice{
		{"default", algorithm.AllgathervPacked(algorithm.AllgatherLinear)},
		{"bruck", algorithm.AllgathervPacked(algorithm.AllgatherBruck)},
		{"ring", algorithm.AllgatherRing},
		{"neighbor", algorithm.AllgatherRing},
		{"two_proc", algorithm.AllgatherDirect},
		{"sparbit", algorithm.AllgathervPacked(algorithm.AllgatherBruck)},
	}),
	force(coll.Alltoall, []choice{
		{"linear", algorithm.Alltoall(algorithm.Window)},
		{"pairwise", algorithm.Alltoall(1)},
		{"modified_bruck", algorithm.AlltoallBruck},
		{"linear_sync", algorithm.Alltoall(1)},
		{"two_proc", algorithm.Alltoall(algorithm.Window)},
	}),
	force(coll.Alltoallv, []choice{{"basic_linear", algorithm.Alltoall(algorithm.Window)}, {"pairwise", algorithm.Alltoall(1)}}),
}

var scans = []choice{{"linear", algorithm.ScanLinear}, {"recursive_doubling", algorithm.ScanRecursiveDoubling}}

func force(operation coll.Operation, choices []choice) forcing {
	forced := &param.Param{
		Name: fmt.Sprintf("coll_tuned_%v_algorithm", operation), Type: param.Enum, Default: "ignore", Choices: []string{"ignore"},
		Level: param.TunerDetail, Scope: param.AllEqual,
		Help: fmt.Sprintf("The algorithm of every %v, or ignore to choose by the sizes of the communicator and the data.", operation),
	}
	for _, c := range choices {
		forced.Choices = append(forced.Choices, c.name)
	}
	return forcing{operation: operation, choices: func(int64) []choice { return choices }, algorithm: forced}
}

func forceSegmented(operation coll.Operation, choices func(size int64) []choice) forcing {
	f := force(operation, choices(0))
	f.choices, f.segment = choices, &param.Param{
		Name: f.algorithm.Name + "_segmentsize", Type: param.Size, Default: "0", Max: 1 << 30, Level: param.TunerDetail, Scope: param.AllEqual,
		Help: fmt.Sprintf("Bytes in each segment of a forced %v algorithm that works in segments, or 0 for its own choice.", operation),
	}
	return f
}

func forcingParams() (params []*param.Param) {
	for _, f := range forcings {
		params = append(params, f.algorithm)
		if f.segment != nil {
			params = append(params, f.segment)
		}
	}
	return params
}

// chosen returns the forced algorithm, or nil.
func (f forcing) chosen(params *param.Registry) coll.Algorithm {
	number, size := params.Int(f.algorithm), 0
	if number == 0 {
		return nil
	}
	if f.segment != nil {
		size = params.Int(f.segment)
	}
	return f.choices(int64(size))[number-1].algorithm
}
