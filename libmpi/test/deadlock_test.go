package test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/covey-mpi/covey/internal/test/testenv"
)

const (
	stuckC   = "testdata/deadlock/stuck.c"
	healthyC = "testdata/deadlock/healthy.c"
	stuckF   = "testdata/deadlock/stuck.f90"
	stuckGo  = "testdata/deadlock/go/main.go"

	deadlock  = "deadlock: every rank is blocked in MPI, and no message is on its way\n"
	suspicion = "mpirun: warning: this may be a deadlock: every rank is blocked in MPI\n"
	theCure   = "Each of them is in a send, which may wait for its receive, as a long one does. Use MPI_Sendrecv or MPI_Isend."
	theCycle  = "The cycle, in which each waits for the next: "
)

// stall is a case of one of the programs. In its report {NAME} stands for the line marked @NAME,
// and WORLD for MPI_COMM_WORLD.
type stall struct{ source, flags, name, report string }

const twoReceives = `
  rank 0: MPI_Recv at {take}, a receive from rank 1 with tag 7 on WORLD
  rank 1: MPI_Recv at {take}, a receive from rank 0 with tag 7 on WORLD
  ` + theCycle + `0 -> 1 -> 0`

var twoGoReceives = strings.ReplaceAll(twoReceives, "MPI_Recv", "mpi.Recv")

var deadlocks = []stall{
	{stuckC, "-n 2", "ring", twoReceives},
	{stuckC, "-n 2 --mca btl self,tcp", "ring", twoReceives},
	{stuckC, "-n 2 --mca mpi_spin_time_us 1000000000", "threads", twoReceives},
	{stuckC, "-n 2", "handlers", twoReceives},
	{stuckC, "-n 2 --check", "ring", twoReceives},
	{stuckC, "-n 2 --mca btl self,tcp", "sends", `
  rank 0: MPI_Send at {sends}, a send to rank 1 with tag 3 on WORLD
  rank 1: MPI_Send at {sends}, a send to rank 0 with tag 3 on WORLD
  ` + theCycle + `0 -> 1 -> 0
  ` + theCure},
	{stuckC, "-n 4", "tag", `
  ranks 0, 2-3: MPI_Finalize at {finalize}
  rank 1: MPI_Recv at {take}, a receive from rank 0 with tag 1 on WORLD
  ` + theCycle + `0 -> 1 -> 0
  Messages that nearly fit:
    rank 1 has a message from rank 0 with tag 2 on WORLD: only its tag differs`},
	{stuckC, "-n 3", "destination", `
  ranks 0, 2: MPI_Finalize at {finalize}
  rank 1: MPI_Recv at {take}, a receive from rank 0 with tag 1 on WORLD
  ` + theCycle + `0 -> 1 -> 0
  Messages that nearly fit:
    rank 2 has a message from rank 0 with tag 1 on WORLD, which rank 1 waits for`},
	{stuckC, "-n 2", "communicator", `
  rank 0: MPI_Finalize at {finalize}
  rank 1: MPI_Recv at {take}, a receive from rank 0 (1 in the communicator) with tag 1 on the communicator from MPI_Comm_split at {split}
  ` + theCycle + `0 -> 1 -> 0
  Messages that nearly fit:
    rank 1 has a message from rank 0 with tag 1 on WORLD: only its communicator differs`},
	{stuckC, "-n 2 -x NAME=halo", "communicator", `
  rank 0: MPI_Finalize at {finalize}
  rank 1: MPI_Recv at {take}, a receive from rank 0 (1 in the communicator) with tag 1 on halo
  ` + theCycle + `0 -> 1 -> 0
  Messages that nearly fit:
    rank 1 has a message from rank 0 with tag 1 on WORLD: only its communicator differs`},
	{stuckC, "-n 4", "barrier", `
  ranks 0-1, 3: MPI_Barrier at {barrier}, a collective on WORLD
  rank 2: MPI_Finalize at {finalize}
  ` + theCycle + `0 -> 2 -> 0`},
	{stuckC, "-n 2", "requests", `
  rank 0: MPI_Waitall at {waitall}, a receive from any rank with any tag on WORLD
    also pending: a send to rank 1 with tag 5 on WORLD
  rank 1: MPI_Probe at {probe}, a receive from rank 0 with tag 6 on WORLD
  ` + theCycle + `0 -> 1 -> 0
  Messages that nearly fit:
    rank 1 has a message from rank 0 with tag 5 on WORLD: only its tag differs`},
	{stuckC, "-n 2 --mca btl self,tcp", "window", `
  rank 0: MPI_Win_fence at {fence}, a collective on the object from MPI_Win_create at {create}
  rank 1: MPI_Recv at {take}, a receive from rank 0 with tag 0 on WORLD
  ` + theCycle + `0 -> 1 -> 0`},
	{stuckC, "-n 2", "lock", `
  rank 0: MPI_Recv at {take}, a receive from rank 1 with tag 0 on WORLD
  rank 1: MPI_Win_lock at {lock}`},
	{stuckC, "-n 2 --check", "eager", `
  rank 0: MPI_Send at {give}, a send to rank 1 with tag 3 on WORLD
  rank 1: MPI_Send at {give}, a send to rank 0 with tag 3 on WORLD
  ` + theCycle + `0 -> 1 -> 0
  ` + theCure + `
  --check has sends and collectives wait for their peers, as MPI allows: if the program runs without it, it relies on buffering.`},
	{stuckC, "-n 2 --mca pml_base_unexpected_limit 1m", "flood", `
  rank 0: MPI_Send at {give}, a send to rank 1 with tag 3 on WORLD
  rank 1: MPI_Send at {give}, a send to rank 0 with tag 3 on WORLD
  ` + theCycle + `0 -> 1 -> 0
  Short sends wait because of the unreceived messages on ranks 0-1: receive them sooner, or raise pml_base_unexpected_limit.`},
	{stuckGo, "-n 2", "ring", twoGoReceives},
	{stuckGo, "-n 2 --mca btl self,tcp -x GOMAXPROCS=4", "group", strings.ReplaceAll(twoGoReceives, "on WORLD", "on WORLD\n    a goroutine: sync.WaitGroup.Wait at {group}")},
	{stuckGo, "-n 2 --mca btl self,tcp", "channel", `
  rank 0: waiting outside MPI
    a goroutine: chan receive at {channel}
  rank 1: mpi.Recv at {take}, a receive from rank 0 with tag 7 on WORLD`},
	{stuckGo, "-n 2 -x GOMAXPROCS=1", "select", strings.ReplaceAll(twoGoReceives, "Recv at {take}", "Request.WaitContext at {await}")},
}

