package test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/test/testenv"
)

func expectOutput(t *testing.T, out string, want ...string) {
	t.Helper()
	for _, text := range want {
		if !strings.Contains(out, text) {
			t.Errorf("%q is missing from:\n%s", text, out)
		}
	}
}

func TestExampleComponentInC(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	testenv.Run(t, "cc", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-I"+testenv.Prefix(t)+"/include",
		"-o", folder+"/mca_btl_pipe.so", "../../examples/components/c/pipe.c")
	path := []string{"--mca", "mca_base_component_path", folder}
	for _, name := range []string{"ring", "p2p_modes"} {
		quiet(t, append(path, "--mca", "btl", "self,pipe", "--mca", "btl_pipe_capacity", "16k", "-n", "2", compile(t, "testdata/"+name+".c"))...)
	}
	expectOutput(t, testenv.Run(t, tool(t, "ompi_info"), append(path, "--param", "btl", "pipe")...),
		"MCA btl: pipe", `"btl_pipe_priority" (current value: "50"`, "The bytes that a rank's pipe holds.")
}

func TestExampleComponentsInGo(t *testing.T) {
	t.Parallel()
	example, scratch := filepath.Join(testenv.Root(t), "examples/components/go"), t.TempDir()
	// A copy of its go.mod may gain what Covey has come to require.
	testenv.Run(t, "cp", example+"/go.mod", testenv.Root(t)+"/go.sum", scratch)
	run := func(verb string, args ...string) {
		cmd := testenv.Command(t, "go", append([]string{"-C", example, verb, "-mod=mod", "-modfile=" + scratch + "/go.mod", "-buildvcs=false"}, args...)...)
		cmd.Env = append(cmd.Env, "CGO_ENABLED=0", "GOPROXY=off")
		testenv.Output(t, cmd)
	}
	run("test", "-vet=off", ".")
	run("build", "-o", scratch+"/program", ".")
	out := testenv.Run(t, tool(t, "mpirun"), "--mca", "btl", "self,socket", "--mca", "coll_base_verbose", "1", "--mca", "coll_chain_priority", "77",
		"-n", "3", scratch+"/program")
	expectOutput(t, out, "rank 0 has 3", "rank 2 has 3", "coll: chain is usable with priority 77")
}

// It stops short of linking the library again, which takes long.
func TestMakeAddsNamedGoComponents(t *testing.T) {
	t.Parallel()
	build, root := t.TempDir(), testenv.Root(t)
	makeWith := func(components string) *exec.Cmd {
		cmd := testenv.Command(t, "make", "-C", root, "BUILD="+build, "COMPONENTS="+components, "--eval",
			"imports: $(BUILD)/obj/components/overlay.json; $(GO) list $(FULL_FLAGS) -deps ./libmpi/libcovey", "imports")
		cmd.Env = append(cmd.Env, "GOPROXY=off")
		return cmd
	}
	expectOutput(t, testenv.Output(t, makeWith("examples/components/go/chain examples/components/go/socket")),
		"\nexample.com/components/chain\n", "\nexample.com/components/socket\n")
	out, _ := makeWith("nowhere").CombinedOutput()
	expectOutput(t, string(out), "nowhere, which is neither a folder nor PACKAGE@VERSION")
}
