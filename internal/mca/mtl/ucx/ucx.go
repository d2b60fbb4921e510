// Package ucx is the mtl on UCX's tag matching, for InfiniBand. It needs cgo and the build tag
// ucx, and loads the library only for such a device or when asked.
package ucx

import (
	"errors"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/mca/mtl"
)

var priority = &param.Param{
	Name: "mtl_ucx_priority", Type: param.Int, Default: "51", Min: -1 << 20, Max: 1 << 20, Level: param.DevAll,
	Synonyms: []param.Synonym{{Name: "pml_ucx_priority"}},
	Help: "The priority of ucx among the mtl components, and of cm with it among the pml components. " +
		"Without an InfiniBand device it is at most 19.",
}

// Component describes the mtl.
var Component = mtl.NewComponent("ucx", open, priority)

// lowPriority is just below ob1's.
const lowPriority = 19

func open(env mtl.Env) (offer param.Offer[mtl.Module], err error) {
	if errAbsent != nil {
		return offer, errAbsent
	}
	offer.Priority = env.Params.Int(priority)
	if !mtl.Present("/sys/class/infiniband/mlx*") {
		if !env.Asked {
			return offer, errors.New("there is no Mellanox or NVIDIA InfiniBand device; --mca pml ucx uses UCX without one")
		}
		offer.Priority = min(offer.Priority, lowPriority)
	}
	offer.Module, err = openWorker(env)
	return offer, err
}
