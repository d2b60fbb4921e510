//go:build cuda && cgo

package cuda_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
)

// program returns an installation, and one of the C programs built against it.
func program(t *testing.T, name string) (prefix, path string) {
	t.Helper()
	if *kit != "" {
		return *kit, filepath.Join(*kit, name)
	}
	prefix, path = testenv.Prefix(t), filepath.Join(t.TempDir(), name)
	testenv.Run(t, prefix+"/bin/mpicc", "-O1", "-g", "-Wall", "-Werror", "-Icudatest", "-I../../../../libmpi/test/testdata", "-o", path, "testdata/"+name+".c", "-ldl")
	return prefix, path
}

func mpirun(t *testing.T, prefix, options string, command ...string) string {
	t.Helper()
	cmd := testenv.Command(t, prefix+"/bin/mpirun", append(strings.Fields(options), command...)...)
	if *kit == "" {
		cmd.Env = append(cmd.Env, "LD_LIBRARY_PATH="+doubleDir)
	}
	return testenv.Output(t, cmd)
}

const usual = "--mca btl vader,self,smcuda,openib"

func TestCPrograms(t *testing.T) {
	for name, runs := range map[string][][2]string{
		"messages": {
			{"-n 1"}, {"-n 2", "mapped"}, {"-n 3 " + usual, "mapped"}, {"-n 2 --mca btl self,smcuda", "mapped"},
			{"-n 2 --mca btl_smcuda_use_cuda_ipc 0"}, {"-n 2 --mca btl ^sm"},
		},
		"collectives": {{"-n 1"}, {"-n 3"}, {"-n 2 --mca btl self,sm"}, {"-n 4 --mca btl self,tcp"}},
	} {
		prefix, path := program(t, name)
		for _, r := range runs {
			t.Run(name+" "+r[0], func(t *testing.T) {
				if out := mpirun(t, prefix, r[0], path, r[1]); out != "" {
					t.Errorf("it printed:\n%s", out)
				}
			})
		}
	}
}

func TestTheSweepReachesEverySize(t *testing.T) {
	prefix, path := program(t, "sweep")
	lines := strings.Split(strings.TrimSpace(mpirun(t, prefix, "-n 2 "+usual, path, "1")), "\n")
	if len(lines) != 29 || strings.Fields(lines[1])[0] != "0" || strings.Fields(lines[28])[0] != "67108864" {
		t.Errorf("it printed:\n%s", strings.Join(lines, "\n"))
	}
}

func TestCProgramsOverNetworksThatMatch(t *testing.T) {
	if *kit != "" {
		t.Skip(".ci/gpu builds no mtl")
	}
	for _, name := range []string{"messages", "collectives"} {
		prefix, path := program(t, name)
		for mtl, options := range map[string]string{"ofi": "--mca mtl_ofi_provider_include shm", "ucx": "-x UCX_TLS=self,sm"} {
			t.Run(name+" "+mtl, func(t *testing.T) {
				if info := testenv.Run(t, prefix+"/bin/ompi_info"); regexp.MustCompile(mtl + " declines: .*built without").MatchString(info) {
					testenv.Missing(t, "it needs libfabric-dev and libucx-dev")
				}
				if out := mpirun(t, prefix, "-n 2 --mca pml cm --mca mtl "+mtl+" "+options, path); out != "" {
					t.Errorf("it printed:\n%s", out)
				}
			})
		}
	}
}
