package test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
)

// In a program of mistakes, a comment "case NAME: RANKS" is followed by comments that start with ">".
// They hold all the findings of mpirun --check when the case is faulty, or parts of its report of a
// deadlock. There @MARK stands for the source line that ends in that comment.
var (
	mistakeCase = regexp.MustCompile(`(?m)^(?://|!) case (\w+): (\d+)\n((?:(?://|!) > .*\n)+)`)
	mistakeLine = regexp.MustCompile(`(?m)^(?://|!) > (.*)$`)
	mistakeMark = regexp.MustCompile(`@\w+`)
)

func runMistakes(t *testing.T, file, program string) {
	source, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	place := func(mark string) string {
		before := regexp.MustCompile(`(//|!) `+mark+"\n").Split(string(source), 2)[0]
		return fmt.Sprintf("%s:%d", filepath.Base(file), 1+strings.Count(before, "\n"))
	}
	cases := mistakeCase.FindAllStringSubmatch(string(source), -1)
	if len(cases) == 0 {
		t.Fatalf("%s has no case", file)
	}
	for _, c := range cases {
		t.Run(c[1], func(t *testing.T) {
			t.Parallel()
			args := []string{"--check", "-n", c[2], program, c[1]}
			quiet(t, args...)
			want := mistakeMark.ReplaceAllStringFunc(mistakeLine.ReplaceAllString(c[3], "$1"), place)
			status, fits := 1, hasFindings
			if strings.Contains(want, "relies on buffering") {
				status, fits = 35, hasLines
			} else if strings.HasPrefix(want, "Warning. ") || strings.HasPrefix(want, "Note. ") {
				status = 0
			}
			if out := failing(t, status, append(args, "faulty")...); !fits(out, want) {
				t.Errorf("mpirun printed:\n%s\nwant:\n%s", out, want)
			}
		})
	}
}

func hasFindings(out, want string) bool {
	_, findings, _ := strings.Cut(out, "\n\n")
	return strings.ReplaceAll(findings, "\n\n", "\n") == want
}

func hasLines(out, want string) bool {
	return !slices.ContainsFunc(strings.Split(want, "\n"), func(line string) bool { return !strings.Contains(out, line) })
}

// failing runs mpirun, which must end with this status.
func failing(t *testing.T, status int, args ...string) string {
	t.Helper()
	mpirun := testenv.Command(t, tool(t, "mpirun"), args...)
	out, err := mpirun.CombinedOutput()
	if mpirun.ProcessState.ExitCode() != status {
		t.Errorf("mpirun %s: %v, want status %d\n%s", strings.Join(args, " "), err, status, out)
	}
	return string(out)
}

func TestCheckFindsMistakesInC(t *testing.T) {
	t.Parallel()
	const file = "testdata/check/mistakes.c"
	program := compile(t, file)
	runMistakes(t, file, program)

	for _, n := range networks {
		t.Run("over "+n.name, func(t *testing.T) {
			n.need(t)
			out := failing(t, 1, append(strings.Fields(n.flags), "--check", "-n", "2", program, "message", "faulty")...)
			if !hasLines(out, "found 2 mistakes\nrank 0: MPI_Bsend at\nrank 0: MPI_Send at") {
				t.Error(out)
			}
		})
	}
	t.Run("ignored", func(t *testing.T) {
		quiet(t, "--check", "--mca", "mpi_check_ignore", "Handle,type", "-n", "2", program, "handles", "faulty")
	})
	t.Run("unchecked", func(t *testing.T) { quiet(t, "-n", "4", program, "type", "faulty") })
	t.Run("partly checked", func(t *testing.T) {
		out := failing(t, 1, "-n", "1", program, "type", ":", "-n", "1", "-env", "OMPI_MCA_mpi_check", "1", program, "type")
		if !strings.Contains(out, "rank 0 has other values of mpi_check") {
			t.Error(out)
		}
	})
	t.Run("without mpirun", func(t *testing.T) {
		alone := testenv.Command(t, program, "handles", "faulty")
		alone.Env = append(os.Environ(), "OMPI_MCA_mpi_check=1")
		if out, err := alone.CombinedOutput(); err != nil || !strings.Contains(string(out), "the check found 4 warnings") {
			t.Errorf("%v\n%s", err, out)
		}
	})
	t.Run("seed", func(t *testing.T) {
		orders := map[string]bool{}
		for _, seed := range []string{"1", "2", "3"} {
			args := []string{"--check", "--mca", "mpi_check_ignore", "race", "--mca", "mpi_check_seed", seed, "--mca", "mpi_check_seed_wait", "0", "-n", "5", program, "order_of_senders"}
			order := failing(t, 0, args...)
			if again := failing(t, 0, args...); again != order {
				t.Errorf("seed %s gave %q, and then %q", seed, order, again)
			}
			orders[order] = true
		}
		if len(orders) < 2 {
			t.Errorf("every seed gave %v", orders)
		}
	})
}

func TestCheckFindsMistakesInGo(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "mistakes")
	testenv.Run(t, "go", "build", "-o", program, "./testdata/check/go")
	runMistakes(t, "testdata/check/go/mistakes.go", program)
}

func TestCheckFindsMistakesInFortran(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "gfortran", "gfortran")
	const file = "testdata/check/mistakes.f90"
	program := filepath.Join(t.TempDir(), "mistakes")
	testenv.Run(t, tool(t, "mpifort"), "-g", "-o", program, file)
	runMistakes(t, file, program)
}

// These use most forms of most calls, and make no mistake of a kind that is not ignored.
func TestCheckPassesCorrectPrograms(t *testing.T) {
	t.Parallel()
	for _, p := range []struct{ name, ranks, ignored string }{
		{"collectives", "5", ""}, {"collective_neighbors", "4", ""}, {"communicators", "4", "handle"}, {"datatype_messages", "2", ""},
		{"file_access", "3", "handle"}, {"op_user", "3", ""}, {"p2p_errors", "2", ""}, {"p2p_modes", "3", ""}, {"p2p_threads", "2", ""},
		{"sessions", "3", "buffering"}, {"spawn", "2", ""}, {"windows", "3", ""},
	} {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			quiet(t, "--check", "--mca", "mpi_check_ignore", "race,"+p.ignored, "-n", p.ranks, compile(t, "testdata/"+p.name+".c"))
		})
	}
}

func TestCheckKeepsNothingThatIsFinished(t *testing.T) {
	t.Parallel()
	quiet(t, "--check", "-n", "1", compile(t, "testdata/check/memory.c"))
}

func TestCheckSurvivesALackOfMemory(t *testing.T) {
	t.Parallel()
	quiet(t, "--check", "-n", "2", compile(t, "testdata/check/no_memory.c"))
}

func TestCheckNamesThePythonLineOfAConstructor(t *testing.T) {
	t.Parallel()
	library := filepath.Join(filepath.Dir(tool(t, "mpirun")), "../lib/libmpi_abi.so")
	script := testenv.Root(t) + "/libmpi/test/testdata/check/mismatch.py"
	j := start(t, tool(t, "mpirun"), "--check", "-n", "2", testenv.Program(t, "python3", "python3"), script, library)
	if j.Wait() == nil || !regexp.MustCompile(`MPI_Comm_dup at .* from mismatch.py:9 `).MatchString(j.output()) {
		t.Error(j.output())
	}
}
