package pml_test

import (
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/covey-mpi/covey/mpi"
	"github.com/covey-mpi/covey/mpi/mpitest"
)

// Under cm, the first contact with another job replaces the rank's messaging layer. Another thread
// is using the old one meanwhile, which the race detector checks.
func TestPartitionsReachAnotherJob(t *testing.T) {
	for _, s := range append([]setup{overSM, overTCP}, networks...) {
		if s.network != nil {
			continue // mpitest has only the real components
		}
		t.Run(s.name, func(t *testing.T) {
			sent, received, name := []int{1, 2, 3, 4}, make([]int, 4), make(chan string, 1)
			server := make(chan error)
			go func() {
				server <- mpitest.Job(1, func(world *mpi.Comm) error {
					port := must(world.OpenPort())
					defer port.Close()
					name <- port.Name()
					var windows sync.WaitGroup
					defer windows.Wait()
					alone := must(world.Dup())
					windows.Go(func() {
						for range 50 {
							check(must(mpi.NewWindow(alone, make([]int, 1))).Free())
						}
					})
					other := must(world.Accept(t.Context(), 0, port))
					send := must(mpi.PsendInit(other, sent, 1, 0, 0))
					request := must(send.Start())
					check(send.Ready(0))
					must(request.Wait())
					return errors.Join(send.Free(), other.Disconnect())
				}, s.params...)
			}()
			err := mpitest.Job(1, func(world *mpi.Comm) error {
				other := must(world.Connect(t.Context(), 0, <-name))
				receive := must(mpi.PrecvInit(other, received, 1, 0, 0))
				must(must(receive.Start()).Wait())
				return errors.Join(receive.Free(), other.Disconnect())
			}, s.params...)
			if err := errors.Join(err, <-server); err != nil || !slices.Equal(received, sent) {
				t.Errorf("it received %v: %v", received, err)
			}
		})
	}
}
