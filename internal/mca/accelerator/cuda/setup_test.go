//go:build cuda && cgo

package cuda_test

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/covey-mpi/covey/internal/base/progress"
	"github.com/covey-mpi/covey/internal/components"
	"github.com/covey-mpi/covey/internal/components/goapi"
	"github.com/covey-mpi/covey/internal/core"
	"github.com/covey-mpi/covey/internal/mca/accelerator/cuda/cudatest"
	"github.com/covey-mpi/covey/internal/mca/btl"
	"github.com/covey-mpi/covey/internal/test/localjob"
	"github.com/covey-mpi/covey/internal/test/testenv"
	"github.com/covey-mpi/covey/mpi"
)

var kit = flag.String("kit", "", "use the machine's own driver, and what .ci/gpu has built in this folder")

// doubleDir holds the double, under the driver's name.
var doubleDir string

func TestMain(m *testing.M) {
	flag.Parse()
	library := "libcuda.so.1"
	if *kit == "" {
		doubleDir = must(os.MkdirTemp("", "covey-cuda-"))
		defer os.RemoveAll(doubleDir)
		library = filepath.Join(doubleDir, library)
		must(os.Stat("testdata/double.c")) // for go test's cache
		cc := exec.Command("cc", "-O1", "-g", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", library, "testdata/double.c")
		cc.Stderr = os.Stderr
		check(cc.Run())
	}
	cudatest.Start(library)
	testenv.Main(m)
}

func needDouble(t *testing.T) {
	t.Helper()
	if !cudatest.IsDouble() {
		t.Skip("only the double counts calls and fails on demand")
	}
}

// A panic on a rank ends its job, so these checks leave no other rank waiting.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func require(ok bool, format string, args ...any) {
	if !ok {
		panic(fmt.Sprintf(format, args...))
	}
}

// onGPU returns a copy of data in GPU memory, which lasts as long as the test.
func onGPU[T any](t *testing.T, data []T) []T {
	address := cudatest.Alloc(len(data)*8 + 8) // no test's elements are larger
	t.Cleanup(func() { cudatest.Free(address) })
	s := must(mpi.Device[T](address, len(data)))
	cudatest.Write(s, data)
	return s
}

func numbers(first, count int) []int32 {
	s := make([]int32, count)
	for i := range s {
		s[i] = int32(first + i)
	}
	return s
}

func holds(device, want []int32) {
	require(slices.Equal(cudatest.Read(device), want), "%d elements on the GPU are wrong", len(want))
}

// rank is one of a job in this process.
type rank struct {
	*mpi.Comm
	instance *core.Instance
	engine   *progress.Engine
}

func (r rank) sources() int {
	r.engine.Lock()
	defer r.engine.Unlock()
	r.engine.Poll()
	return r.engine.Sources()
}

// run runs f on each rank, and checks that it leaves as many sources of progress as it found.
func run(t *testing.T, size int, params []string, f func(r rank)) {
	t.Helper()
	var engines sync.Map
	all := components.All()
	for i, c := range all.BTL {
		spy := *c
		spy.Open = func(env btl.Env) (btl.Module, error) {
			engines.Store(env.Self, env.Engine)
			return c.Open(env)
		}
		all.BTL[i] = &spy
	}
	hang := time.AfterFunc(testenv.Limit, func() { panic(t.Name() + " hangs") })
	defer hang.Stop()
	err := localjob.Run(size, all, params, func(instance *core.Instance) error {
		value, _ := engines.Load(instance.Proc())
		engine, _ := value.(*progress.Engine)
		r := rank{goapi.Wrap[mpi.Comm](instance.World()), instance, engine}
		check(mpi.Alltoall(r.Comm, make([]byte, size), make([]byte, size)))
		idle := r.settled(-1)
		f(r)
		r.settled(idle)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

// settled returns the number of sources once the ranks have nothing in flight. It must be as
// expected, unless that is negative.
func (r rank) settled(expected int) int {
	check(r.Barrier())
	check(r.Barrier())
	n := r.sources()
	require(n == expected || expected < 0, "%d sources of progress are enabled, not %d", n, expected)
	return n
}

func overEachTransport(t *testing.T, f func(t *testing.T, r rank)) {
	for _, transport := range []string{"smcuda", "sm", "tcp"} {
		t.Run(transport, func(t *testing.T) { run(t, 2, []string{"btl=self," + transport}, func(r rank) { f(t, r) }) })
	}
}
