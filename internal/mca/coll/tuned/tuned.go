// Package tuned is the coll component that picks among the classic algorithms by a table of
// communicator and message sizes (rules.go), unless Open MPI's parameters force one (forced.go).
package tuned

import (
	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/mca/coll/algorithm"
)

var (
	priority     = coll.Priority("tuned", "30")
	dynamicRules = &param.Param{
		Name: "coll_tuned_use_dynamic_rules", Type: param.Bool, Default: "false", Level: param.TunerAll, Scope: param.AllEqual,
		Help: "Accepted for Open MPI's sake. A forced algorithm is used with or without it.",
	}
)

// Component describes the component.
var Component = &coll.Component{
	Component: param.Component{Name: "tuned", Params: append([]*param.Param{priority, dynamicRules}, forcingParams()...)},
	Open: func(params *param.Registry) (param.Offer[coll.Module], error) {
		m := &module{}
		for _, f := range forcings {
			m.forced[f.operation] = f.chosen(params)
		}
		return param.Offer[coll.Module]{Module: m, Priority: params.Int(priority)}, nil
	},
}

type module struct {
	forced [coll.Operations]coll.Algorithm
}

func (m *module) Choose(ranks *coll.Participants, shape coll.Shape) coll.Algorithm {
	if sole := algorithm.Sole(shape); sole != nil {
		return sole
	}
	if forced := m.forced[shape.Operation]; forced != nil {
		return forced
	}
	if ranks.Oversubscribed {
		if fit := firstFit(oversubscribedRules[shape.Operation], ranks.Size, shape.Bytes); fit != nil {
			return fit
		}
	}
	return firstFit(rules[shape.Operation], ranks.Size, shape.Bytes)
}
