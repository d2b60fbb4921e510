package test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
)

// gdb stands in for a parallel debugger. While mpirun is at the breakpoint, each rank of the table must be
// running the program, and none may have left MPI_Init.
func TestDebuggerFindsTheRanksByMPIR(t *testing.T) {
	t.Parallel()
	gdb, program := testenv.Program(t, "gdb", "gdb"), compile(t, "testdata/hazards/announce.c")
	script := filepath.Join(t.TempDir(), "script")
	const commands = `set language c
starti
set var MPIR_being_debugged = 1
break MPIR_Breakpoint
continue
set language c
printf "state %d, size %d, starter %d\n", MPIR_debug_state, MPIR_proctable_size, &MPIR_i_am_starter != 0 && &MPIR_partial_attach_ok != 0
printf "table: %s %s %d\n", MPIR_proctable[1].host_name, MPIR_proctable[1].executable_name, MPIR_proctable[1].pid
shell sleep 0.3; echo released
continue
`
	if err := os.WriteFile(script, []byte(commands), 0o600); err != nil {
		t.Fatal(err)
	}
	out := testenv.Run(t, gdb, "-q", "-nx", "-batch", "-x", script, "--args", tool(t, "mpirun"), "-n", "2", program)
	host, _ := os.Hostname()
	want := fmt.Sprintf(`(?s)state 1, size 2, starter 1\ntable: %s %s (\d+)\nreleased\n.*rank 1 is (\d+)\n.*exited normally`,
		regexp.QuoteMeta(host), regexp.QuoteMeta(program))
	if match := regexp.MustCompile(want).FindStringSubmatch(out); match == nil || match[1] != match[2] {
		t.Errorf("gdb printed:\n%s", out)
	}
}
