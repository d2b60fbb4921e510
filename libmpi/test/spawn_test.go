package test

import (
	"path/filepath"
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
