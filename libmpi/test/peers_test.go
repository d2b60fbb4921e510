package test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
)

func TestAFirstSendToAStoppedPeerHoldsUpNothing(t *testing.T) {
	t.Parallel()
	program := compile(t, "testdata/hazards/stopped_peer.c")
	for _, transport := range []string{"sm", "tcp"} {
		quiet(t, "-n", "2", "--mca", "btl", "self,"+transport, program, filepath.Join(t.TempDir(), "pid"))
	}
}

func TestRunningOutOfDescriptorsNamesTheLimit(t *testing.T) {
	t.Parallel()
	program := compile(t, "testdata/hazards/descriptors.c")
	for _, work := range []string{"init", "send", "window", "file", "port", "spawn"} {
		for i := range 2 * 4 {
			rank, left := fmt.Sprint(i%2), fmt.Sprint([]int{0, 1, 2, 4}[i/2])
			cmd := testenv.Command(t, tool(t, "mpirun"), "-n", "2", program, work, rank, left)
			cmd.Dir = t.TempDir()
			out, err := cmd.CombinedOutput()
			// Whether so few suffice may depend on timing.
			if err != nil && !strings.Contains(string(out), "ulimit -n") || strings.Contains(string(out), "goroutine") {
				t.Errorf("%s with %s descriptors left to rank %s ended with %v, and printed:\n%s", work, left, rank, err, out)
			}
		}
	}
}

func TestBothEndsLearnThatAReceiverHasNoDescriptors(t *testing.T) {
	t.Parallel()
	program := compile(t, "testdata/hazards/descriptors.c")
	out, _ := testenv.Command(t, tool(t, "mpirun"), "-n", "2", program, "send", "1", "0", "return").CombinedOutput()
	if !strings.Contains(string(out), "rank 0: ") || !strings.Contains(string(out), "rank 1: ") {
		t.Errorf("the job printed:\n%s", out)
	}
}
