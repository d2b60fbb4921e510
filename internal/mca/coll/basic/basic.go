// Package basic is the coll component with the simplest algorithm for every operation.
package basic

import (
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/mca/coll/algorithm"
)

var priority = coll.Priority("basic", "10")

// Component describes the component. It does the work of three more of Open MPI's, which lists name.
var Component = &coll.Component{
	Component: param.Component{Name: "basic", Params: []*param.Param{priority}},
	Open: func(params *param.Registry) (param.Offer[coll.Module], error) {
		return param.Offer[coll.Module]{Module: module{}, Priority: params.Int(priority)}, nil
	},
}

var algorithms = [coll.Operations]coll.Algorithm{
	coll.Barrier:            algorithm.AllreduceTree(algorithm.Flat),
	coll.Bcast:              algorithm.Bcast(algorithm.Flat, 0),
	coll.Reduce:             algorithm.Reduce(algorithm.Flat, 0),
	coll.Allreduce:          algorithm.AllreduceTree(algorithm.Flat),
	coll.Scan:               algorithm.ScanLinear,
	coll.Exscan:             algorithm.ScanLinear,
	coll.ReduceScatterBlock: algorithm.ReduceScatterNonoverlapping,
	coll.ReduceScatter:      algorithm.ReduceScatterNonoverlapping,
	coll.Gather:             algorithm.GatherLinear,
	coll.Gatherv:            algorithm.GatherLinear,
	coll.Scatter:            algorithm.ScatterLinear,
	coll.Scatterv:           algorithm.ScatterLinear,
	coll.Allgather:          algorithm.AllgatherLinear,
	coll.Allgatherv:         algorithm.AllgatherDirect,
	coll.Alltoall:           algorithm.Alltoall(algorithm.Window),
	coll.Alltoallv:          algorithm.Alltoall(algorithm.Window),
}

type module struct{}

func (module) Choose(_ *coll.Participants, shape coll.Shape) coll.Algorithm {
	if sole := algorithm.Sole(shape); sole != nil {
		return sole
	}
	return algorithms[shape.Operation]
}
