package test

import (
	"slices"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
)

func TestLinesPrintedBeforeAKillArrive(t *testing.T) {
	t.Parallel()
	const source, both = "testdata/output/killed.c", "one\ntwo\n"
	linked, plain := compile(t, source), compileFor(t, testenv.Peer{}, source, "-DPLAIN")
	prints := func(t *testing.T, want string, command ...string) {
		t.Helper()
		cmd := testenv.Command(t, tool(t, "mpirun"), append([]string{"-n", "1"}, command...)...)
		cmd.Env = slices.DeleteFunc(cmd.Env, func(entry string) bool { return strings.HasPrefix(entry, "PYTHONUNBUFFERED=") })
		if out, _ := cmd.Output(); string(out) != want {
			t.Errorf("%q printed %q, not %q", command, out, want)
		}
	}
	prints(t, both, linked)
	prints(t, both, linked, "init")
	prints(t, both, plain)
	prints(t, both, "sh", "-c", plain+"; exit")
	prints(t, "", "sh", "-c", plain+" | cat") // a pipeline keeps its full buffers
	t.Run("Python", func(t *testing.T) {
		python := testenv.Program(t, "python3", "python3")
		prints(t, both, python, "-c", "import os; print('one'); print('two'); os.kill(os.getpid(), 9)")
	})
	t.Run("Fortran", func(t *testing.T) {
		testenv.Program(t, "gfortran", "gfortran")
		program := t.TempDir() + "/killed"
		testenv.Run(t, tool(t, "mpifort"), "-o", program, "testdata/output/killed.f90")
		prints(t, both, program)
	})
}
