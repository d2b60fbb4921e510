// Package han is the coll component for communicators that span hosts. It works in two levels:
// among the ranks of each host, and among one leader from each, so that data crosses between two
// hosts once. The other components choose the algorithms of each level.
package han

import (
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/mca/coll/algorithm"
)

var priority = coll.Priority("han", "35")

// Component describes the component.
var Component = &coll.Component{
	Component: param.Component{Name: "han", Params: []*param.Param{priority}},
	Open: func(params *param.Registry) (param.Offer[coll.Module], error) {
		return param.Offer[coll.Module]{Module: module{}, Priority: params.Int(priority)}, nil
	},
}

var algorithms = [coll.Operations]coll.Algorithm{
	coll.Barrier:    barrier,
	coll.Bcast:      bcast,
	coll.Reduce:     reduce,
	coll.Allreduce:  allreduce,
	coll.Gather:     gather,
	coll.Scatter:    scatter,
	coll.Allgather:  allgather,
	coll.Allgatherv: algorithm.AllgathervPacked(nil),
}

// relayLimit is the largest block of a gather or a scatter that goes by way of a leader, which
// saves messages between hosts but no bytes.
const relayLimit = 8 << 10

type module struct{}

func (module) Choose(ranks *coll.Participants, shape coll.Shape) coll.Algorithm {
	if ranks.Hosts == nil || shape.Split > 0 {
		return nil
	}
	switch o := shape.Operation; {
	case ranks.Hosts.Count() == ranks.Size: // there is only one level
	case o.Reduces() && !shape.Commutes && !ranks.Hosts.Consecutive():
		if o == coll.Allreduce && shape.Bytes <= relayLimit {
			return orderedAllreduce
		}
	case (o == coll.Gather || o == coll.Scatter) && shape.Bytes > relayLimit:
	default:
		return algorithms[o]
	}
	return nil
}
