package pml_test

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/covey-mpi/covey/internal/base/param"
	"github.com/covey-mpi/covey/internal/components"
	"github.com/covey-mpi/covey/internal/mca/mtl"
	"github.com/covey-mpi/covey/internal/mca/mtl/ucx"
	"github.com/covey-mpi/covey/internal/rte/pmi"
)

// card is a network device, as sysfs describes it.
type card struct {
	name, driver, state, cpus string
	hidden                    bool // it has no file in /dev
}

func install(root string, cards ...card) {
	write := func(file, text string) {
		check(os.MkdirAll(filepath.Dir(file), 0o755))
		check(os.WriteFile(file, []byte(text+"\n"), 0o644))
	}
	for i, c := range cards {
		dir, file := filepath.Join(root, "sys/class/cxi", c.name), c.name
		if !strings.HasPrefix(c.driver, "cxi") {
			dir, file = filepath.Join(root, "sys/class/infiniband", c.name), fmt.Sprintf("infiniband/uverbs%d", i)
			write(filepath.Join(dir, "ports/1/state"), cmp.Or(c.state, "4: ACTIVE"))
			write(filepath.Join(dir, "device/infiniband_verbs", filepath.Base(file), "ibdev"), c.name)
		}
		write(filepath.Join(dir, "device/local_cpulist"), c.cpus)
		check(os.Symlink("../../bus/pci/drivers/"+c.driver, filepath.Join(dir, "device/driver")))
		if !c.hidden {
			write(filepath.Join(root, "dev", file), "")
		}
	}
}

func TestDevicesAreFoundByDriverAndState(t *testing.T) {
	for _, c := range []struct {
		cards []card
		want  string
	}{
		{nil, "[] <nil>"},
		{[]card{{name: "ibp59s0f0", driver: "mlx5_core", cpus: "0-1"}}, "[{ibp59s0f0 mlx5_core [0 1]}] <nil>"},
		{[]card{{name: "mlx5_0", driver: "irdma"}}, "[] <nil>"},
		{[]card{{name: "mlx5_0", driver: "mlx5_core", state: "1: DOWN"}}, "[] <nil>"},
		{[]card{{name: "mlx5_0", driver: "mlx5_core", hidden: true}}, "[] the device mlx5_0 is up, but "},
		{[]card{{name: "a", driver: "mlx5_core", hidden: true}, {name: "b", driver: "mlx5_core"}}, "[{b mlx5_core []}] <nil>"},
		{[]card{{name: "cxi0", driver: "cxi_core"}}, "[{cxi0 cxi []}] <nil>"},
	} {
		env := mtl.Env{Root: t.TempDir()}
		install(env.Root, c.cards...)
		if got := fmt.Sprintln(env.Devices("mlx5_core", "cxi")); !strings.HasPrefix(got, c.want) {
			t.Errorf("%+v gave %s", c.cards, got)
		}
	}
}

func TestRanksShareTheNearestCards(t *testing.T) {
	left, right := []int{0, 1, 2, 3}, []int{4, 5, 6, 7}
	devices := []mtl.Device{{Name: "a", CPUs: left}, {Name: "b", CPUs: left}, {Name: "c", CPUs: right}, {Name: "d", CPUs: right}}
	all := []int{0, 1, 2, 3, 4, 5, 6, 7}
	for want, ranks := range map[string][][]int{
		"abab": {{0}, {1}, {2}, {3}}, "acbd": {{0}, {4}, {1}, {5}}, "abcd": {all, all, all, all}, "cd": {right, right}, "ab": {nil, {9}},
	} {
		got := ""
		for rank, cpus := range ranks {
			got += mtl.Nearest(devices, cpus, rank).Name
		}
		if got != want {
			t.Errorf("ranks on %v take %s, not %s", ranks, got, want)
		}
	}
}

// UCX is either not built, or held to shared memory.
func TestUCXThatCannotUseTheDeviceIsUnusable(t *testing.T) {
	params := must(param.Load(components.All().Frameworks(), []string{param.EnvPrefix + "mca_base_param_files=none"}))
	env := mtl.Env{Params: params, Job: pmi.NewJob(2, false), Root: t.TempDir()}
	if _, err := ucx.Component.Open(env); err == nil || errors.As(err, new(mtl.UnusableError)) {
		t.Errorf("no device gave %v", err)
	}
	install(env.Root, card{name: "ibp1s0", driver: "mlx5_core"})
	if _, err := ucx.Component.Open(env); !errors.As(err, new(mtl.UnusableError)) {
		t.Errorf("a device gave %v", err)
	}
	env.OneHost = true
	if _, err := ucx.Component.Open(env); !errors.Is(err, mtl.ErrOneHost) {
		t.Errorf("a job on one host gave %v", err)
	}
}
