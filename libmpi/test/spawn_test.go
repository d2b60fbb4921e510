package test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
)

func TestSpawnNeedsNoMpirunAndSuitsTheTools(t *testing.T) {
	t.Parallel()
	program := compile(t, "testdata/spawn.c")
	for _, alone := range []string{program, compile(t, "testdata/ports.c")} {
		if out := testenv.Run(t, alone); out != "" {
			t.Errorf("with no mpirun, %s printed:\n%s", alone, out)
		}
	}
	testenv.Run(t, tool(t, "mpirun"), "-n", "2", "--check", "--trace", filepath.Join(t.TempDir(), "trace.json"), program)
}

func TestSpawnedJobsEndWithoutConnectingAllPairs(t *testing.T) {
	t.Parallel()
	program := compile(t, "testdata/jobs/ending.c")
	for _, how := range []string{"disconnect", "finalize"} {
		quiet(t, "-n", "16", "--oversubscribe", program, how)
	}
}

func TestNoCallWaitsForTheExitOfAJobThatHasFinalized(t *testing.T) {
	t.Parallel()
	program := compile(t, "testdata/jobs/outliving.c")
	for _, how := range []string{"receive", "disconnect", "finalize", "session"} {
		quiet(t, "-n", "3", "--oversubscribe", program, how)
	}
}

func TestASpawnedRankThatKeepsASessionCanStillCrash(t *testing.T) {
	t.Parallel()
	// The status is that of the crash.
	out, _ := testenv.Command(t, tool(t, "mpirun"), "-n", "4", "--oversubscribe", compile(t, "testdata/jobs/ending.c"), "session").CombinedOutput()
	if strings.Count(string(out), "has crashed\n") != 4 || strings.Contains(string(out), "ending.c") {
		t.Errorf("the job printed:\n%s", out)
	}
}

func TestNoCollectiveWaitsForARankWhoseLastOneFailedInACrash(t *testing.T) {
	t.Parallel()
	// The status is that of the crash.
	out, _ := testenv.Command(t, tool(t, "mpirun"), "-n", "2", "--oversubscribe", compile(t, "testdata/jobs/crash.c")).CombinedOutput()
	if strings.Count(string(out), "has gone on\n") != 2 || strings.Contains(string(out), "deadlock") {
		t.Errorf("the job printed:\n%s", out)
	}
}