// doubtful jobs get a warning that ends with the report.
var doubtful = []stall{
	{healthyC, "", "thread", "has another thread that may call MPI"},
	{healthyC, "", "handler", "has a timer that will run a signal handler"},
	{healthyC, "", "process", "has another thread that may call MPI"},
	{stuckGo, "", "goroutine", "has another goroutine that may call MPI"},
	{stuckGo, "", "signal", "has another goroutine that may call MPI"},
	{stuckGo, "", "timer", "(may have a timer pending|has another goroutine that may call MPI)"},
	{stuckGo, "-x GOMAXPROCS=1", "ticker", "(may have a timer pending|has another goroutine that may call MPI)"},
}

// slow jobs get no warning, and covey status gives the report of rank 0.
var slow = []stall{
	{healthyC, "", "computing", "running"},
	{healthyC, "", "polling", "running"},
	{stuckGo, "", "patient", "running\n    a goroutine: chan receive at {patient}"},
	{healthyC, "", "stopped", "does not answer; it may be stopped"},
	{healthyC, "", "file", "MPI_Wait at {write}; it is still at work"},
	{healthyC, "--mca btl self,tcp", "cut", "MPI_Recv at {take}, a receive from rank 1 with tag 0 on WORLD"},
}

// expand fills in a report.
func (s stall) expand(t *testing.T, report string) string {
	source, err := os.ReadFile(s.source)
	if err != nil {
		t.Fatal(err)
	}
	for i, line := range strings.Split(string(source), "\n") {
		if _, name, ok := strings.Cut(line, " @"); ok {
			report = strings.ReplaceAll(report, "{"+name+"}", fmt.Sprintf("%s:%d", filepath.Base(s.source), i+1))
		}
	}
	return strings.ReplaceAll(strings.TrimPrefix(report, "\n"), "WORLD", "MPI_COMM_WORLD")
}

// runtimeTimer matches the warning that comes first if a timer of Go's own outlasts two snapshots.
var runtimeTimer = regexp.MustCompile(`\A` + suspicion + `(  .*\n)*  The job goes on, because:\n(    .* may have a timer pending\n)+`)

