// Package tuned is the coll component that picks among the classic algorithms by the sizes of the
// communicator and the data. In order, it follows Open MPI's parameters (forced.go), a rule file, its
// rules for few ranks or few cores (rules.go), and the table of package rules.
package tuned

import (
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/mca/coll/algorithm"
	"github.com/covey-mpi/covey/internal/mca/coll/rules"
)

var (
	priority     = coll.Priority("tuned", "30")
	dynamicRules = &param.Param{
		Name: "coll_tuned_use_dynamic_rules", Type: param.Bool, Default: "false", Level: param.TunerAll, Scope: param.AllEqual,
		Help: "Accepted for Open MPI's sake. A forced algorithm or a rule file is used with or without it.",
	}
)

// Component describes the component.
var Component = &coll.Component{
	Component: param.Component{Name: "tuned", Params: append([]*param.Param{priority, dynamicRules, rules.FileParam}, forcingParams()...)},
	Open: func(params *param.Registry) (param.Offer[coll.Module], error) {
		file, err := rules.ReadFile(params.Text(rules.FileParam))
		m := &module{file: file}
		for o := range coll.Operations {
			m.forced[o] = forcings[o].chosen(params).Algorithm(o)
		}
		return param.Offer[coll.Module]{Module: m, Priority: params.Int(priority)}, err
	},
}

type module struct {
	forced [coll.Operations]coll.Algorithm
	file   *rules.File
}

func (m *module) Choose(ranks *coll.Participants, shape coll.Shape) coll.Algorithm {
	if sole := algorithm.Sole(shape); sole != nil {
		return sole
	}
	if forced := m.forced[shape.Operation]; forced != nil {
		return forced
	}
	choice, uniform := m.file.Choose(ranks, shape)
	chosen := choice.Algorithm(shape.Operation)
	if chosen == nil {
		chosen = builtIn(ranks, shape.Operation, shape.Bytes)
	}
	if uniform {
		return chosen
	}
	return func(p *coll.Schedule) {
		p.Exact()
		chosen(p)
	}
}

func builtIn(ranks *coll.Participants, o coll.Operation, bytes int64) coll.Algorithm {
	if ranks.Oversubscribed {
		if fit := firstFit(oversubscribedRules[o], ranks.Size, bytes); fit != nil {
			return fit
		}
	}
	if ranks.Size >= rules.MinRanks {
		if fit := fromTable(ranks, o, bytes); fit != nil {
			return fit
		}
	}
	return firstFit(fewRanksRules[o], ranks.Size, bytes)
}

// fromTable gives an operation that the table lacks the entry of its kin, if it has one.
func fromTable(ranks *coll.Participants, o coll.Operation, bytes int64) coll.Algorithm {
	switch o {
	case coll.Exscan:
		o = coll.Scan
	case coll.ReduceScatter:
		o = coll.ReduceScatterBlock
	case coll.Allgatherv:
		entry := rules.Lookup(ranks, coll.Allgather, bytes)
		if name := entry.Name(coll.Allgather); name != "ring" && name != "direct-messaging" { // those take blocks wherever they lie
			return packedAllgatherv
		}
		o = coll.Allgather
	default:
	}
	return rules.Lookup(ranks, o, bytes).Algorithm(o)
}

var packedAllgatherv = algorithm.AllgathervPacked(nil)
