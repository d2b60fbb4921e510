package test

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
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
