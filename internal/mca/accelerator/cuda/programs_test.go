//go:build cuda && cgo

package cuda_test

import (
	"fmt"
	"os"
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
	if *kit == "" { // the programs count mappings
		cmd.Env = append(cmd.Env, "LD_LIBRARY_PATH="+doubleDir, "OMPI_MCA_btl_smcuda_mapping_timeout_ms=1g")
	}
	return testenv.Output(t, cmd)
}

const usual, keepMappings = "--mca btl vader,self,smcuda,openib", " --mca btl_smcuda_max_mappings 32"

func TestCPrograms(t *testing.T) {
	for name, runs := range map[string][][2]string{
		"messages": {
			{"-n 1"}, {"-n 2", "staged"}, {"-n 3 " + usual, "staged"}, {"-n 2 --mca btl self,smcuda" + keepMappings, "mapped"},
			{"-n 2 --mca btl_smcuda_use_cuda_ipc 0"}, {"-n 2 --mca btl ^sm"},
		},
		"collectives": {{"-n 1"}, {"-n 3"}, {"-n 2 --mca btl self,sm"}, {"-n 4 --mca btl self,tcp"}},
		"windows":     {{"-n 1"}, {"-n 3"}},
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

// networkDoubles returns a folder with the doubles of libfabric and UCX, which take GPU memory.
func networkDoubles(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	locate := func(library string) string {
		return filepath.Clean(strings.TrimSpace(testenv.Run(t, "cc", "-print-file-name="+library)))
	}
	build := func(library string, inputs ...string) {
		flags := []string{"-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", fmt.Sprintf("-DREAL=%q", locate(library)), "-o", filepath.Join(dir, library)}
		testenv.Run(t, "cc", append(flags, inputs...)...)
	}
	build("libfabric.so.1", "../../pml/testdata/libfabric.c", "-ldl")
	// A stub that has the real library's path for its name makes the double depend on that, for all that it does not define.
	stub := filepath.Join(dir, "stub.so")
	testenv.Run(t, "cc", "-shared", "-Wl,-soname,"+locate("libucp.so.0"), "-o", stub, "-xc", "/dev/null")
	build("libucp.so.0", "testdata/libucp.c", "-Wl,--no-as-needed", stub, "-ldl")
	return dir
}

func TestCProgramsOverNetworksThatMatch(t *testing.T) {
	if *kit != "" {
		t.Skip(".ci/gpu builds no mtl")
	}
	prefix, messages := program(t, "messages")
	_, collectives := program(t, "collectives")
	if regexp.MustCompile("(ofi|ucx) declines: .*built without").MatchString(testenv.Run(t, prefix+"/bin/ompi_info")) {
		testenv.Missing(t, "it needs libfabric-dev and libucx-dev")
	}
	const ofi, ucx = "--mca mtl ofi -x FI_TCP_IFACE=lo --mca mtl_ofi_provider_include ", "--mca mtl ucx -x UCX_TLS=self,sm"
	doubles := " -x LD_LIBRARY_PATH=" + doubleDir + ":" + networkDoubles(t)
	agent := filepath.Join(t.TempDir(), "agent") // its hosts are this one
	check(os.WriteFile(agent, []byte("#!/bin/sh\nshift\nexec sh -c \"$*\"\n"), 0o755))
	twoHosts := " -n 4 -H a:2,b:2 --bind-to none --mca btl_tcp_if_include lo --mca plm_rsh_agent " + agent
	for name, r := range map[string][3]string{
		"ucx on two hosts": {ucx + doubles + twoHosts + keepMappings, messages, "mapped by odd ranks"},
		"shm":              {ofi + "shm", messages},
		"ucx":              {ucx, messages, "pipelined"},
		"ucx collectives":  {ucx + " -x UCX_MEM_EVENTS=yes", collectives},
		"tcp":              {ofi + "tcp", messages, "pipelined"},
		"tcp collectives":  {ofi + "tcp", collectives},
		"efa in place":     {ofi + "efa" + doubles, messages, "in place"},
		"efa without hmem": {ofi + "efa --mca mtl_ofi_disable_hmem 1" + doubles, messages, "pipelined"},
		"cxi in place":     {ofi + "cxi" + doubles, messages, "in place"},
		"ucx in place":     {ucx + doubles, messages, "in place"},
	} {
		if !strings.Contains(r[0], " -n ") {
			r[0] += " -n 2"
		}
		t.Run(name, func(t *testing.T) {
			if out := mpirun(t, prefix, "--mca pml cm "+r[0], r[1], r[2]); out != "" {
				t.Errorf("it printed:\n%s", out)
			}
		})
	}
}
