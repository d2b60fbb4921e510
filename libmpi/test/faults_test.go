package test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
)

var (
	faultJobs  = flag.Int("fault-jobs", 8, "how many jobs TestJobsSurviveRandomKills runs")
	faultSeed  = flag.Int("fault-seed", 0, "the seed of the first of them")
	faultFlags = flag.String("fault-flags", "", "more flags for their mpirun, in place of those that choose sm or tcp")
)

// survive runs a job that loses ranks, and returns what it printed.
func survive(t *testing.T, ranks int, args ...string) string {
	t.Helper()
	return testenv.Run(t, tool(t, "mpirun"), append([]string{"--with-ft", "ulfm", "--oversubscribe", "-n", strconv.Itoa(ranks)}, args...)...)
}

// overTolerantNetworks gives f the flags that send all messages through a network library.
func overTolerantNetworks(t *testing.T, f func(t *testing.T, flags []string)) {
	for _, n := range networks[1:] { // libfabric's shm cannot start without every rank
		t.Run(n.name, func(t *testing.T) {
			n.need(t)
			f(t, append(strings.Fields(n.flags), "--mca", "btl", "^sm", "-x", "UCX_TLS=self,tcp", "-x", "UCX_NET_DEVICES=lo", "-x", "UCX_LOG_LEVEL=fatal"))
		})
	}
}

func TestAMessageOutlivesItsSender(t *testing.T) {
	t.Parallel()
	program := compile(t, "testdata/faults/last_words.c")
	job := func(t *testing.T, flags []string) {
		if out := survive(t, 2, append(flags, program)...); !strings.Contains(out, "survived") {
			t.Errorf("the job printed:\n%s", out)
		}
	}
	job(t, nil)
	overTolerantNetworks(t, job)
}

func TestJobsSurviveRandomKills(t *testing.T) {
	t.Parallel()
	program := compile(t, "testdata/faults/random.c")
	expected := regexp.MustCompile(`(?m)^(survived|mpirun: rank \d+ \(.*\) was killed by signal 9 \(.*\); the job goes on)\n`)
	job := func(t *testing.T, seed, ranks int, flags []string) {
		scratch := t.TempDir()
		out := survive(t, ranks, append(flags, "-x", "TMPDIR="+scratch, program, strconv.Itoa(seed), t.TempDir())...)
		survivors := strings.Count(out, "survived\n")
		if expected.ReplaceAllString(out, "") != "" || strings.Count(out, "\n") != ranks || survivors == ranks || 2*survivors < ranks {
			t.Errorf("the job printed:\n%s", out)
		}
		if left, _ := os.ReadDir(scratch); len(left) > 0 {
			t.Errorf("the job left %v", left)
		}
	}
	for seed := *faultSeed; seed < *faultSeed+*faultJobs; seed++ {
		ranks, flags := 2+seed*7%15, strings.Fields(*faultFlags)
		if len(flags) == 0 {
			flags = []string{"--mca", "btl", "self," + []string{"sm", "tcp"}[seed%2]}
		}
		if seed%8 == 0 { // sm then uses its rings, however few the cores
			flags = append(flags, "--mca", "mpi_yield_when_idle", "0")
		}
		t.Run(fmt.Sprintf("seed %d, %d ranks", seed, ranks), func(t *testing.T) { job(t, seed, ranks, flags) })
	}
	overTolerantNetworks(t, func(t *testing.T, flags []string) { job(t, *faultSeed, 4, flags) })
	for _, flags := range [][]string{{"--check"}, {"--trace", filepath.Join(t.TempDir(), "trace.json")}} {
		if out := survive(t, 3, append(flags, program, "3", t.TempDir())...); strings.Count(out, "survived\n") != 2 {
			t.Errorf("with %s, the job printed:\n%s", flags[0], out)
		}
	}
	t.Cleanup(func() {
		processes, _ := filepath.Glob("/proc/[0-9]*/exe")
		for _, link := range processes {
			if target, _ := os.Readlink(link); target == program {
				t.Errorf("%s is still running", filepath.Dir(link))
			}
		}
	})
}

func TestARankThatUsesMPIAgainCanBeLost(t *testing.T) {
	t.Parallel()
	if out := survive(t, 3, compile(t, "testdata/faults/resumed.c")); strings.Count(out, "survived\n") != 2 {
		t.Errorf("the job printed:\n%s", out)
	}
}

func TestEachABIHasTheCallsOfFaultTolerance(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "gfortran", "gfortran")
	for abi, kind := range map[string]string{"": "8", "openmpi": "90", "mpich": "77"} {
		command := func(name string) string {
			if abi == "" {
				return tool(t, name)
			}
			return abiCommand(t, abi, name)
		}
		folder := t.TempDir()
		testenv.Run(t, command("mpicc"), "-Wall", "-Werror", "-Itestdata", "-o", folder+"/c", "testdata/faults/calls.c")
		if out := survive(t, 4, folder+"/c"); strings.Count(out, "survived") != 2 || !strings.Contains(out, "exited with status 9; the job goes on") {
			t.Errorf("C in the ABI %q printed:\n%s", abi, out)
		}
		testenv.Run(t, command("mpifort"), "-DINTERFACE="+kind, "-J"+folder, "-o", folder+"/f", "testdata/faults/calls.F90")
		if out := survive(t, 2, folder+"/f"); !strings.Contains(out, "survived") {
			t.Errorf("Fortran in the ABI %q printed:\n%s", abi, out)
		}
	}
}
