package test

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
)

// The other hazards of docs/c-library.md are in testdata/host_*.c and testdata/p2p_*.c.
func TestProcessEndsAsACProgramWould(t *testing.T) {
	t.Parallel()
	program := compile(t, "testdata/hazards/endings.c")
	const segfault, trace = "signal: segmentation fault", `(?s)^\[\S+:\d+\] crashed with signal.* #\d \S+/endings 0x`
	for name, want := range map[string]struct{ ending, output string }{
		"own fault":            {segfault, trace},
		"callback fault":       {segfault, trace},
		"sent fault":           {segfault, trace},
		"handled fault":        {"exit status 3", "^the program's handler saw 0x10000\n$"},
		"division":             {"signal: floating point exception", trace},
		"abort":                {"signal: aborted", trace},
		"MPI_Abort":            {"exit status 42", "42"},
		"broken pipe":          {"signal: broken pipe", ""},
		"hole":                 {"exit status 1", "MPI_Sendrecv: a buffer .* bad address"},
		"fork before":          {"exit status 0", ""},
		"fork after":           {"exit status 0", "forked after its first MPI call"},
		"abort on a fault":     {"exit status 42", "MPI_Abort.* 42"},
		"abort in a handler":   {"exit status 42", "^(.*MPI_Abort.* 42\n)?$"},
		"exit in a handler":    {"exit status 0", ""},
		"abort in a child":     {"exit status 0", "MPI_Abort was called in a forked child"},
		"pthread_exit":         {"exit status 0", "^goodbye\n$"},
		"little address space": {"exit status 1", "raise ulimit -v"},
		"least address space":  {"exit status 0", ""},
		"late setenv":          {"exit status 1", `no btl component "late"`},
	} {
		t.Run(name, func(t *testing.T) {
			if name == "division" && runtime.GOARCH == "arm64" {
				t.Skip("the processor divides by zero without a fault")
			}
			cmd := testenv.Command(t, program, name)
			out, _ := cmd.CombinedOutput()
			expected := len(out) == 0 && want.output == "" || want.output != "" && regexp.MustCompile(want.output).Match(out)
			if !strings.HasPrefix(cmd.ProcessState.String(), want.ending) || !expected || bytes.Contains(out, []byte("goroutine")) {
				t.Errorf("it ended with %v and printed:\n%s", cmd.ProcessState, out)
			}
		})
	}
}

func TestThreadsOfTheRuntimeFitAnyStackLimit(t *testing.T) {
	t.Parallel()
	program := compile(t, "testdata/hazards/thread_locals.c")
	for _, limits := range []string{"ulimit -Ss 1024", "ulimit -Ss 8192", "ulimit -Ss $(ulimit -Hs)", "ulimit -Ss 1000000 || true; ulimit -v 1200000"} {
		quiet(t, "-n", "2", "sh", "-c", "{ "+limits+`; } 2>/dev/null; exec "$0"`, program)
	}
}

// libfabric and UCX have the kernel copy, and then no handler runs.
func TestProgramsHandlerSeesFaultsInItsBuffers(t *testing.T) {
	t.Parallel()
	runOverTransports(t, compile(t, "testdata/hazards/faults.c"), "2", nil)
}

func TestQueriesWorkWhereTheRuntimeCannotRun(t *testing.T) {
	needAssembly(t)
	t.Parallel()
	program := compile(t, "testdata/hazards/queries.c", "-rdynamic", "-fno-omit-frame-pointer")
	for _, flags := range [][]string{{"-n", "2"}, {"-n", "2", "--check"}, {"-n", "2", "--trace", filepath.Join(t.TempDir(), "trace.json")}} {
		out := testenv.Run(t, tool(t, "mpirun"), append(flags, program)...)
		if strings.Count(out, "\n") != 3 || strings.Count(out, "a process forked after") != 2 || !strings.Contains(out, "a signal handler that interrupts") {
			t.Errorf("with %s it printed:\n%s", flags, out)
		}
	}
}

func needAssembly(t *testing.T) {
	t.Helper()
	if runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64" {
		t.Skip("only amd64 and arm64 have the assembly")
	}
}

