package mpi_test

import (
	"errors"
	"testing"

	"github.com/covey-mpi/covey/mpi"
	"github.com/covey-mpi/covey/mpi/mpitest"
)

func TestStatsCountEachMessageOnceWhateverItsProtocol(t *testing.T) {
	mpitest.Run(t, 2, func(world *mpi.Comm) error {
		want, peer := world.Stats(), 1-world.Rank()
		for _, size := range []int{0, 8, 5000, 30_000, 1 << 20} {
			sending, err := mpi.Isend(world, make([]byte, size), peer, 0)
			_, recvErr := mpi.Recv(world, make([]byte, size+1), peer, 0)
			if err := errors.Join(err, recvErr, mpi.WaitAll(sending)); err != nil {
				return err
			}
			want.MessagesSent, want.BytesSent = want.MessagesSent+1, want.BytesSent+uint64(size)
			want.MessagesReceived, want.BytesReceived = want.MessagesReceived+1, want.BytesReceived+uint64(size)
		}
		waiting, err := mpi.Irecv(world, []byte{}, peer, 1)
		got := world.Stats()
		if want.Posted, want.Unexpected = 1, got.Unexpected; got != want { // the peer may be finalizing
			t.Errorf("got %+v, want %+v", got, want)
		}
		return errors.Join(err, waiting.Cancel(), mpi.WaitAll(waiting))
	})
}

func TestParamGivesWhatWasSetOrTheDefault(t *testing.T) {
	if len(windowComponents) == 1 {
		t.Skip("the portable build has no osc sm")
	}
	mpitest.Run(t, 1, func(world *mpi.Comm) error {
		for name, want := range map[string]string{"osc": "pt2pt", "osc_sm_priority": "7", "osc_pt2pt_priority": "10"} {
			if got, err := world.Param(name); got != want || err != nil {
				t.Errorf("%s is %q, not %q: %v", name, got, want, err)
			}
		}
		if _, err := world.Param("pigeon"); !errors.Is(err, mpi.ErrArg) {
			t.Errorf("an unknown name gave %v", err)
		}
		return nil
	}, "osc=pt2pt", "osc_sm_priority=7")
}
