package test

import (
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/covey-mpi/covey/internal/test/testenv"
)

// hang starts a deadlock that mpirun leaves alone until the test ends.
func hang(t *testing.T, compilerFlags ...string) job {
	j := start(t, tool(t, "mpirun"), "-n", "2", "--mca", "mpi_deadlock", "off", compile(t, stuckC, compilerFlags...), "ring")
	t.Cleanup(func() { _ = j.Wait() }) // the end of the test's context has ended it
	return j
}

func TestAPlaceWithoutDebugInformationHasAFunctionOrAFile(t *testing.T) {
	t.Parallel()
	for flag, place := range map[string]string{"-g0": `take\+0x[0-9a-f]+`, "-s": `stuck\+0x[0-9a-f]+`, "-no-pie": `stuck.c:\d+`} {
		j := hang(t, flag)
		j.await(j.status, "rank 1: MPI_Recv at "+place+",")
	}
}

func TestOnlyItsOwnerHearsOfAJob(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		testenv.Missing(t, "becoming another user needs root")
	}
	j := hang(t)
	j.await(j.status, theCycle)
	sockets, _ := os.ReadFile("/proc/net/unix")
	name := regexp.MustCompile(fmt.Sprintf(`@covey/status/0/%d/\w+`, j.Process.Pid)).Find(sockets)
	for user, answered := range map[uintptr]bool{0: true, 65534: false} {
		heard := make(chan string)
		go func() {
			runtime.LockOSThread()       // only this thread changes its user
			defer func() { select {} }() // its end would signal the jobs that other tests have started on it
			defer close(heard)
			if _, _, errno := unix.RawSyscall(unix.SYS_SETUID, user, 0, 0); errno != 0 {
				t.Error(errno)
			}
			conn, err := net.Dial("unix", string(name))
			if err != nil {
				t.Error(err)
				return
			}
			defer conn.Close()
			text, _ := io.ReadAll(conn)
			heard <- string(text)
		}()
		if text := <-heard; strings.Contains(text, "MPI_Recv") != answered || !answered && text != "" {
			t.Errorf("user %d heard %q", user, text)
		}
	}
}

func TestTheTimeLimitShowsTheWaits(t *testing.T) {
	t.Parallel()
	program := compile(t, stuckC)
	for limit := 1; ; limit *= 3 { // a busy machine may not have come to them
		out, _ := testenv.Command(t, tool(t, "mpirun"), "-n", "2", "--mca", "mpi_deadlock", "off", "--timeout", fmt.Sprint(limit), program, "ring").CombinedOutput()
		want := fmt.Sprintf("mpirun: ended the job at its time limit of %d s\n%s\n", limit, stall{source: stuckC}.expand(t, twoReceives))
		if string(out) == want {
			return
		}
		if limit > 20 {
			t.Fatalf("mpirun printed:\n%s\nwant:\n%s", out, want)
		}
	}
}