func TestAddressSanitizerSeesWhatACallTouches(t *testing.T) {
	needAssembly(t)
	t.Parallel()
	program := compile(t, "testdata/hazards/sanitized.c", "-fsanitize=address")
	run := []string{"-n", "2", "setarch", "-R", program} // some kernels spread mappings too widely for the sanitizer
	quiet(t, append(run, "none")...)
	for mistake, access := range map[string]string{"receive": "WRITE", "long_receive": "WRITE", "send": "READ", "strided": "WRITE", "reduce": "WRITE"} {
		out, err := testenv.Command(t, tool(t, "mpirun"), append(run, mistake)...).CombinedOutput()
		// A thread of the library's may do the copying, and then only the allocation's stack is the program's.
		report := `(?s)heap-buffer-overflow.*\n` + access + ` of size.* in overrun_` + mistake
		if mistake == "send" || mistake == "strided" {
			report += `.*allocated by`
		}
		if err == nil || !regexp.MustCompile(report).Match(out) {
			t.Errorf("a bad %s ended with %v and printed:\n%s", mistake, err, out)
		}
	}
}

func TestBacktraceLeadsToTheProgramsLine(t *testing.T) {
	t.Parallel()
	addr2line := testenv.Program(t, "addr2line", "binutils")
	for _, kind := range []string{"-pie", "-no-pie"} {
		cmd := testenv.Command(t, tool(t, "mpirun"), "-n", "1", compile(t, "testdata/hazards/endings.c", "-fPIE", kind), "callback fault")
		out, _ := cmd.CombinedOutput()
		frame := regexp.MustCompile(`#0 (\S+) (\S+)`).FindStringSubmatch(string(out))
		if frame == nil || cmd.ProcessState.ExitCode() != 128+int(syscall.SIGSEGV) {
			t.Fatalf("it ended with %v and printed:\n%s", cmd.ProcessState, out)
		}
		if place := testenv.Run(t, addr2line, "-f", "-e", frame[1], frame[2]); !strings.HasPrefix(place, "crash\n") {
			t.Errorf("with %s, the first frame is %s", kind, place)
		}
	}
}

func read(t *testing.T, path ...string) []byte {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// Package goruntime tests that the settings take effect.
func TestCoreHasTheMakefilesRuntimeSettings(t *testing.T) {
	t.Parallel()
	match := regexp.MustCompile(`(?m)^CORE_LDFLAGS = -X runtime.godebugDefault=(\S+)`).FindSubmatch(read(t, "../../Makefile"))
	if match == nil || !bytes.Contains(read(t, testenv.Prefix(t), "lib/libcovey.so"), match[1]) {
		t.Fatal("the core lacks the Makefile's runtime settings")
	}
}

func TestMemcheckReportsOnlyTheProgramsMistakes(t *testing.T) {
	testenv.Slow(t, "it runs under valgrind")
	t.Parallel()
	valgrind := []string{
		testenv.Program(t, "valgrind", "valgrind"), "-q", "--leak-check=full",
		"--suppressions=" + filepath.Join(testenv.Prefix(t), "share/covey/valgrind.supp"),
		compile(t, "testdata/hazards/memcheck.c", "-gdwarf-4"),
	}
	quiet(t, append([]string{"-n", "2"}, valgrind...)...)
	out := testenv.Run(t, valgrind[0], append(valgrind[1:], "mistake")...)
	if strings.Count(out, "Invalid") != 1 || !strings.Contains(out, "main (memcheck.c:") {
		t.Errorf("for one bad read it printed:\n%s", out)
	}
}

// The kernel's own choice is fixed here, since one that is below the place would stand.
func TestTheCoreLoadsAtTheJobsPlace(t *testing.T) {
	t.Parallel()
	program := compile(t, "testdata/hazards/place.c")
	address := func(place, limit string) int64 {
		out := testenv.Run(t, tool(t, "mpirun"), "-n", "1", "-x", "COVEY_CORE_PLACE="+place, "prlimit", "--as="+limit, "setarch", "-R", program)
		n, err := strconv.ParseInt(strings.TrimSpace(out), 10, 64)
		if err != nil {
			t.Fatal(err)
		}
		return n
	}
	if first, third := address("1", "unlimited"), address("3", "unlimited"); third-first != 4<<20 {
		t.Errorf("place 1 is at %#x, and place 3 at %#x", first, third)
	}
	if placed, usual := address("1", "8000000000"), address("", "8000000000"); placed != usual {
		t.Errorf("with little address space the core is at %#x, and not at %#x", placed, usual)
	}
}
