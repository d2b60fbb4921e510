//go:build ofi && cgo

package pml_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/components"
	"github.com/covey-mpi/covey/internal/mca/mtl"
	"github.com/covey-mpi/covey/internal/mca/mtl/ofi"
	"github.com/covey-mpi/covey/internal/rte/pmi"
	"github.com/covey-mpi/covey/internal/test/testenv"
	"github.com/covey-mpi/covey/mpi"
)

// imitated names a provider of testdata/libfabric.c, in a process that has that for its libfabric.
var imitated = os.Getenv("COVEY_TEST_PROVIDER")

func init() {
	check(os.Setenv("FI_TCP_IFACE", "lo"))
	providers := []string{"shm", "tcp"}
	if imitated != "" {
		providers = []string{imitated}
	}
	for _, provider := range providers {
		params := []string{"pml=cm", "mtl=ofi", "mtl_ofi_provider_include=" + provider}
		networks = append(networks, setup{name: "ofi-" + provider, params: params})
	}
}

func TestShmProviderKeepsNoFileOnceStarted(t *testing.T) {
	setup{params: []string{"mtl_ofi_provider_include=shm"}}.run(t, 2, func(world *mpi.Comm) {
		check(world.Barrier())
		mine := fmt.Sprintf("/dev/shm/%d:", os.Getpid())
		require(bytes.Contains(must(os.ReadFile("/proc/self/maps")), []byte(mine)), "the provider has mapped no %s*", mine)
		require(len(must(filepath.Glob(mine+"*"))) == 0, "%s* is left", mine)
	})
}

// Each provider gets a process of its own, which is not root's: root may use userfaultfd where others may not.
func TestHardwareProvidersInADouble(t *testing.T) {
	dir := must(os.MkdirTemp("", "covey-libfabric")) //nolint:usetesting // no other user can enter t.TempDir
	t.Cleanup(func() { check(os.RemoveAll(dir)) })
	check(os.Chmod(dir, 0o755))
	cc, tests := testenv.Program(t, "cc", "gcc"), filepath.Join(dir, "tests")
	library := strings.TrimSpace(testenv.Run(t, cc, "-print-file-name=libfabric.so.1"))
	testenv.Run(t, cc, "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", fmt.Sprintf("-DREAL=%q", library),
		"-o", filepath.Join(dir, "libfabric.so.1"), "testdata/libfabric.c", "-ldl")
	check(os.WriteFile(tests, must(os.ReadFile(must(os.Executable()))), 0o755))
	for provider, card := range map[string]string{"cxi": "cxi1", "psm2": "psm2", "opx": "hfi1_1", "efa": "rdmap0s1-rdm"} {
		command := func(pattern string) *exec.Cmd {
			cmd := testenv.Command(t, tests, "-test.v", "-test.short", "-test.run", pattern)
			cmd.Dir, cmd.Env = dir, append(cmd.Environ(), "LD_LIBRARY_PATH="+dir, "COVEY_TEST_PROVIDER="+provider)
			if os.Geteuid() == 0 {
				const nobody = 65534
				cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
			}
			return cmd
		}
		t.Run(provider, func(t *testing.T) {
			pattern := "TwoLists|KeepsOrder|Synchronous|Receipt|Truncated|Overtake|Split"
			if provider == "opx" || provider == "efa" {
				pattern = "KeepsOrder" // their messages go as tcp's do
			}
			if out := testenv.Output(t, command("("+pattern+")/ofi-"+provider)); !strings.Contains(out, "--- PASS: TestRandomTrafficKeepsOrder/ofi-"+provider) {
				t.Errorf("the tests did not run:\n%s", out)
			}
			cmd := command("TestDeviceChoosesItsProvider")
			cmd.Env = append(cmd.Env, "COVEY_TEST_SHOW_CARD=1")
			if out := testenv.Output(t, cmd); !strings.Contains(out, "opened "+card+"\n") {
				t.Errorf("%s was not opened:\n%s", card, out)
			}
		})
	}
}

func TestDeviceChoosesItsProvider(t *testing.T) {
	if imitated == "" {
		t.Skip("TestHardwareProvidersInADouble runs it")
	}
	root, settings := t.TempDir(), []string{param.EnvPrefix + "mca_base_param_files=none"}
	cards := map[string][]card{
		"cxi": {{name: "cxi0", driver: "cxi_ss1"}, {name: "cxi1", driver: "cxi_ss1"}},
		"efa": {{name: "rdmap0s11", driver: "efa"}, {name: "rdmap0s1", driver: "efa"}},
		"opx": {{name: "hfi1_0", driver: "hfi1"}, {name: "hfi1_1", driver: "hfi1"}}, "psm2": {{name: "opap1s0", driver: "hfi1"}},
	}[imitated]
	cards[len(cards)-1].cpus = "0-4095"
	install(root, cards...)
	if imitated == "opx" {
		settings = append(settings, param.EnvPrefix+"mtl_ofi_provider_exclude=psm2")
	}
	params := must(param.Load(components.All().Frameworks(), settings))
	m := must(ofi.Component.Open(mtl.Env{Params: params, Job: pmi.NewJob(1_000_000, false), TagBits: 68, Root: root})).Module
	defer m.Close()
	if p := m.Properties(); p.Name != "ofi ("+imitated+")" || p.Descriptor != -1 || !p.Directed || p.MaxMessage < 1<<40 && p.MarkBits < 12 {
		t.Errorf("the endpoint is %+v", p)
	}
}