// ends runs a deadlocked job, and its twin that is right.
func (s stall) ends(t *testing.T, program string) {
	args := append(strings.Fields(s.flags), program, s.name)
	quiet(t, append(args, "right")...)
	cmd := testenv.Command(t, tool(t, "mpirun"), args...)
	out, _ := cmd.CombinedOutput()
	if s.source == stuckGo {
		out = runtimeTimer.ReplaceAll(out, nil)
	}
	headline := deadlock
	if strings.Contains(s.report, "outside MPI") {
		headline = "deadlock: every rank is blocked, in MPI or on Go's channels and locks\n"
	}
	if want := "mpirun: " + headline + s.expand(t, s.report) + "\n"; string(out) != want || cmd.ProcessState.ExitCode() != 35 {
		t.Errorf("the job ended with %v and printed:\n%s\nwant:\n%s", cmd.ProcessState, out, want)
	}
}

// job is an mpirun that runs in a folder of its own, with its output in a file there.
type job struct {
	*exec.Cmd
	t *testing.T
}

func start(t *testing.T, command ...string) job {
	j := job{testenv.Command(t, command[0], command[1:]...), t}
	j.Dir = t.TempDir()
	out, err := os.Create(j.Dir + "/out")
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	if j.Stdout, j.Stderr = out, out; j.Start() != nil {
		t.Fatalf("cannot start %s", j)
	}
	return j
}

func (j job) output() string {
	out, _ := os.ReadFile(j.Dir + "/out")
	return string(out)
}

func (j job) status() string {
	out, _ := testenv.Command(j.t, tool(j.t, "covey"), "status", strconv.Itoa(j.Process.Pid)).CombinedOutput()
	return string(out)
}

// await returns once look gives a text that matches.
func (j job) await(look func() string, pattern string) {
	j.t.Helper()
	for end := time.Now().Add(testenv.Limit / 2); ; time.Sleep(200 * time.Millisecond) {
		if text := look(); regexp.MustCompile(pattern).MatchString(text) {
			return
		} else if time.Now().After(end) {
			j.t.Fatalf("there is no %s in:\n%s\nmpirun printed:\n%s", pattern, text, j.output())
		}
	}
}

// release lets a healthy job finish, and returns its output.
func (j job) release() string {
	write(j.t, j.Dir+"/go", "")
	if j.Args[len(j.Args)-1] == "signal" {
		_ = j.Process.Signal(syscall.SIGUSR1) // Wait reports a job that has ended
	}
	if err := j.Wait(); err != nil {
		j.t.Errorf("%v:\n%s", err, j.output())
	}
	return j.output()
}

func (s stall) command(t *testing.T, program string) []string {
	return append(append([]string{tool(t, "mpirun"), "-n", "2"}, strings.Fields(s.flags)...), program, s.name)
}

// longEnough is more than it takes to end a deadlocked job on an idle machine.
const longEnough = 6 * time.Second

// goroutineLine is in a report only if that goroutine was waiting just then.
var goroutineLine = regexp.MustCompile(`    a goroutine: .*\n`)

func (s stall) warnsOnce(t *testing.T, program string) {
	j := start(t, s.command(t, program)...)
	j.await(j.output, "goes on")
	time.Sleep(longEnough + 2*time.Second)
	waits := map[string]string{healthyC: strings.ReplaceAll(twoReceives, "tag 7", "tag 0"), stuckGo: twoGoReceives}[s.source]
	want := regexp.QuoteMeta(suspicion+s.expand(t, waits)) + "\n  The job goes on, because:\n    rank 0 " + s.report + "\n$"
	if out := goroutineLine.ReplaceAllString(j.release(), ""); !regexp.MustCompile("^" + want).MatchString(out) {
		t.Errorf("mpirun printed:\n%s\nwant:\n%s", out, want)
	}
}

func (s stall) goesOn(t *testing.T, program string) {
	command := s.command(t, program)
	if s.name == "cut" {
		testenv.Program(t, "ip", "iproute2")
		if testenv.Command(t, "unshare", "--net", "true").Run() != nil {
			testenv.Missing(t, "a network namespace needs root")
		}
		command = append([]string{"unshare", "--net", "sh", "-c", `ip link set lo up && exec "$@"`, "sh"}, command...)
	}
	j := start(t, command...)
	look := j.status
	if s.name == "cut" { // mpirun's socket is in its namespace
		look = func() string {
			out, _ := testenv.Command(t, "nsenter", "--net", "--target", strconv.Itoa(j.Process.Pid), tool(t, "covey"), "status").CombinedOutput()
			return string(out)
		}
	}
	j.await(look, s.expand(t, `^mpirun \d+: \S+, -n 2\n  rank 0: `+s.report+`\n  rank 1: (MPI_|mpi.)Recv at {take}, a receive from rank 0 with tag [07] on WORLD\n`))
	time.Sleep(longEnough)
	if out := j.release(); out != "" {
		t.Errorf("mpirun printed:\n%s", out)
	}
}

