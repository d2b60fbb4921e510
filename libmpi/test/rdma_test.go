package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
	"github.com/covey-mpi/covey/internal/test/testenv/guest"
)

// rdma runs jobs over btl openib. All that needs an RDMA device is here, so that one guest serves.
type rdma struct {
	*guest.Guest
	mpirun string
}

func TestRDMA(t *testing.T) {
	testenv.Slow(t, "it boots a guest")
	if testenv.Command(t, "cc", "-fsyntax-only", "-include", "infiniband/verbs.h", "-include", "rdma/rdma_cma.h", "-xc", "/dev/null").Run() != nil {
		testenv.Missing(t, "the headers of rdma-core are missing: install the packages libibverbs-dev and librdmacm-dev")
	}
	t.Parallel()
	r := rdma{guest.Boot(t), tool(t, "mpirun")}
	// The conformance suite spends most of its time waiting for peers that have gone.
	var suites sync.WaitGroup
	defer suites.Wait()
	transport := testBinary(t, "internal/mca/btl/openib")
	for _, manager := range managers {
		suites.Go(func() {
			t.Run("Conformance/"+manager, func(t *testing.T) { r.goTest(t, transport, "-test.run=Conformance/"+manager) })
		})
	}
	t.Run("Managers", func(t *testing.T) { r.goTest(t, transport, "-test.skip=Conformance|Dial") })
	t.Run("Races", func(t *testing.T) { r.goTest(t, testBinary(t, "internal/mca/btl/openib", "-race"), "-test.run=Dial") })
	t.Run("RandomTraffic", r.randomTraffic)
	t.Run("Programs", r.programs)
	t.Run("LongMessages", r.longMessages)
	t.Run("OneSided", r.oneSided)
	t.Run("PeersOutOfReachAreLeftToTCP", func(t *testing.T) {
		job := []string{r.mpirun, "-n", "2", "--mca", "btl", "self,openib,tcp", "--mca", "btl_tcp_if_include", "lo",
			"--mca", "btl_openib_if_include", "nowhere0", "--mca", "btl_openib_connect_timeout", "1", compile(t, "testdata/rdma/long.c")}
		r.expect(t, job, 0, "leaves such peers to the next transport", "from nowhere0:1 by udcm: no answer")
	})
}

// oneSided runs with two devices, of which the first leads nowhere.
func (r rdma) oneSided(t *testing.T) {
	const devices = "nowhere0,rxe0"
	job := func(ranks, source string) []string {
		return []string{r.mpirun, "-n", ranks, "--mca", "btl", "self,openib", "--mca", "osc", "pt2pt",
			"--mca", "btl_openib_if_include", devices, "--mca", "btl_openib_min_rdma_size", "64k", compile(t, source)}
	}
	t.Run("WindowsNeedNoHelpFromTheTarget", func(t *testing.T) { r.expect(t, job("2", "testdata/rdma/window.c"), 0) })
	t.Run("Windows", func(t *testing.T) { r.expect(t, job("3", "testdata/windows.c"), 0) })
	t.Run("Model", func(t *testing.T) {
		r.goTest(t, testBinary(t, "internal/mca/osc"), "-test.short", "-test.run=MatchAModel|ExclusiveLockExcludes|OnOneInteger",
			"-over=btl=self,openib btl_openib_min_rdma_size=4k btl_openib_max_send_size=2k btl_openib_if_include="+devices)
	})
}

var messaging = regexp.MustCompile(`^(p2p_|collective|datatype_messages|request_kinds|ring)`)

var managers = []string{"rdmacm", "udcm"}

func (r rdma) randomTraffic(t *testing.T) {
	binary := testBinary(t, "internal/mca/pml")
	for i, seed := range []string{"chosen-0", "chosen-cramped-1"} {
		r.goTest(t, binary, "-test.short", "-test.run=TestRandomTrafficKeepsOrder/"+seed+"$",
			"-over=btl=self,openib btl_openib_min_rdma_size=100k btl_openib_cpc_include="+managers[i])
	}
}

// programs are the point-to-point and collective ones that TestPrograms runs over every other way.
func (r rdma) programs(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.c")
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".c")
		if !messaging.MatchString(name) {
			continue
		}
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		// The fewest ranks that send to another, since the guest is slow.
		sizes := directives(source, "ranks")[0]
		ranks, program := sizes[max(slices.IndexFunc(sizes, func(size string) bool { return size != "1" }), 0)], compile(t, file)
		for _, manager := range managers {
			t.Run(name+"/"+manager, func(t *testing.T) {
				r.expect(t, r.job("-n", ranks, "--mca", "btl_openib_cpc_include", manager, "--mca", "btl_openib_min_rdma_size", "64k", program), 0)
			})
		}
	}
}

func (r rdma) longMessages(t *testing.T) {
	long := compile(t, "testdata/rdma/long.c")
	t.Run("RemappedMemoryIsRegisteredAfresh", func(t *testing.T) { r.expect(t, r.job("-n", "2", long), 0) })
	t.Run("ThreadLevelReachesTheManagers", func(t *testing.T) {
		r.expect(t, r.job("-n", "2", "--mca", "btl_base_verbose", "1", long), 0, "rank 1 prefers rdmacm: on rxe0:1 at MPI_THREAD_FUNNELED")
	})
	t.Run("LowMemoryLimitIsExplained", func(t *testing.T) {
		r.expect(t, limited("64", r.job("-n", "2", long)), 1, "rxe0:1 is not used", "(ulimit -l) is only 64 KiB")
	})
	t.Run("MessageOverTheMemoryLimitIsCopied", func(t *testing.T) {
		job := r.job("-n", "2", "--mca", "btl_openib_receive_buffers", "16", long)
		r.expect(t, limited("1500", job), 0, "long messages are copied", "(ulimit -l) is only 1500 KiB")
	})
}

// testBinary builds the tests of a package with openib.
func testBinary(t *testing.T, pkg string, flags ...string) string {
	binary := filepath.Join(t.TempDir(), "test")
	args := append([]string{"test", "-C", testenv.Root(t), "-c", "-vet=off", "-tags=verbs", "-o", binary}, flags...)
	testenv.Output(t, exec.Command("go", append(args, "./"+pkg)...)) // with a cold cache it can outlast testenv.Limit
	return binary
}

func (r rdma) goTest(t *testing.T, binary string, args ...string) {
	out, status := r.Run(t, append([]string{"env", "COVEY_TEST_RDMA=1", binary, "-test.v"}, args...)...)
	if t.Log(out); status != 0 || !strings.Contains(out, "    --- PASS") {
		t.Errorf("the status is %d", status)
	}
}

func (r rdma) job(args ...string) []string {
	return append([]string{r.mpirun, "--mca", "btl", "self,openib", "--mca", "btl_openib_if_include", "rxe0"}, args...)
}

// limited has a command keep to a limit on locked memory, which root may otherwise pass.
func limited(kibibytes string, command []string) []string {
	return slices.Concat([]string{"setpriv", "--bounding-set=-ipc_lock", "sh", "-c", `ulimit -l $0 && exec "$@"`, kibibytes}, command)
}

// expect runs a command that must print each of some phrases, or with none, nothing.
func (r rdma) expect(t *testing.T, command []string, want int, phrases ...string) {
	out, status := r.Run(t, command...)
	missing := func(phrase string) bool { return !strings.Contains(out, phrase) }
	if status != want || len(phrases) == 0 && out != "" || slices.ContainsFunc(phrases, missing) {
		t.Errorf("%s has the status %d, and printed:\n%s\nwant %d and %q", command, status, out, want, phrases)
	}
}
