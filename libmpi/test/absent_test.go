package test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
)

func TestAJobThatNamesAbsentHardwareUsesWhatThereIs(t *testing.T) {
	t.Parallel()
	quiet(t, "-np", "2", "--mca", "btl", "vader,self,smcuda,openib", compile(t, "testdata/no_gpu.c"))

	static := filepath.Join(t.TempDir(), "heat")
	build := testenv.Command(t, "go", "build", "-C", testenv.Root(t), "-buildvcs=false", "-o", static, "./examples/heat")
	build.Env = append(build.Env, "CGO_ENABLED=0")
	testenv.Output(t, build)
	testenv.Run(t, tool(t, "mpirun"), "-np", "2", "--mca", "btl", "vader,self,smcuda,openib", static, "-steps", "10", "-o", static+".png")
}

func TestAJobWithoutAnRDMADeviceNeverLoadsVerbs(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/dev/infiniband"); err == nil {
		t.Skip("this machine has one")
	}
	out := testenv.Run(t, tool(t, "mpirun"), "-np", "2", "-x", "LD_DEBUG=libs", "--mca", "btl", "self,tcp,openib",
		"--mca", "btl_base_verbose", "1", compile(t, "testdata/ring.c"))
	if strings.Contains(out, "library=libibverbs") || !strings.Contains(out, "openib declined: ") {
		t.Errorf("it printed:\n%s", out)
	}
}

func TestAJobWithoutAGPULooksForTheDriverOnlyAfterALoad(t *testing.T) {
	t.Parallel()
	out := testenv.Run(t, tool(t, "mpirun"), "-np", "2", "-x", "LD_DEBUG=libs", compile(t, "testdata/no_gpu.c"))
	// Each rank looks once itself, and the library once for all 100 buffers.
	if looks := strings.Count(out, "find library=libcuda"); looks < 2 || looks > 4 {
		t.Errorf("the ranks looked for libcuda %d times", looks)
	}
}
