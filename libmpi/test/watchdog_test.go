package test

import (
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
)

// TestADeadlockedJobIsLeftToItsWatchdog runs all its jobs at once, since they mostly sleep.
func TestADeadlockedJobIsLeftToItsWatchdog(t *testing.T) {
	t.Parallel()
	const source, thread = "testdata/deadlock/watched.c", "has another thread"
	program := compile(t, source)
	python := []string{"python3", testenv.Root(t) + "/libmpi/test/testdata/deadlock/watched.py", compile(t, source, "-shared", "-fPIC")}
	var jobs sync.WaitGroup
	defer jobs.Wait()
	for _, c := range []struct {
		command      []string
		name, reason string
		signal       syscall.Signal // for mpirun, once it has given the reason
		status       int
	}{
		{[]string{program}, "funneled", thread, 0, 7},
		{[]string{program}, "serialized", thread, 0, 7},
		{[]string{program}, "handler", "has a handler for SIGUSR1", syscall.SIGUSR1, 7},
		{[]string{program}, "timer", "has a timer", 0, 7},
		{[]string{program}, "child", "has a child process", 0, 7},
		{python, "thread", thread, 0, 7},
		{python, "faulthandler", thread, syscall.SIGTERM, 143},
		{python, "none", deadlock + `  rank 0: MPI_Recv at watched.c:\d+ from watched.py:\d+, `, 0, 35},
	} {
		test := func(t *testing.T) {
			if c.command[0] == "python3" {
				testenv.Program(t, "python3", "python3")
			}
			j := start(t, append(append([]string{tool(t, "mpirun"), "-n", "1"}, c.command...), c.name)...)
			j.await(j.output, c.reason)
			write(t, j.Dir+"/go", "")
			_ = j.Process.Signal(c.signal) // the job may have ended
			_ = j.Wait()
			if j.ProcessState.ExitCode() != c.status {
				t.Errorf("the job ended with %v and printed:\n%s", j.ProcessState, j.output())
			}
		}
		jobs.Go(func() { t.Run(c.name, test) })
	}
}

func TestRanksDoNotWaitForOneThatFailedAfterFinalizing(t *testing.T) {
	t.Parallel()
	cmd := testenv.Command(t, tool(t, "mpirun"), "-n", "2", compile(t, "testdata/deadlock/abandoned.c"))
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != 3 || !strings.HasSuffix(string(out), "exited with status 3\n") || strings.Count(string(out), "\n") != 1 {
		t.Errorf("the job ended with %v and printed:\n%s", cmd.ProcessState, out)
	}
}
