// Package ucx is the mtl on UCX's tag matching, for InfiniBand. It needs cgo and the build tag
// ucx, and loads the library only for such a device or when asked.
package ucx

import (
	"cmp"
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
	if env.OneHost && !env.Asked {
		return offer, mtl.ErrOneHost
	}
	devices, err := env.Devices("mlx4_core", "mlx5_core", "mlx5_core.sf")
	if len(devices) == 0 && !env.Asked {
		return offer, cmp.Or(errAbsent, err, errors.New("no Mellanox or NVIDIA InfiniBand device is up; --mca pml ucx uses UCX without one"))
	}
	offer.Priority = env.Params.Int(priority)
	if len(devices) == 0 {
		offer.Priority = min(offer.Priority, lowPriority)
	}
	offer.Module, err = openWorker(env, len(devices) > 0)
	if err != nil {
		// To ask for cm is to expect some mtl, and not each.
		return offer, mtl.Decline(err, len(devices) > 0 || env.Params.Names(mtl.Name, "ucx") || env.Params.Names("pml", "ucx"))
	}
	return offer, nil
}
