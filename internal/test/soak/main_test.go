// Package soak tests whole jobs of real processes: long runs of mixed traffic, ranks that are
// killed, and growth with size. It also checks the Promela models. It holds only tests, and its
// test binary is also their mpirun and their ranks. See docs/testing.md.
package soak

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/covey-mpi/covey/internal/components"
	"github.com/covey-mpi/covey/internal/launch"
	"github.com/covey-mpi/covey/internal/test/testenv"
	"github.com/covey-mpi/covey/mpi"
)

var (
	duration = flag.Duration("duration", time.Second/2, "how long each soak lasts")
	seed     = flag.Uint64("seed", 1, "decides the operations and the moments of the kills")
	ranks    = flag.String("ranks", "2,5", "the sizes of the soak's jobs, separated by commas")
	kills    = flag.Int("kills", 12, "how many jobs lose a rank")
)

var programs = map[string]func(world *mpi.Comm) error{"soak": soak, "overlap": overlap}

func TestMain(m *testing.M) {
	flag.Parse()
	switch name := flag.Arg(0); name {
	case "":
		m.Run()
	case "mpirun":
		frameworks := slices.Concat(components.All().Frameworks(), launch.Frameworks)
		os.Exit(launch.Main(flag.Args()[1:], launch.Config{Frameworks: frameworks, Executable: must(os.Executable())}))
	default:
		fmt.Println("pid", os.Getpid())
		mpi.Main(programs[name])
	}
}

// transport is a way to run a job, as mpirun's flags.
type transport struct{ name, flags string }

// transports gains those of cm where the build has them.
var transports = []transport{
	{"sm", "--mca btl self,sm"},
	{"tcp", "--mca btl self,tcp --mca osc pt2pt"},
	// Here credit, room and spinning run out all the time, and there are private rings however few the cores.
	{"cramped", "--mca btl self,sm --mca pml_ob1_eager_credit 512k --mca pml_ob1_get_delay_us 0 --mca mpi_spin_time_us 0 " +
		"--mca mpi_yield_when_idle 0 --mca btl_sm_pool_size 16k --mca btl_sm_fbox_max 2 --mca btl_sm_tune_for amd"},
}

// job prepares to run a program in a folder of its own. The search for deadlocks is off, since it
// wakes every rank and so would hide a lost wake-up.
func (over transport) job(t *testing.T, size int, program string, length time.Duration) *exec.Cmd {
	self := must(os.Executable())
	args := slices.Concat(
		strings.Fields("mpirun --oversubscribe --bind-to none --mca mpi_deadlock off "+over.flags),
		[]string{"-n", strconv.Itoa(size), self, "-duration", length.String(), "-seed", fmt.Sprint(*seed), program})
	limited := testenv.Command(t, self)
	cmd := exec.CommandContext(t.Context(), self, args...) // a soak outlasts that limit, and watches for stalls itself
	cmd.Dir, cmd.SysProcAttr = t.TempDir(), limited.SysProcAttr
	cmd.Env = slices.Concat(limited.Env, []string{"TMPDIR=" + cmd.Dir, "HOME=" + cmd.Dir, "XDG_RUNTIME_DIR=" + cmd.Dir, "GORACE=atexit_sleep_ms=0"})
	cmd.Env = append(cmd.Env, fmt.Sprint("GOMAXPROCS=", runtime.NumCPU())) // threads stay parallel on an oversubscribed host
	return cmd
}

func TestSoak(t *testing.T) {
	for _, over := range transports {
		for size := range strings.SplitSeq(*ranks, ",") {
			t.Run(over.name+"-"+size, func(t *testing.T) {
				if testing.Short() && size != "2" {
					t.Skip("it takes some seconds")
				}
				out := testenv.Output(t, over.job(t, must(strconv.Atoi(size)), "soak", *duration))
				_, figures, ok := strings.Cut(out, "passed: ")
				if !ok {
					t.Fatal(out)
				}
				t.Log(strings.TrimSpace(figures))
			})
		}
	}
}

// A panic on any goroutine ends the job, so these checks leave no rank waiting.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
