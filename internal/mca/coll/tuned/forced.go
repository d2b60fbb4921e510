package tuned

import (
	"fmt"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/mca/coll"
	"github.com/covey-mpi/covey/internal/mca/coll/rules"
)

// forcing is the parameters that force the algorithm of one operation. Either may be nil.
type forcing struct{ algorithm, segment *param.Param }

var forcings = func() (all [coll.Operations]forcing) {
	for o := range coll.Operations {
		names := rules.Names(o)
		if names == nil {
			continue
		}
		all[o].algorithm = &param.Param{
			Name: fmt.Sprintf("coll_tuned_%v_algorithm", o), Type: param.Enum, Default: "ignore", Choices: append([]string{"ignore"}, names...),
			Level: param.TunerDetail, Scope: param.AllEqual,
			Help: fmt.Sprintf("The algorithm of every %v, or ignore to choose by the sizes of the communicator and the data.", o),
		}
		if o == coll.Bcast || o == coll.Reduce || o == coll.Allreduce {
			all[o].segment = &param.Param{
				Name: all[o].algorithm.Name + "_segmentsize", Type: param.Size, Default: "0", Max: 1 << 30, Level: param.TunerDetail, Scope: param.AllEqual,
				Help: fmt.Sprintf("Bytes in each segment of a forced %v algorithm that works in segments, or 0 for its own choice.", o),
			}
		}
	}
	return all
}()

func forcingParams() (params []*param.Param) {
	for _, f := range forcings {
		for _, p := range []*param.Param{f.algorithm, f.segment} {
			if p != nil {
				params = append(params, p)
			}
		}
	}
	return params
}

// chosen returns the forced choice, which may be none.
func (f forcing) chosen(params *param.Registry) (c rules.Choice) {
	if f.algorithm != nil {
		c.Number = params.Int(f.algorithm)
	}
	if f.segment != nil {
		c.Segment = int64(params.Int(f.segment))
	}
	return c
}
