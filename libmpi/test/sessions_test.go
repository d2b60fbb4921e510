package test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
)

func TestSessionsAreLocal(t *testing.T) {
	t.Parallel()
	program := compile(t, "testdata/sessions/local.c")
	for name, flags := range map[string][]string{
		"sm":    nil,
		"tcp":   {"--mca", "btl", "self,tcp"},
		"hosts": {"-H", "n1,n2,n3", "--mca", "plm_ssh_agent", `sh -c 'exec sh -c "$*"'`},
	} {
		flags = append(flags, "--mca", "btl_tcp_if_include", "lo", "-n", "3", program)
		t.Run(name, func(t *testing.T) {
			for _, c := range []string{"in_turn", "pair", "pair_then_exit", "pair_then_late", "_exit", "mixed", "outliving"} {
				quiet(t, append(flags, c, t.TempDir())...)
			}
			if out := failing(t, 1, append(flags, "pair_then_init", t.TempDir())...); !strings.Contains(out, "exited without calling MPI_Init") {
				t.Error(out)
			}
		})
	}
	t.Run("checked", func(t *testing.T) { quiet(t, "--check", "-n", "3", program, "pair", t.TempDir()) })
	t.Run("missing member", func(t *testing.T) {
		if out := failing(t, 58, "-n", "3", program, "missing", t.TempDir()); !strings.Contains(out, "rank 1 of the job has exited") {
			t.Error(out)
		}
	})
	underOther := func(t *testing.T, launcher string, flags ...string) {
		for _, c := range []string{"in_turn", "mixed", "outliving"} {
			testenv.Run(t, launcher, append(flags, "-n", "3", "env", "OMPI_MCA_btl_tcp_if_include=lo", program, c, t.TempDir())...)
		}
	}
	t.Run("PMI-1", func(t *testing.T) { underOther(t, testenv.Program(t, "mpiexec.hydra", "mpich"), "-iface", "lo") })
	t.Run("PMIx", func(t *testing.T) {
		if exec.Command("pkg-config", "pmix").Run() != nil {
			testenv.Missing(t, "PMIx needs the package libpmix-dev")
		}
		underOther(t, testenv.Program(t, "mpirun.openmpi", "openmpi-bin"), "--allow-run-as-root", "--oversubscribe", "--mca", "oob_tcp_if_include", "lo")
	})
}