// TestStalledJobs runs all its jobs at once, whatever -parallel says, since they mostly sleep.
func TestStalledJobs(t *testing.T) {
	t.Parallel()
	programs := map[string]string{stuckC: compile(t, stuckC), healthyC: compile(t, healthyC), stuckGo: t.TempDir() + "/stuck"}
	testenv.Run(t, "go", "build", "-buildvcs=false", "-o", programs[stuckGo], stuckGo)
	var jobs sync.WaitGroup
	defer jobs.Wait()
	run := func(behaviour string, stalls []stall, test func(stall, *testing.T, string)) {
		for _, s := range stalls {
			name := behaviour + "/" + filepath.Ext(s.source)[1:] + "-" + s.name
			jobs.Go(func() { t.Run(name, func(t *testing.T) { test(s, t, programs[s.source]) }) })
		}
	}
	run("ends", deadlocks, stall.ends)
	for _, n := range networks {
		// A network's library may have a thread, and then the report is only a warning.
		run("is reported over "+n.name, []stall{{stuckC, n.flags, "ring", twoReceives}}, func(s stall, t *testing.T, program string) {
			n.need(t)
			j := start(t, s.command(t, program)...)
			j.await(j.output, regexp.QuoteMeta(s.expand(t, s.report)))
			_ = j.Cancel()
			_ = j.Wait()
		})
	}
	run("ends", []stall{{stuckF, "-n 2", "ring", twoReceives}}, func(s stall, t *testing.T, _ string) {
		testenv.Program(t, "gfortran", "gfortran")
		program := t.TempDir() + "/stuck"
		testenv.Run(t, tool(t, "mpifort"), "-g", "-O2", "-o", program, s.source)
		s.ends(t, program)
	})
	run("warns once", doubtful, stall.warnsOnce)
	run("warns once", []stall{{healthyC, "", "parent", "rank 0 may hear from outside the job"}}, func(s stall, t *testing.T, program string) {
		j := start(t, s.command(t, program)...)
		j.await(j.output, s.report)
		time.Sleep(longEnough)
		if out := j.release(); strings.Count(out, "mpirun:") != 1 {
			t.Errorf("mpirun printed:\n%s", out)
		}
	})
	run("warns once", []stall{{healthyC, "", "spinning", "has tested in vain\n  rank 0: MPI_Iprobe at {spin}, over and over\n  rank 1: MPI_Recv at {take}"}},
		func(s stall, t *testing.T, program string) {
			j := start(t, s.command(t, program)...)
			j.await(j.output, s.expand(t, s.report))
			j.release()
		})
	run("goes on", slow, stall.goesOn)
	run("is left alone", []stall{{stuckC, "--mca mpi_deadlock off", "ring", ""}, {stuckC, "--mca mpi_deadlock warn", "ring", "mpirun: warning: " + deadlock}},
		func(s stall, t *testing.T, program string) {
			j := start(t, s.command(t, program)...)
			j.await(j.status, theCycle)
			j.await(j.output, s.report)
			time.Sleep(longEnough)
			_ = j.Cancel()
			if _ = j.Wait(); strings.Count(j.output(), "deadlock") != strings.Count(s.report, "deadlock") || j.ProcessState.ExitCode() != 143 {
				t.Errorf("the job ended with %v and printed:\n%s", j.ProcessState, j.output())
			}
		})
}

func TestReportOn256RanksFolds(t *testing.T) {
	testenv.Slow(t, "it starts many processes")
	stall{stuckC, "-n 256", "ring", `
  ranks 0-255: MPI_Recv at {take}, a receive from rank-1 with tag 7 on WORLD
  ` + theCycle + `0 -> 255 -> 254 -> ... -> 1 -> 0 (256 ranks)`}.ends(t, compile(t, stuckC))
}

func TestReportLeadsOutOfALibrary(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "g++", "g++")
	const source = "testdata/deadlock/library.cc"
	library, program := t.TempDir()+"/libsolver.so", t.TempDir()+"/solve"
	testenv.Run(t, tool(t, "mpicxx"), "-DLIBRARY", "-shared", "-fPIC", "-O2", "-o", library, source)
	testenv.Run(t, tool(t, "mpicxx"), "-g", "-O2", "-o", program, source, library)
	want := stall{source: source}.expand(t, `MPI_Recv at solver::Grid::exchange\+0x\w+ from {solve}, a receive`)
	if out := failing(t, 35, "-n", "1", program); !regexp.MustCompile(want).MatchString(out) {
		t.Errorf("there is no %s in:\n%s", want, out)
	}
}
