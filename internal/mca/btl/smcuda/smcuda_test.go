package smcuda_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/covey-mpi/covey/internal/components"
	"github.com/covey-mpi/covey/internal/components/goapi"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/test/localjob"
	"github.com/covey-mpi/covey/mpi"
)

// These hold with and without the tag cuda. The tests that need a GPU are in internal/mca/accelerator/cuda.
func TestHostMessagesPassWhateverIsSaidOfSmcuda(t *testing.T) {
	for _, list := range []string{"vader,self,smcuda,openib", "self,smcuda,tcp", "^smcuda", "^sm"} {
		err := localjob.Run(2, components.All(), []string{"btl=" + list}, func(rank *core.Instance) error {
			world := goapi.Wrap[mpi.Comm](rank.World())
			data, peer := slices.Repeat([]int{world.Rank()}, 50000), 1-world.Rank()
			if _, err := mpi.Sendrecv(world, data, peer, 0, data, peer, 0); err != nil || slices.Contains(data, world.Rank()) {
				return fmt.Errorf("the message did not arrive: %w", err)
			}
			return nil
		})
		if err != nil {
			t.Errorf("btl=%s: %v", list, err)
		}
	}
}
