//go:build linux && !portable

package mpi_test

import (
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/components/goapi"
	"github.com/covey-mpi/covey/mpi"
	"github.com/covey-mpi/covey/mpi/mpitest"
)

func TestAPeerThatHasGoneIsNotBlamedOnAParameter(t *testing.T) {
	gone, tried := make(chan struct{}), make(chan struct{})
	var sent error
	_ = mpitest.Job(2, func(world *mpi.Comm) error {
		if world.Rank() == 0 {
			<-gone
			sent = mpi.Ssend(world, []int{0}, 1, 0)
			close(tried)
			return sent
		}
		goapi.ToCore(world).Instance().Close()
		close(gone)
		<-tried
		return nil
	}, "btl=self,sm")
	if sent == nil || strings.Contains(sent.Error(), "parameter") {
		t.Errorf("the send gave %v", sent)
	}
}
