// Package han is the coll component for communicators that span hosts. It works in two levels:
// among the ranks of each host, and among one leader from each, so that data crosses between two
// hosts once. It divides a host among its packages or NUMA nodes in the same way. The other
// components choose the algorithms of each level.
package han

import (
	"cmp"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/mca/coll/algorithm"
	"github.com/covey-mpi/covey/internal/mca/coll/rules"
)

var priority = coll.Priority("han", "35")

// Component describes the component.
var Component = &coll.Component{
	Component: param.Component{Name: "han", Params: []*param.Param{priority}},
	Open: func(params *param.Registry) (param.Offer[coll.Module], error) {
		file, err := rules.ReadFile(params.Text(rules.FileParam))
		return param.Offer[coll.Module]{Module: module{file}, Priority: params.Int(priority)}, err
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

// Algorithm returns the one of an operation, or nil.
func Algorithm(o coll.Operation) coll.Algorithm { return algorithms[o] }

// relayLimit is the largest block of a gather or a scatter that goes by way of a leader, which
// saves messages between hosts but no bytes.
const relayLimit = 8 << 10

// maxOrdered is the most ranks for orderedAllreduce, whose cost grows with their number.
const maxOrdered = 256

type module struct{ file *rules.File }

func (m module) Choose(ranks *coll.Participants, shape coll.Shape) coll.Algorithm {
	parts, o := cmp.Or(ranks.Hosts, ranks.Domains), shape.Operation
	if parts == nil || parts.Count() == ranks.Size || shape.Split > 0 || algorithms[o] == nil {
		return nil
	}
	if choice, uniform := m.file.Choose(ranks, shape); choice.Number != 0 || !uniform {
		return nil
	}
	if o.Reduces() && !shape.Commutes && !parts.Consecutive() {
		if ranks.Hosts != nil && o == coll.Allreduce && shape.Bytes <= relayLimit && ranks.Size <= maxOrdered {
			return orderedAllreduce
		}
		return nil
	}
	if levelsWin(ranks, shape) {
		return algorithms[o]
	}
	return nil
}

// levelsWin asks the table, if that has such ranks. It lacks hosts whose ranks are not consecutive, between
// which the other algorithms would send most of their data.
func levelsWin(ranks *coll.Participants, shape coll.Shape) bool {
	o := shape.Operation
	if o == coll.Allgatherv {
		o = coll.Allgather
	}
	if ranks.Size >= rules.MinRanks && !ranks.Oversubscribed && ranks.Hosts.Consecutive() {
		return rules.Lookup(ranks, o, shape.Bytes).Levels
	}
	return ranks.Hosts != nil && (shape.Bytes <= relayLimit || o != coll.Gather && o != coll.Scatter)
}
