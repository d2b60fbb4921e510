package soak

import (
	"bytes"
	"errors"
	"os"
	"testing"
	"time"

	"github.com/covey-mpi/covey/internal/test/testenv"
	"github.com/covey-mpi/covey/mpi"
)

func TestReceiveCompletesWhileItsSenderComputes(t *testing.T) {
	noSingleCopy := transport{"copy", "--mca btl self,sm --mca btl_sm_single_copy_mechanism none"}
	for _, over := range append([]transport{noSingleCopy}, transports...) {
		t.Run(over.name, func(t *testing.T) {
			cmd := over.job(t, 2, "overlap", 0)
			cmd.Env = append(cmd.Env, "GOMAXPROCS=1") // as for a rank that is bound to a core
			testenv.Output(t, cmd)
		})
	}
}

// overlap's ranks signal through files, so the sender makes no call between its start and its wait.
func overlap(world *mpi.Comm) error {
	out := bytes.Repeat([]byte("thirteen byte"), 1<<20)[:1<<20]
	if world.Rank() == 0 {
		request := must(mpi.Isend(world, out, 1, 0))
		check(os.WriteFile("started", nil, 0o600))
		computeUntil("received")
		return mpi.WaitAll(request)
	}
	in := make([]byte, len(out))
	computeUntil("started")
	must(must(mpi.Irecv(world, in, 0, 0)).Wait())
	if !bytes.Equal(in, out) {
		return errors.New("the message is wrong")
	}
	return os.WriteFile("received", nil, 0o600)
}

func computeUntil(file string) {
	for start := time.Now(); time.Since(start) < stall; {
		for lap := time.Now(); time.Since(lap) < time.Millisecond; {
			continue
		}
		if _, err := os.Stat(file); err == nil {
			return
		}
	}
	panic("the message was never " + file)
}
