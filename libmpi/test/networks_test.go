package test

import (
	"debug/elf"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
)

// network is a way to run over pml cm, on loopback or shared memory.
type network struct {
	name, mtl, pkg string
	flags          string
}

var networks = []network{
	{"ofi-shm", "ofi", "libfabric-dev", "--mca pml cm --mca mtl ofi --mca mtl_ofi_provider_include shm"},
	{"ofi-tcp", "ofi", "libfabric-dev", "--mca pml cm --mca mtl ofi --mca mtl_ofi_provider_include tcp -x FI_TCP_IFACE=lo"},
	{"ucx", "ucx", "libucx-dev", "--mca pml ucx -x UCX_TLS=self,sm"},
}

var (
	listing    sync.Once
	components string
)

func (n network) need(t *testing.T) {
	t.Helper()
	listing.Do(func() { components = testenv.Run(t, tool(t, "ompi_info"), "--param", "mtl", "all") })
	if strings.Contains(components, n.mtl+" declines: this program was built without it") {
		testenv.Missing(t, "mtl %s is not built: install the package %s", n.mtl, n.pkg)
	}
}

// runOverNetworks takes only the network whose turn it is, unless the run is thorough. libfabric is slow to start.
func runOverNetworks(t *testing.T, program, size string, turn int) {
	for i, n := range networks {
		if i != turn%len(networks) && !testenv.Thorough() {
			continue
		}
		t.Run(n.name+"-"+size, func(t *testing.T) {
			n.need(t)
			quiet(t, append(strings.Fields(n.flags), "-n", size, program)...)
		})
	}
}

func TestRanksThatChoseDifferentPMLsAreToldOfBoth(t *testing.T) {
	t.Parallel()
	networks[2].need(t)
	program := compile(t, "testdata/ring.c")
	cmd := testenv.Command(t, tool(t, "mpirun"), "-n", "2", program, ":", "-n", "1", "env", "UCX_TLS=self,sm", "OMPI_MCA_pml=ucx", program)
	out, err := cmd.CombinedOutput()
	if want := "rank 2 chose pml cm with mtl ucx, but rank 0 chose pml ob1"; err == nil || !strings.Contains(string(out), want) {
		t.Errorf("the job ended with %v, and printed:\n%s", err, out)
	}
}

func TestInfoSaysWhyAnMTLDeclines(t *testing.T) {
	t.Parallel()
	networks[0].need(t)
	out := testenv.Run(t, tool(t, "covey"), "info", "--mca", "mtl_ofi_provider_include", "pigeon")
	if !strings.Contains(out, "ofi declines: provider pigeon: libfabric has no reliable tagged endpoint") {
		t.Errorf("covey info printed:\n%s", out)
	}
	if out = testenv.Run(t, tool(t, "covey"), "info", "--mca", "mtl_ofi_provider_include", "shm"); strings.Contains(out, "ofi declines") {
		t.Errorf("covey info printed:\n%s", out)
	}
}

func TestOrdinaryJobLoadsNoOptionalLibrary(t *testing.T) {
	t.Parallel()
	launcher, err := elf.Open(tool(t, "mpirun"))
	if err != nil {
		t.Fatal(err)
	}
	defer launcher.Close()
	if launcher.Section(".interp") != nil {
		t.Error("mpirun is not static")
	}
	if devices, _ := filepath.Glob("/sys/class/infiniband/*"); len(devices) > 0 {
		t.Skip("this machine has a fast network")
	}
	out := testenv.Run(t, tool(t, "mpirun"), "-n", "2", "-x", "LD_DEBUG=files", compile(t, "testdata/ring.c"))
	loaded := regexp.MustCompile(`file=lib(fabric|ucp|ibverbs|rdmacm|pmix|cuda)\S* \[0\];  generating link map`).FindString(out)
	if loaded != "" || !strings.Contains(out, "libcovey.so") {
		t.Errorf("it loaded %q:\n%s", loaded, out)
	}
}
